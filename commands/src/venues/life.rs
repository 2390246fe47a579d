//! Creating, reading and ending a venue.

use serde::{Deserialize, Serialize};
use tillroll_events::{
    Coupon, CouponChange, Discount, DiscountChange, OfferId, PartChange, Route, RunState, SellerId, Venue,
    VenueChange, VenueEvent, VenueId, Window,
};

use super::tell_all;
use crate::steering::check_window;
use crate::{Command, Context, Decision, Refusal, Shop, coupons, discounts};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CreateVenue {
    /// Any route will do, as long as a retry takes the same one.
    pub route: Route,
    pub name: String,
    /// None for a platform venue.
    pub seller_id: Option<SellerId>,
    pub window: Window,
}

impl Command for CreateVenue {
    type Reply = Venue;

    fn route(&self) -> Route {
        self.route
    }

    fn addressee(&self, _: &Shop) -> &str {
        self.seller_id.as_ref().map_or("", SellerId::as_str)
    }

    fn decide(self, _: &Shop, context: &mut Context) -> Result<Decision<Venue>, Refusal> {
        let Self { route, name, seller_id, window } = self;
        context.scope.check_manages(seller_id.as_ref())?;
        check_window(window, context.now)?;
        let venue = Venue { id: context.mint(route), name, seller_id, window, ended: false };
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

impl Command for GetVenue {
    type Reply = Venue;

    fn route(&self) -> Route {
        self.venue_id.route()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<Venue>, Refusal> {
        Ok(Decision::answer(shop.venues.find(self.venue_id, context.scope)?.record.clone()))
    }
}

/// Ends the venue with its discounts and coupons, on time or early.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct EndVenue {
    pub venue_id: VenueId,
}

impl Command for EndVenue {
    type Reply = Venue;

    fn route(&self) -> Route {
        self.venue_id.route()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<Venue>, Refusal> {
        let hall = shop.venues.find(self.venue_id, context.scope)?;
        context.scope.check_manages(hall.record.seller_id.as_ref())?;
        let venue = Venue { ended: true, ..hall.record.clone() };
        if hall.record.ended {
            return Ok(Decision::answer(venue));
        }
        let end = |offer_id: &OfferId| match *offer_id {
            OfferId::Discount(id) => {
                let ended = Discount { state: RunState::Ended, ..shop.discounts.known(id).record.clone() };
                discounts::changed(DiscountChange::Ended, &ended)
            }
            OfferId::Coupon(id) => coupons::changed(
                CouponChange::Ended,
                &Coupon { state: RunState::Ended, ..shop.coupons.known(id).clone() },
            ),
        };
        let mut events: Vec<_> = hall.offers.iter().map(end).collect();
        events.push(VenueEvent::Changed { change: VenueChange::Ended, venue: venue.clone() }.into());
        events.extend(tell_all(shop, Some(venue.id), PartChange::Close));
        Ok(Decision::record(events, venue))
    }
}
