//! Limits in bytes, which keep every change within one record of the log.

use std::io;

use serde::Serialize;

/// Kafka's clients send up to 1,000,000 bytes by default, and its brokers take a little more. The margin is for a
/// record's key and framing. A record that Kafka refused would fail every record appended with it.
pub(crate) const MAX_RECORD_BYTES: usize = 950_000;
/// The limit on a list of products, together with any other large part of the same change.
pub(crate) const MAX_LIST_BYTES: usize = 750_000;
/// The limit on an order's price. Its record also needs room for a message to each holder and a booking for each
/// seller.
pub(crate) const MAX_PRICE_BYTES: usize = 620_000;
/// The limit on an offer's match, which shares a record with its list, its gifts and its receipt.
pub(crate) const MAX_MATCH_BYTES: usize = 60_000;

/// The value's length in a record.
pub(crate) fn json_bytes(value: &impl Serialize) -> usize {
    let mut counter = ByteCounter(0);
    serde_json::to_writer(&mut counter, value).expect("stored values have only string keys");
    counter.0
}

struct ByteCounter(usize);

impl io::Write for ByteCounter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Formats a limit for a message, such as `750,000 bytes`. Every limit here is in whole thousands.
pub(crate) fn in_words(limit: usize) -> String {
    format!("{},000 bytes", limit / 1_000)
}
