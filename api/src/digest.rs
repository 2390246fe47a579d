//! The one hash for API keys, idempotency keys, requests and ETags. The log keeps the first three, so it cannot change.

use tillroll_events::Digest;

/// The first 128 bits of the SHA-256 of the parts, each with its length so that none can run into the next.
pub fn digest(parts: &[&[u8]]) -> Digest {
    let mut hash = openssl::sha::Sha256::new();
    for part in parts {
        hash.update(&(part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    let whole = hash.finish();
    Digest(std::array::from_fn(|index| whole[index]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_the_hash_that_logs_already_hold() {
        assert_eq!(digest(&[b"ab", b"c"]).to_string(), "601d5476e2ccfe2c87a2bba7a3226597");
    }
}
