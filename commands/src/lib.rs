//! Tillroll's business rules: commands, refusals, sagas and timers.
