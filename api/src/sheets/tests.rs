//! Files as people save them, and the values that they must give.
