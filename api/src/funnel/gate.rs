//! The sold-out gate. While it is shut, all the purchases of an item that are waiting on this node share one
//! question to the item's owner, and only those who could win, or may have won, go any further.
//!
//! The gate remembers no answer. A copy of "sold out" could be older than a unit's return and its purchase
//! through another node, and would then turn that winner's retry away.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::{Mutex, RwLock};
use tillroll_commands::flash::{self, Precheck, Purchase, PurchaseAttempt};
use tillroll_commands::{Caller, Refusal, Saga};
use tillroll_events::FlashItemId;
use tillroll_infra::Engine;
use tokio::sync::oneshot;

/// Bounds how long an owner is kept from other work, and the size of a request between nodes.
const WISHES_IN_A_QUESTION: usize = 1_024;
/// Past this all gates open, and those that matter shut again at their next refusal.
const MAX_SHUT: usize = 50_000;

type Waiting = Vec<(PurchaseAttempt, oneshot::Sender<Precheck>)>;

#[derive(Clone)]
pub(super) struct Gate(Arc<Shared>);

struct Shared {
    engine: Engine,
    shut: RwLock<HashSet<FlashItemId>>,
    /// An item is here for as long as a task is asking about it.
    waiting: Mutex<HashMap<FlashItemId, Waiting>>,
}

impl Gate {
    pub(super) fn new(engine: Engine) -> Self {
        Self(Arc::new(Shared { engine, shut: RwLock::default(), waiting: Mutex::default() }))
    }

    pub(super) fn is_shut(&self, item_id: FlashItemId) -> bool {
        self.0.shut.read().contains(&item_id)
    }

    /// Shuts the gate if the refusal is one that every newcomer would get.
    pub(super) fn note(&self, item_id: FlashItemId, refusal: &Refusal) {
        if matches!(refusal, Refusal::SoldOut { left: 0 } | Refusal::SaleNotOpen { .. })
            && !self.is_shut(item_id)
        {
            let mut shut = self.0.shut.write();
            if shut.len() >= MAX_SHUT {
                shut.clear();
            }
            shut.insert(item_id);
        }
    }

    /// How things stood at some moment after this call. Nothing if the owner did not say.
    pub(super) async fn screen(&self, purchase: &Purchase) -> Option<Precheck> {
        let Purchase { item_id, buyer_id, code, quantity, .. } = purchase;
        let attempt = PurchaseAttempt { buyer_id: buyer_id.clone(), code: code.clone(), quantity: *quantity };
        let (sender, precheck) = oneshot::channel();
        let start_asking = || {
            tokio::spawn(self.clone().keep_asking(*item_id));
            Waiting::new()
        };
        self.0.waiting.lock().entry(*item_id).or_insert_with(start_asking).push((attempt, sender));
        precheck.await.ok()
    }

    async fn keep_asking(self, item_id: FlashItemId) {
        loop {
            // Every request that is ready to run joins in first, so the busier the node, the more share a question.
            tokio::task::yield_now().await;
            let Some((attempts, senders)) = self.next_group(item_id) else { return };
            let mut saga = Saga::new(&self.0.engine, Caller::SYSTEM, None);
            let prechecks = flash::precheck(&mut saga, item_id, attempts).await.unwrap_or_default();
            if prechecks.contains(&Precheck::MayWin) {
                self.0.shut.write().remove(&item_id);
            } else if let Some(Precheck::Loses(refusal)) = prechecks.last() {
                self.note(item_id, refusal);
            }
            // Whoever has stopped waiting needs no answer.
            senders.into_iter().zip(prechecks).for_each(|(sender, precheck)| drop(sender.send(precheck)));
        }
    }

    fn next_group(
        &self,
        item_id: FlashItemId,
    ) -> Option<(Vec<PurchaseAttempt>, Vec<oneshot::Sender<Precheck>>)> {
        let mut all = self.0.waiting.lock();
        match all.get_mut(&item_id).filter(|waiting| !waiting.is_empty()) {
            Some(waiting) => Some(waiting.drain(..waiting.len().min(WISHES_IN_A_QUESTION)).unzip()),
            None => all.remove(&item_id).and(None),
        }
    }
}
