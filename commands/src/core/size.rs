//! Limits in bytes, which keep every change within one record of the log.

use std::io;

use serde::Serialize;

/// Kafka's clients send up to 1,000,000 bytes by default, and its brokers take a little more. The rest is for a
/// record's key and framing. A record that Kafka refused would fail its whole group.
pub(crate) const MAX_RECORD_BYTES: usize = 950_000;
/// For a list of products, together with whatever else of a change can be large.
pub(crate) const MAX_LIST_BYTES: usize = 750_000;
/// An order's record also has a message to each holder and, if it is paid at once, a booking for each seller.
pub(crate) const MAX_PRICE_BYTES: usize = 600_000;

/// How long the value is in a record.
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

/// For messages, such as `750,000 bytes`. Every limit here is in whole thousands.
pub(crate) fn in_words(limit: usize) -> String {
    format!("{},000 bytes", limit / 1_000)
}
