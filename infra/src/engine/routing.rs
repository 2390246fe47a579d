//! Takes a request to its owner, here or on another node, and takes other nodes' calls.

use std::time::Duration;

use tillroll_commands::Refusal;
use tillroll_commands::owner::{Answer, Request};
use tillroll_events::Partition;
use tokio::time::{Instant, sleep};

use super::{Engine, Shared};
use crate::cluster::{Call, Outcome, Pass, Response};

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
                Outcome::Response(Response::Answer(answer)) => return answer,
                Outcome::Unknown => return Refusal::OutcomeUnknown.into(),
                Outcome::Response(Response::Declined | Response::Yielded) => {}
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

    pub(super) async fn call_owner(&self, partition: Partition, call: &Call<&Request>) -> Outcome {
        let nobody = Outcome::Response(Response::Declined);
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
            outcome = cluster.link.call(&post.address, call) => outcome,
            () = replaced => Outcome::Unknown,
        }
    }
}

impl Engine {
    /// A pass for a call with this header, if a node of this cluster has signed it.
    pub fn admit(&self, header: &[u8]) -> Option<Pass> {
        self.0.cluster.as_ref()?.link.admit(header)
    }

    /// The response's JSON, unless the body is not the one that was signed. No call is passed on again.
    pub async fn take_call(&self, pass: Pass, body: &[u8]) -> Option<Vec<u8>> {
        let node = &*self.0;
        let response = match pass.open(body)? {
            Call::Request(request) => {
                let desk = node.desk(request.route().partition(node.identity.partitions));
                desk.hand_in(request).await.map_or(Response::Declined, Response::Answer)
            }
            Call::Yield { partition, epoch } => {
                let desk = node.desks.get(usize::from(partition))?;
                let has_yielded = !node.is_assigned(partition) && desk.resign(epoch).await;
                if has_yielded { Response::Yielded } else { Response::Declined }
            }
        };
        serde_json::to_vec(&response).ok()
    }
}
