//! Calls between nodes, over HTTP.
//!
//! Calls that are made together share a request, one to a line. Each response is sent back on a line of its own
//! as soon as it is known, with its call's number, so that a slow call holds up no other.
//! The lines travel in encrypted frames.

mod seal;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, Stream, StreamExt};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tillroll_commands::{Answer, Request};
use tillroll_events::{LogId, Partition};
use tokio::sync::oneshot;

pub use self::seal::{ClusterSecret, Pass};
use self::seal::{Key, Seal, first_frame};
use crate::StoreError;

pub const LINK_PATH: &str = "/internal/link";
pub const LINK_HEADER: &str = "tillroll-node";

/// Longer than a turn and an append that times out, one after the other.
const PATIENCE: Duration = Duration::from_secs(20);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
/// A request takes no further call once it is this long.
const FULL_BYTES: usize = 256 << 10;

#[derive(Serialize, Deserialize)]
pub(crate) enum Call<R = Request> {
    Request(R),
    /// From a successor that has caught up: finish what is in flight, and stop serving.
    Yield {
        partition: Partition,
        epoch: u64,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Response {
    Answer(Answer),
    Yielded,
    /// Nothing was done.
    Declined,
}

#[derive(Default)]
struct Bundle {
    lines: Vec<u8>,
    /// One for each line, until it is answered.
    callers: Vec<Option<oneshot::Sender<Response>>>,
}

pub(crate) struct Link {
    pub(crate) seal: Seal,
    client: reqwest::Client,
    /// By address. One is here for as long as a task is about to send its bundles.
    unsent: Mutex<HashMap<Arc<str>, Vec<Bundle>>>,
}

impl Link {
    pub(super) fn new(secret: &ClusterSecret, log_id: LogId) -> Result<Arc<Self>, StoreError> {
        let client = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(PATIENCE)
            .pool_idle_timeout(Duration::from_secs(30))
            .build()
            .map_err(|error| StoreError::Unfit(format!("cannot call other nodes: {error}")))?;
        Ok(Arc::new(Self { seal: Seal::new(secret, log_id), client, unsent: Mutex::default() }))
    }

    /// Without a response, the call may have been carried out.
    pub(crate) async fn call(self: &Arc<Self>, address: &str, call: &Call<&Request>) -> Option<Response> {
        let (caller, response) = oneshot::channel();
        self.add(address.into(), &line(call), caller);
        response.await.ok()
    }

    fn add(self: &Arc<Self>, address: Arc<str>, line: &[u8], caller: oneshot::Sender<Response>) {
        let mut unsent = self.unsent.lock();
        let bundles = unsent.entry(address).or_insert_with_key(|address| {
            tokio::spawn(self.clone().send_soon(address.clone()));
            Vec::new()
        });
        let mut bundle = bundles.pop_if(|last| last.lines.len() < FULL_BYTES).unwrap_or_default();
        bundle.lines.extend_from_slice(line);
        bundle.callers.push(Some(caller));
        bundles.push(bundle);
    }

    async fn send_soon(self: Arc<Self>, address: Arc<str>) {
        // Every saga that is ready to run joins in first, so the busier the node, the more share a request.
        tokio::task::yield_now().await;
        let bundles = self.unsent.lock().remove(&address).unwrap_or_default();
        futures_util::future::join_all(bundles.into_iter().map(|bundle| self.send(&address, bundle))).await;
    }

    async fn send(&self, address: &str, Bundle { lines, mut callers }: Bundle) {
        let (header, pass) = self.seal.begin();
        let request = self.client.post(format!("{address}{LINK_PATH}"));
        match request.header(LINK_HEADER, header).body(pass.request.encrypt(&lines)).send().await {
            Err(error) if error.is_connect() => {}
            Ok(reply) if reply.status().is_client_error() => tracing::warn!(
                address,
                status = %reply.status(),
                "another node turned a call away; check TILLROLL_CLUSTER_SECRET, --advertise and the clocks"
            ),
            Ok(reply) => return hand_out(reply, &pass.reply, &mut callers).await,
            Err(_) => return,
        }
        callers.into_iter().flatten().for_each(|caller| drop(caller.send(Response::Declined)));
    }
}

async fn hand_out(
    mut reply: reqwest::Response,
    key: &Key,
    callers: &mut [Option<oneshot::Sender<Response>>],
) {
    let mut unread = Vec::new();
    while let Ok(Some(chunk)) = reply.chunk().await {
        unread.extend_from_slice(&chunk);
        let mut read = 0;
        while let Some(frame) = first_frame(&unread[read..]) {
            let Some(lines) = key.decrypt(frame) else { return };
            for line in lines.split_inclusive(is_line_end) {
                if let Ok((number, response)) = serde_json::from_slice::<(usize, _)>(line)
                    && let Some(caller) = callers.get_mut(number).and_then(Option::take)
                {
                    // Whoever has stopped waiting needs no response.
                    let _ = caller.send(response);
                }
            }
            read += frame.len();
        }
        unread.drain(..read);
    }
}

/// The reply to another node's request, unless its body was not made for its header.
pub(crate) fn respond<F: Future<Output = Response>, T: Fn(Call) -> F>(
    pass: Pass,
    body: &[u8],
    take: T,
) -> Option<impl Stream<Item = Vec<u8>> + use<F, T>> {
    let answer = |(number, call): (usize, &[u8])| {
        let taken = serde_json::from_slice(call).map(&take).ok();
        async move {
            // A later release may have calls that this one lacks.
            line(&(number, if let Some(taken) = taken { taken.await } else { Response::Declined }))
        }
    };
    let calls = pass.request.decrypt(body)?;
    let responses: FuturesUnordered<_> = calls.split_inclusive(is_line_end).enumerate().map(answer).collect();
    let all = responses.len().max(1);
    Some(responses.ready_chunks(all).map(move |lines| pass.reply.encrypt(&lines.concat())))
}

fn line(message: &impl Serialize) -> Vec<u8> {
    let mut line = Vec::with_capacity(1_024);
    serde_json::to_writer(&mut line, message).expect("calls and responses have only string keys");
    line.push(b'\n');
    line
}

fn is_line_end(byte: &u8) -> bool {
    *byte == b'\n'
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tillroll_events::{Bits, Route, Timestamp};

    use super::*;

    /// One request's keys, as its sender and its receiver come by them.
    fn passes() -> (Pass, Pass) {
        let seal = Seal::new(&ClusterSecret("secret".into()), Bits::new(Timestamp::MIN, Route(0), 0).into());
        let (header, sent) = seal.begin();
        (sent, seal.admit(header.as_bytes()).unwrap())
    }

    async fn only_epoch_2_yields(call: Call) -> Response {
        if matches!(call, Call::Yield { epoch: 2, .. }) {
            Response::Yielded
        } else {
            std::future::pending().await
        }
    }

    #[test]
    fn neither_a_slow_call_nor_an_unknown_one_holds_up_another() {
        let call = |epoch| line(&Call::<Request>::Yield { partition: 0, epoch });
        let (sent, received) = passes();
        let body = sent.request.encrypt(&[call(1), line(&"Unknown"), call(2)].concat());
        let mut reply = Box::pin(respond(received, &body, only_epoch_2_yields).unwrap());

        let frame = reply.next().now_or_never().unwrap().unwrap();
        assert_eq!(sent.reply.decrypt(&frame).unwrap(), b"[1,\"Declined\"]\n[2,\"Yielded\"]\n");
        assert_eq!(reply.next().now_or_never(), None);
    }

    #[test]
    fn a_frame_opens_only_whole_unaltered_and_where_it_was_meant_to() {
        let ((sent, received), (_, of_another_request)) = (passes(), passes());
        let mut frame = sent.request.encrypt(b"an order");
        assert_eq!(first_frame(&frame.repeat(2)), Some(&frame[..]));
        assert_eq!(first_frame(&frame[..frame.len() - 1]), None);
        assert_eq!(received.request.decrypt(&frame).unwrap(), b"an order");
        assert_eq!(received.reply.decrypt(&frame), None);
        assert!(respond(of_another_request, &frame, only_epoch_2_yields).is_none());

        *frame.last_mut().unwrap() ^= 1;
        assert_eq!(received.request.decrypt(&frame), None);
    }
}
