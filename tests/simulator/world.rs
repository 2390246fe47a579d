//! All that the parts of one run share.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tillroll_commands::Settings;
use tillroll_events::Timestamp;

use super::archive::Archives;
use super::client::Memory;
use super::clocks::Machines;
use super::dice::Dice;
use super::endpoints::Endpoints;
use super::executor::Scheduler;
use super::log::Log;
use super::node::Nodes;
use super::provider::Books;
use super::tally::Tally;

pub const PARTITIONS: u16 = 3;
pub const DAY: Duration = Duration::from_hours(24);
/// Over a year in the past, so that a real server can carry on from a simulated log.
const START_MS: i64 = 1_742_233_600_000;

/// A whole minute, long after the storm and its healing.
pub fn later(minute: u64) -> Timestamp {
    Timestamp::from_ms(START_MS) + Duration::from_mins(60 + minute)
}

pub struct Sim {
    scheduler: Scheduler,
    stormy: Mutex<bool>,
    clock_jumps: Mutex<Duration>,
    pub machines: Mutex<Machines>,
    pub settings: Arc<Settings>,
    pub has_moved_zone: Mutex<bool>,
    pub dice: Dice,
    pub tally: Tally,
    pub log: Log,
    pub archives: Archives,
    pub nodes: Nodes,
    pub books: Mutex<Books>,
    pub endpoints: Mutex<Endpoints>,
    pub memory: Mutex<Memory>,
}

impl Sim {
    pub fn new(seed: u64, scheduler: Scheduler) -> Self {
        // Short enough for many orders to live their whole lives within one storm.
        let settings = Settings {
            order_ttl: Duration::from_secs(10),
            payment_grace: Duration::from_secs(4),
            reservation_ttl: Duration::from_secs(6),
            max_open_orders: 3,
            listing_lead: Duration::from_secs(2),
            reorder_wait: Duration::from_secs(5),
            strikes_to_flag: 2,
            strike_window: Duration::from_secs(6),
            flag_ttl: Duration::from_secs(6),
            renewal_retries: [1, 3].map(Duration::from_secs).into(),
            packet_ttl: Duration::from_secs(8),
            archive_after: Duration::from_secs([4, 12, 86_400][seed as usize % 3]),
            ..Settings::default()
        };
        Self {
            scheduler,
            stormy: Mutex::default(),
            clock_jumps: Mutex::default(),
            machines: Mutex::default(),
            settings: Arc::new(settings),
            has_moved_zone: Mutex::default(),
            dice: Dice::new(seed),
            tally: Tally::default(),
            log: Log::default(),
            archives: Archives::default(),
            nodes: Nodes::default(),
            books: Mutex::default(),
            endpoints: Mutex::default(),
            memory: Mutex::default(),
        }
    }

    /// Spawns a task with a handle of its own.
    pub fn start<F: Future<Output = ()> + Send + 'static>(
        self: &Arc<Self>,
        task: impl FnOnce(Arc<Self>) -> F,
    ) {
        self.spawn(task(self.clone()));
    }

    /// The true time, which jumps over idle hours. Sleeps and timeouts do not follow it.
    pub fn now(&self) -> Timestamp {
        Timestamp::from_ms(START_MS) + self.elapsed() + *self.clock_jumps.lock()
    }

    pub fn jump_clocks(&self, by: Duration) {
        *self.clock_jumps.lock() += by;
    }

    pub fn is_stormy(&self) -> bool {
        *self.stormy.lock()
    }

    pub fn set_stormy(&self, stormy: bool) {
        *self.stormy.lock() = stormy;
    }

    /// Whether the fault strikes now. None does in the calm.
    pub fn strikes(&self, fault: &'static str, one_in: u64) -> bool {
        self.tally.note(fault, self.is_stormy() && self.dice.one_in(one_in))
    }

    /// Waits for as long as one hop takes: a moment, or now and then seconds.
    pub async fn travel(&self, slowness: &'static str) {
        self.hop(slowness, 80).await;
    }

    /// The same to or from someone else's server, which is slow more often.
    pub async fn travel_abroad(&self, slowness: &'static str) {
        self.hop(slowness, 20).await;
    }

    async fn hop(&self, slowness: &'static str, one_in: u64) {
        let range = if self.strikes(slowness, one_in) { 100..=7_000 } else { 1..=10 };
        self.sleep(self.dice.millis(range)).await;
    }
}

impl Deref for Sim {
    type Target = Scheduler;

    fn deref(&self) -> &Scheduler {
        &self.scheduler
    }
}
