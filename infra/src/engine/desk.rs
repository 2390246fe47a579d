//! Where the rest of a node meets one partition's seat.

use std::sync::atomic::{AtomicBool, AtomicU64};

use tillroll_commands::{Answer, Refusal, Request};
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;

/// A request comes back if no owner has looked at it.
pub(super) type Ticket = oneshot::Sender<Result<Answer, Box<Request>>>;
pub(super) type Mailbox = mpsc::UnboundedReceiver<(Request, Ticket)>;

#[derive(Clone)]
pub(super) struct Office {
    pub(super) epoch: u64,
    /// Ends the term once what is in flight has landed.
    pub(super) resign: CancellationToken,
}

pub(super) struct Desk {
    /// Open connections and the items' queues bound what can wait in it.
    mailbox: mpsc::UnboundedSender<(Request, Ticket)>,
    /// Set while this node serves the partition.
    pub(super) office: watch::Sender<Option<Office>>,
    /// The latest entry that is known to have been written, by this node or because another entry cites it.
    pub(super) known: AtomicU64,
    /// Whether this node has ever read the partition to its end, and so knows what it cites.
    pub(super) has_been_read: AtomicBool,
    /// The archive's watermark, as last seen.
    pub(super) archived: AtomicU64,
}

impl Desk {
    pub(super) fn new() -> (Self, Mailbox) {
        let (mailbox, receiver) = mpsc::unbounded_channel();
        let (office, known, has_been_read, archived) = Default::default();
        (Self { mailbox, office, known, has_been_read, archived }, receiver)
    }

    pub(super) fn is_serving(&self) -> bool {
        self.office.borrow().is_some()
    }

    pub(super) async fn hand_in(&self, request: Request) -> Result<Answer, Box<Request>> {
        if !self.is_serving() {
            return Err(Box::new(request));
        }
        let (ticket, answer) = oneshot::channel();
        self.mailbox.send((request, ticket)).map_err(|unsent| Box::new(unsent.0.0))?;
        answer.await.unwrap_or_else(|_| Ok(Refusal::OutcomeUnknown.into()))
    }

    /// Whether this node was serving under that epoch, and has now stopped.
    pub(super) async fn resign(&self, epoch: u64) -> bool {
        let is_held = |office: &Option<Office>| office.as_ref().is_some_and(|office| office.epoch == epoch);
        let mut changes = self.office.subscribe();
        let Some(office) = Some(changes.borrow().clone()).filter(is_held).flatten() else { return false };
        office.resign.cancel();
        changes.wait_for(|office| !is_held(office)).await.is_ok()
    }
}
