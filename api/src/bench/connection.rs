//! One keep-alive HTTP/1.1 connection that allocates nothing for a request. A full client would cost the
//! server's cores more than a purchase does.

use std::io::Write;
use std::net::SocketAddr;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::Target;

/// Stands in the request wherever the buyer's number goes, and is as wide.
const BUYER_SLOT: &str = "################";

pub struct Connection {
    stream: TcpStream,
    request: Vec<u8>,
    buyer_slots: Vec<usize>,
    response: Vec<u8>,
}

pub struct Answer<'a> {
    pub status: u16,
    pub body: &'a [u8],
}

impl Connection {
    pub async fn open(addresses: &[SocketAddr], target: &Target) -> Result<Self> {
        let stream = TcpStream::connect(addresses).await?;
        stream.set_nodelay(true)?;
        let body =
            serde_json::json!({"buyer_id": BUYER_SLOT, "code": target.code, "quantity": 1}).to_string();
        let request = format!(
            "POST {} HTTP/1.1\r\nhost: {}\r\nauthorization: Bearer {}\r\nidempotency-key: {BUYER_SLOT}\r\n\
             content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
            target.url.path(),
            target.url.authority(),
            target.bearer,
            body.len(),
        );
        let buyer_slots = request.match_indices(BUYER_SLOT).map(|(start, _)| start).collect();
        Ok(Self { stream, request: request.into_bytes(), buyer_slots, response: Vec::with_capacity(4096) })
    }

    pub async fn buy_as(&mut self, buyer: u64) -> Result<Answer<'_>> {
        for &start in &self.buyer_slots {
            write!(&mut self.request[start..], "{buyer:016x}")?;
        }
        self.stream.write_all(&self.request).await?;
        self.response.clear();
        loop {
            ensure!(self.stream.read_buf(&mut self.response).await? > 0, "the server closed the connection");
            if let Some((status, body)) = parse(&self.response)? {
                return Ok(Answer { status, body: &self.response[body] });
            }
        }
    }
}

/// The status and where the body is, once the whole response has arrived.
fn parse(bytes: &[u8]) -> Result<Option<(u16, Range<usize>)>> {
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut response = httparse::Response::new(&mut headers);
    let httparse::Status::Complete(start) = response.parse(bytes)? else { return Ok(None) };
    let length = response.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"));
    let length: usize = str::from_utf8(length.context("a response has no Content-Length")?.value)?.parse()?;
    Ok(response.code.filter(|_| bytes.len() - start >= length).map(|status| (status, start..start + length)))
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn a_response_counts_only_once_all_of_it_has_arrived() {
        let response = b"HTTP/1.1 201 Created\r\nContent-Length: 2\r\n\r\n{}";
        for length in 0..response.len() {
            assert_eq!(parse(&response[..length]).unwrap(), None);
        }
        assert_eq!(parse(response).unwrap(), Some((201, response.len() - 2..response.len())));
    }

    #[test]
    fn a_response_of_unknown_length_is_an_error() {
        assert!(parse(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n").is_err());
    }
}
