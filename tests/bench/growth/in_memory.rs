//! A real owner of one partition, with a clock that stands still. Its records are encoded and thrown away.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::FutureExt;
use parking_lot::Mutex;
use tillroll_commands::owner::{self, Action, Answer, Input, Owner, Request, TakeOver};
use tillroll_commands::payments::{CloseCall, Closing, ProviderDown};
use tillroll_commands::refunds::{RefundCall, RefundResult};
use tillroll_commands::subscriptions::{Charge, ChargeCall};
use tillroll_commands::webhooks::{HookAnswer, HookCall};
use tillroll_commands::{Errand, Settings, Shop, World};
use tillroll_events::log::{Cursor, Identity};
use tillroll_events::{Bits, Route, Timestamp};

struct State {
    owner: Owner<Ticket>,
    next_offset: i64,
}

type Ticket = Arc<Mutex<Option<Answer>>>;

pub struct InMemory {
    pub now: Timestamp,
    settings: Arc<Settings>,
    state: Mutex<State>,
}

impl InMemory {
    pub fn new() -> Self {
        let (now, settings) = (Timestamp::from_ms(1_900_000_000_000), Arc::new(Settings::default()));
        let log_id = Bits::new(now, Route::CONTROL, 0).into();
        let identity = Identity { log_id, partitions: 1, currency: settings.currency };
        let (claim, mut cursor) =
            (owner::claim(identity, Cursor::default(), 1, String::new()), Cursor::default());
        cursor.read(0, &claim.encode()).expect("a first claim");
        let bid = TakeOver {
            partition: 0,
            shop: Shop::new(1),
            cursor,
            claim,
            settings: settings.clone(),
            seed: [0; 32],
        };
        let owner = Owner::take_over(bid, now).expect("nobody else bids");
        Self { now, settings, state: Mutex::new(State { owner, next_offset: cursor.offset }) }
    }

    /// Steps the owner, and runs its errands, until it has nothing more to do.
    fn step(&self, input: Input<Ticket>) {
        let (mut inputs, mut errands) = (VecDeque::from([input]), Vec::<Errand>::new());
        let mut state = self.state.lock();
        while let Some(input) = inputs.pop_front() {
            let mut actions = Vec::new();
            state.owner.step(input, self.now, &mut actions);
            state.owner.step(Input::Tick, self.now, &mut actions);
            for action in actions {
                match action {
                    Action::Append(group) => {
                        let first = state.next_offset;
                        state.next_offset += group.len() as i64;
                        inputs.push_back(Input::Appended((first..state.next_offset).collect()));
                    }
                    Action::Answer(ticket, answer) => *ticket.lock() = Some(answer),
                    Action::Run(errand) => errands.push(errand),
                    Action::Fetch(_) => unreachable!("nothing is archived"),
                    Action::ReadGap { .. } | Action::StepDown => unreachable!("nobody else writes"),
                }
            }
        }
        drop(state);
        errands.into_iter().for_each(|errand| self.step(Input::Report(finished(errand.run(self)))));
    }
}

impl World for InMemory {
    fn settings(&self) -> &Settings {
        &self.settings
    }

    async fn send(&self, request: Request) -> Answer {
        let ticket = Ticket::default();
        self.step(Input::Request(request, ticket.clone()));
        ticket.lock().take().expect("an idle owner has answered")
    }

    async fn close_payment(&self, _: &CloseCall) -> Result<Closing, ProviderDown> {
        unreachable!("nothing is ordered")
    }

    async fn refund(&self, _: &RefundCall) -> Result<RefundResult, ProviderDown> {
        unreachable!("nothing is ordered")
    }

    async fn charge(&self, _: &ChargeCall) -> Result<Charge, ProviderDown> {
        unreachable!("nobody subscribes")
    }

    async fn post_webhook(&self, _: &HookCall) -> Result<HookAnswer, ProviderDown> {
        unreachable!("there is no endpoint")
    }
}

pub fn finished<T>(future: impl Future<Output = T>) -> T {
    future.now_or_never().expect("nothing in memory has to be waited for")
}
