//! Creating, reading and ending a venue.

use serde::{Deserialize, Serialize};
use tillroll_events::{
    Coupon, CouponChange, Discount, DiscountChange, Enrolment, PartChange, Route, RunState, SellerId, Venue,
    VenueChange, VenueEvent, VenueId, Version, Window,
};

use super::notify_all_sellers;
use crate::core::lifecycle::check_window;
use crate::offers::{coupons, discounts};
use crate::{Command, Context, Decision, LifecycleAction, PartitionState, Query, Refusal};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CreateVenue {
    /// Where the venue will live. Any route will do, as long as a retry takes the same one.
    pub route: Route,
    pub name: String,
    /// None for a platform venue.
    pub seller_id: Option<SellerId>,
    pub window: Window,
    pub enrolment: Enrolment,
}

impl Command for CreateVenue {
    const NAME: &str = "CreateVenue";

    type Reply = Venue;

    fn route(&self) -> Route {
        self.route
    }

    fn key_scope(&self, _: &PartitionState) -> &str {
        self.seller_id.as_ref().map_or("", SellerId::as_str)
    }

    fn decide(self, _: &PartitionState, context: &mut Context) -> Result<Decision<Venue>, Refusal> {
        let Self { route, name, seller_id, window, enrolment } = self;
        context.scope.check_manages(seller_id.as_ref())?;
        check_window(window, context.now)?;
        let venue = Venue {
            id: context.mint(route),
            name,
            seller_id,
            window,
            ended: false,
            enrolment,
            version: Version::default(),
            ended_at: None,
        };
        Ok(Decision::record(
            vec![VenueEvent::Changed { change: VenueChange::Created, venue: venue.clone() }.into()],
            venue,
        ))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetVenue {
    pub venue_id: VenueId,
}

impl Query for GetVenue {
    type Reply = Venue;

    fn route(&self) -> Route {
        self.venue_id.route()
    }

    fn answer(self, state: &PartitionState, context: &mut Context) -> Result<Venue, Refusal> {
        Ok(state.venues.find(self.venue_id, context.scope)?.record.clone())
    }
}

/// Ends the venue with its discounts and coupons, on time or early.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct EndVenue {
    pub venue_id: VenueId,
}

impl Command for EndVenue {
    const NAME: &str = "EndVenue";

    type Reply = Venue;

    fn route(&self) -> Route {
        self.venue_id.route()
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<Venue>, Refusal> {
        let aggregate = state.venues.find(self.venue_id, context.scope)?;
        context.scope.check_manages(aggregate.record.seller_id.as_ref())?;
        let old = &aggregate.record;
        context.check_version(old.version)?;
        if old.ended {
            return Ok(Decision::answer(old.clone()));
        }
        let ended_at =
            |window: Window| LifecycleAction::End.ended_at(window.shared_with(old.window), context.now);
        let venue =
            Venue { ended: true, version: old.version.next(), ended_at: ended_at(old.window), ..old.clone() };
        let discounts = aggregate.offers.iter().filter_map(|offer_id| offer_id.discount()).map(|id| {
            let old = &state.discounts.existing(id).record;
            let (version, ended_at) = (old.version.next(), ended_at(old.window));
            discounts::changed(
                DiscountChange::Ended,
                &Discount { state: RunState::Ended, version, ended_at, ..old.clone() },
            )
        });
        let coupons = aggregate.offers.iter().filter_map(|offer_id| offer_id.coupon()).map(|id| {
            let old = state.coupons.existing(id);
            let (version, ended_at) = (old.version.next(), ended_at(old.window));
            coupons::changed(
                CouponChange::Ended,
                &Coupon { state: RunState::Ended, version, ended_at, ..old.clone() },
            )
        });
        let mut events: Vec<_> = discounts.chain(coupons).collect();
        events.push(VenueEvent::Changed { change: VenueChange::Ended, venue: venue.clone() }.into());
        events.extend(notify_all_sellers(state, Some(venue.id), PartChange::Close));
        Ok(Decision::record(events, venue))
    }
}
