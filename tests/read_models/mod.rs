//! The copies of the log in SQL, Redis and the public topics, and the reads that they serve.

mod as_of;
mod promotions;
mod rebuilds;
mod searches;
mod shared_stores;
