//! What others read: SQL rows, Redis keys, public events and the audit.
