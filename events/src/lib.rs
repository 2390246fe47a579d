//! What Tillroll stores: events, ids, money and time.
