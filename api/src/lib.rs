//! Tillroll
