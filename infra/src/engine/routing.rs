//! Takes a request to its owner, here or on another node, and takes other nodes' calls.

use std::time::Duration;

use futures_util::Stream;
use tillroll_commands::{Answer, Refusal, Request};
use tillroll_events::Partition;
use tokio::time::{Instant, sleep};

use super::{Engine, Shared};
use crate::cluster::{self, Call, Pass, Response};

/// Long enough to sit out a hand-over, and too short for callers to pile up behind a dead node.
const PATIENCE: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_millis(15);
/// How long an owner that has been replaced may still take to answer.
const LAST_WORDS: Duration = Duration::from_millis(1_500);

impl Shared {
    pub(super) async fn send(&self, request: Request) -> Answer {
        let partition = request.route().partition(self.identity.partitions);
        match self.desk(partition).hand_in(request).await {
            Ok(answer) => answer,
            // Boxed, or every saga would carry the room for a call over HTTP.
            Err(request) => Box::pin(self.find_owner(partition, request)).await,
        }
    }

    /// Tries again only while no owner can have seen the request.
    async fn find_owner(&self, partition: Partition, mut request: Box<Request>) -> Answer {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match self.call_owner(partition, &Call::Request(&request)).await {
                Some(Response::Answer(answer)) => return answer,
                Some(Response::Declined | Response::Yielded) => {}
                None => return Refusal::OutcomeUnknown.into(),
            }
            if Instant::now() >= deadline || self.stop.is_cancelled() {
                return Answer::changing_hands();
            }
            sleep(RETRY).await;
            request = match self.desk(partition).hand_in(*request).await {
                Ok(answer) => return answer,
                Err(request) => request,
            };
        }
    }

    /// Without a response, the call may have been carried out.
    pub(super) async fn call_owner(&self, partition: Partition, call: &Call<&Request>) -> Option<Response> {
        let nobody = Some(Response::Declined);
        let Some(cluster) = &self.cluster else { return nobody };
        let mut posts = cluster.directory.post(partition);
        let post = posts.borrow_and_update().clone();
        if post.epoch == 0 || post.address == self.address {
            return nobody;
        }
        self.metrics.forwarded.inc();
        // A frozen node takes calls and answers none.
        let replaced = async {
            let _ = posts.changed().await;
            sleep(LAST_WORDS).await;
        };
        tokio::select! {
            response = cluster.link.call(&post.address, call) => response,
            () = replaced => None,
        }
    }
}

impl Engine {
    /// A pass for a call with this header, if a node of this cluster has signed it.
    pub fn admit(&self, header: &[u8]) -> Option<Pass> {
        self.0.cluster.as_ref()?.link.seal.admit(header)
    }

    /// The reply in parts, unless the body is not the one that was signed.
    pub fn take_calls(&self, pass: Pass, body: &[u8]) -> Option<impl Stream<Item = Vec<u8>> + use<>> {
        let engine = self.clone();
        cluster::respond(pass, body, move |call| engine.clone().take_call(call))
    }

    /// No call is passed on again.
    async fn take_call(self, call: Call) -> Response {
        let node = &*self.0;
        match call {
            Call::Request(request) => {
                let desk = node.desk(request.route().partition(node.identity.partitions));
                desk.hand_in(request).await.map_or(Response::Declined, Response::Answer)
            }
            Call::Yield { partition, epoch } => match node.desks.get(usize::from(partition)) {
                Some(desk) if !node.is_assigned(partition) && desk.resign(epoch).await => Response::Yielded,
                _ => Response::Declined,
            },
        }
    }
}
