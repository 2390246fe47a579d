//! Tillroll's log, run loops, store drivers and payment providers.
