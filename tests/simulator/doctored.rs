//! Shows that the checks of offers can fail. Each case plants one fault in the record of a good run.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use parking_lot::Mutex;
use tillroll_commands::Refusal;
use tillroll_events::log::Entry;
use tillroll_events::{
    ApplicationKind, ApplicationStatus, CouponEvent, Discount, DiscountEvent, DiscountRange, Enrolment,
    Event, FlashEvent, Partition, PriceListEvent, RunState, Timestamp, UsageChange, VenueEvent,
};

use super::client::OperationRecord;
use super::executor::Executor;
use super::world::Sim;
use super::{MAX_RUN, checks, run_long_phases};

/// A run may lack what a case alters, so each case has this many chances.
const SEEDS: u64 = 20;

#[derive(Clone)]
struct Run {
    entries: Vec<(Partition, Arc<Entry>)>,
    history: Vec<OperationRecord>,
}

impl Run {
    fn events(&mut self) -> impl Iterator<Item = &mut Event> {
        self.entries.iter_mut().flat_map(|(_, entry)| &mut Arc::make_mut(entry).events)
    }

    fn discounts(&mut self) -> impl Iterator<Item = &mut Discount> {
        self.events().filter_map(|event| match event {
            Event::Discount(DiscountEvent::Changed { discount, .. }) => Some(&mut **discount),
            _ => None,
        })
    }

    fn restate_applications(
        &mut self,
        kind: ApplicationKind,
        from: ApplicationStatus,
        to: ApplicationStatus,
    ) {
        for event in self.events() {
            match event {
                Event::Application(logged) if (logged.wanted.kind(), logged.status) == (kind, from) => {
                    logged.status = to
                }
                _ => {}
            }
        }
    }
}

/// Words from the failure that is expected, and the fault that must cause it.
type Case = (&'static str, fn(&mut Run));

const CASES: &[Case] = &[
    ("is over a limit", |run| run.discounts().for_each(|discount| discount.limits.per_buyer = Some(1))),
    ("has miscounted", |run| {
        for event in run.events() {
            match event {
                Event::Usage(usage) if usage.change == UsageChange::Held => usage.buyer_tally.issued = 1,
                _ => {}
            }
        }
    }),
    ("is oversold", |run| {
        for event in run.events() {
            let Event::Flash(FlashEvent::Item { item, .. }) = event else { continue };
            item.limit_per_buyer = 1;
        }
    }),
    ("lacks its sale's schedule", |run| {
        for event in run.events() {
            let Event::Flash(FlashEvent::Sale { sale, .. }) = event else { continue };
            sale.window.ends_at = Timestamp::MAX;
        }
    }),
    ("skips or reuses a version", |run| {
        run.discounts().for_each(|discount| discount.version.0 = discount.version.0.min(2))
    }),
    ("despite a stale If-Match", |run| {
        run.history
            .iter_mut()
            .flat_map(|record| &mut record.notes.if_match)
            .for_each(|named| named.version.0 = 1);
    }),
    ("got another answer", |run| {
        let retries = run.history.iter_mut().flat_map(|record| record.notes.answers.iter_mut().skip(1));
        retries.for_each(|retry| retry.json = retry.json.replace("Autumn", "Winter"));
    }),
    ("was refused", |run| {
        run.history.iter_mut().for_each(|record| record.notes.later_refusals.push(Refusal::CodeTaken))
    }),
    ("took effect unapproved", |run| {
        run.restate_applications(
            ApplicationKind::Enrolment,
            ApplicationStatus::Approved,
            ApplicationStatus::Rejected,
        );
    }),
    ("approved to no effect", |run| {
        run.restate_applications(
            ApplicationKind::FlashItem,
            ApplicationStatus::Rejected,
            ApplicationStatus::Approved,
        );
    }),
    ("told another outcome", |run| {
        let told = run.history.iter_mut().flat_map(|record| &mut record.notes.decided);
        told.for_each(|told| told.status = ApplicationStatus::Approved);
    }),
    ("skipped approval for Enrolled", |run| {
        for event in run.events() {
            let Event::Venue(VenueEvent::Changed { venue, .. }) = event else { continue };
            venue.enrolment = Enrolment::Approval;
        }
    }),
    ("skipped approval for Item", |run| {
        for event in run.events() {
            let Event::Flash(FlashEvent::Sale { sale, .. }) = event else { continue };
            sale.enrolment = Enrolment::Approval;
        }
    }),
    ("skipped approval for Classified", |run| {
        for record in run.history.iter_mut().filter(|record| record.operation == "classify_product") {
            record.notes.seller_id = "acme".parse().ok();
        }
    }),
    ("does not find its coupon", |run| {
        for event in run.events() {
            let Event::Coupon(CouponEvent::Changed { coupon, .. }) = event else { continue };
            coupon.code = "unfiled".parse().ok();
        }
    }),
    ("plain discounts overlap", |run| {
        run.discounts().for_each(|discount| discount.layer = Default::default());
    }),
    // To the model these discounts are still running, and the quotes lack them.
    ("shows other offers than cover", |run| {
        for discount in run.discounts().filter(|discount| discount.range == DiscountRange::Platform) {
            (discount.window.ends_at, discount.state) = (Timestamp::MAX, RunState::Active);
        }
    }),
    ("the sale price of", |run| {
        for event in run.events() {
            let Event::PriceList(PriceListEvent { set, .. }) = event else { continue };
            set.values_mut().flatten().for_each(|price| price.0 -= 1);
        }
    }),
];

#[test]
fn the_checks_of_offers_catch_planted_faults() {
    let uncaught = Arc::new(Mutex::new(CASES.to_vec()));
    for seed in (0..SEEDS).take_while(|_| !uncaught.lock().is_empty()) {
        let executor = Executor::default();
        let sim = Arc::new(Sim::new(seed, executor.scheduler()));
        executor.run(plant_faults(sim, uncaught.clone()), 2 * MAX_RUN);
    }
    let uncaught = Vec::from_iter(uncaught.lock().iter().map(|(words, _)| *words));
    assert_eq!(uncaught, [""; 0], "no check failed with these words");
}

async fn plant_faults(sim: Arc<Sim>, uncaught: Arc<Mutex<Vec<Case>>>) {
    let history = run_long_phases(&sim).await;
    let good = Run { entries: checks::read_log(&sim), history };
    checks::offers(&sim, &good.entries, &good.history).await;

    let cases = std::mem::take(&mut *uncaught.lock());
    for (words, plant) in cases {
        let mut run = good.clone();
        plant(&mut run);
        let checked = AssertUnwindSafe(checks::offers(&sim, &run.entries, &run.history)).catch_unwind().await;
        if !checked
            .is_err_and(|panic| panic.downcast_ref::<String>().is_some_and(|text| text.contains(words)))
        {
            uncaught.lock().push((words, plant));
        }
    }
}
