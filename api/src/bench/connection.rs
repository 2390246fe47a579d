//! A minimal keep-alive HTTP/1.1 client that does not allocate for each request. It shares cores with the server, and a
//! full client would use more CPU than a purchase does.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use reqwest::Url;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::Target;

/// A placeholder in the request for the buyer's number, of the same width.
const BUYER_SLOT: &str = "################";

/// The bytes of a purchase, in which only the buyer and the idempotency key change.
#[derive(Clone)]
pub struct Purchase {
    request: Vec<u8>,
    buyer_slots: Vec<usize>,
}

impl Purchase {
    pub fn new(target: &Target) -> Self {
        let body =
            serde_json::json!({"buyer_id": BUYER_SLOT, "code": target.code, "quantity": 1}).to_string();
        let headers = format!("authorization: Bearer {}\r\nidempotency-key: {BUYER_SLOT}\r\n", target.bearer);
        let request = post(target.url.authority(), target.url.path(), &headers, &body);
        let buyer_slots = request.match_indices(BUYER_SLOT).map(|(start, _)| start).collect();
        Self { request: request.into_bytes(), buyer_slots }
    }

    pub fn by(&mut self, buyer: u64) -> &[u8] {
        let digits: [u8; BUYER_SLOT.len()] =
            std::array::from_fn(|place| b"0123456789abcdef"[(buyer >> (4 * place)) as usize % 16]);
        for &start in &self.buyer_slots {
            self.request[start..start + digits.len()].copy_from_slice(&digits);
        }
        &self.request
    }
}

/// A request with a JSON body. Each of `headers` ends in CRLF.
pub fn post(host: &str, path: &str, headers: &str, body: &str) -> String {
    format!(
        "POST {path} HTTP/1.1\r\nhost: {host}\r\n{headers}\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len(),
    )
}

pub struct Connection {
    stream: TcpStream,
    response: Vec<u8>,
}

pub struct Answer<'a> {
    pub status: u16,
    pub body: &'a [u8],
}

impl Connection {
    pub async fn open_many(url: &Url, count: usize) -> Result<Vec<Self>> {
        rlimit::increase_nofile_limit(1 << 20).context("cannot raise the limit on open files")?;
        let addresses = url.socket_addrs(|| None)?;
        let mut connections = Vec::new();
        for number in 1..=count {
            let stream = TcpStream::connect(&*addresses).await;
            let stream =
                stream.with_context(|| format!("cannot open connection {number} to {}", url.authority()))?;
            stream.set_nodelay(true)?;
            connections.push(Self { stream, response: Vec::with_capacity(4096) });
        }
        Ok(connections)
    }

    pub async fn exchange(&mut self, request: &[u8]) -> Result<Answer<'_>> {
        self.stream.write_all(request).await?;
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
