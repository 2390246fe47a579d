//! Creating a discount. Its checks run in a fixed order, and it is saved whole or not at all.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use tillroll_events::{
    Digest, Discount, DiscountChange, DiscountEvent, DiscountRange, DiscountType, Event, Limits, Money,
    Percent, ProductId, ProductKind, ProductSet, Reduction, Route, RunState, SellerId, Slot, Tier, Timestamp,
    Venue, VenueId, Window,
};

use super::{DiscountInUse, changed, in_use, rule};
use crate::core::lifecycle::check_window;
use crate::core::receipts::md5;
use crate::core::size::{MAX_LIST_BYTES, in_words, json_bytes};
use crate::offers::coverage::check_store_discount;
use crate::offers::venues::{self, Change};
use crate::{Command, Context, Decision, Found, PartitionState, Refusal, Saga, Settings, World};

/// A product as a request names it: `product` for the request's own seller, or `seller:product`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ProductName {
    pub seller_id: Option<SellerId>,
    pub product_id: ProductId,
}

impl fmt::Display for ProductName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.seller_id.iter().try_for_each(|seller_id| write!(formatter, "{seller_id}:"))?;
        self.product_id.fmt(formatter)
    }
}

/// Gives each product its seller. `seller_id` is the request's own, and `confined` forbids naming any other.
pub fn resolve_products(
    names: &[ProductName],
    seller_id: Option<&SellerId>,
    confined: bool,
) -> Result<ProductSet, String> {
    let resolved = names.iter().map(|name| match name.seller_id.as_ref().or(seller_id) {
        None => Err(format!("{name} needs its seller: give seller_id, or write seller:{name}")),
        Some(named) if confined && Some(named) != seller_id => Err(format!("{name} is another seller's")),
        Some(named) => Ok((named, &name.product_id)),
    });
    let products = resolved.collect::<Result<ProductSet, _>>()?;
    if json_bytes(&products) > MAX_LIST_BYTES {
        let limit = in_words(MAX_LIST_BYTES);
        return Err(format!("the products and their sellers take over {limit}; name fewer at a time"));
    }
    Ok(products)
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Gift {
    /// The rule of the tier that gives these products.
    pub rule: String,
    pub products: Vec<ProductName>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NewDiscount {
    pub seller_id: Option<SellerId>,
    pub venue_id: Option<VenueId>,
    pub name: String,
    pub starts_at: Option<Timestamp>,
    pub ends_at: Option<Timestamp>,
    pub range: DiscountRange,
    pub kind: DiscountType,
    pub rule: String,
    pub products: Vec<ProductName>,
    pub gifts: Vec<Gift>,
    pub limits: Limits,
    pub platform_funded: Percent,
}

pub async fn create(
    saga: &mut Saga<'_, impl World>,
    new: NewDiscount,
) -> Result<Found<DiscountInUse>, Refusal> {
    match (new.range.is_store(), new.venue_id, new.seller_id.clone()) {
        (true, None, Some(seller_id)) => saga.send(CreateDiscount { seller_id, new }).await,
        (true, None, None) => Err(Refusal::invalid("seller_id", "is required for a store range")),
        (true, Some(_), _) => {
            Err(Refusal::invalid("venue_id", "goes with the ranges venue and venue_products"))
        }
        (false, None, _) => Err(Refusal::invalid("venue_id", "is required for a venue range")),
        (false, Some(venue_id), _) => {
            let outcome = venues::change(saga, venue_id, Change::AddDiscount(Box::new(new))).await;
            outcome.map_err(Refusal::for_field("venue_id"))?.into_discount()
        }
    }
}

impl NewDiscount {
    /// Checks the seller, times, list, rule and gifts, in that order. Only a seller's partition knows whether the
    /// listed products exist, so `check_catalogue` checks that.
    pub(crate) fn checked(
        mut self,
        venue: Option<&Venue>,
        route: Route,
        context: &mut Context,
        check_catalogue: impl FnOnce(&ProductSet) -> Result<(), Refusal>,
    ) -> Result<(Discount, ProductSet), Refusal> {
        let platform = venue.is_some_and(|venue| venue.seller_id.is_none());
        if let Some(own) = venue.and_then(|venue| venue.seller_id.as_ref())
            && self.seller_id.get_or_insert_with(|| own.clone()) != own
        {
            return Err(Refusal::invalid("seller_id", format!("the venue is seller {own}'s")));
        }
        if !platform && self.platform_funded != Percent::default() {
            return Err(Refusal::invalid("platform_funded_percent", "is for a platform venue's discount"));
        }
        let (window, slot) = self.times(venue, context.now)?;
        if !self.range.has_list() && !self.products.is_empty() {
            return Err(Refusal::invalid(
                "product_ids",
                "go with the ranges store_products and venue_products",
            ));
        }
        let list = resolve_products(&self.products, self.seller_id.as_ref(), !platform);
        let list = list.map_err(|reason| Refusal::invalid("product_ids", reason))?;
        check_catalogue(&list)?;

        self.rule = rule::normalised(&self.rule);
        self.gifts.iter_mut().for_each(|gift| gift.rule = rule::normalised(&gift.rule));
        let tiers = self.tiers(platform, context.settings)?;
        let (unique_key, request) = self.keys(window);
        let Self { seller_id, venue_id, name, range, kind, rule, limits, platform_funded, .. } = self;
        let discount = Discount {
            id: context.mint(route),
            name,
            seller_id,
            venue_id,
            platform,
            platform_funded,
            range,
            kind,
            rule,
            tiers,
            window: window.from(context.now),
            slot,
            limits,
            state: RunState::Active,
            started: false,
            unique_key,
            request,
        };
        Ok((discount, list))
    }

    fn times(&self, venue: Option<&Venue>, now: Timestamp) -> Result<(Window, Slot), Refusal> {
        if self.starts_at.is_some_and(|starts_at| starts_at <= now) {
            return Err(Refusal::invalid(
                "starts_at",
                "must be after now; to begin at once, create it and then start it",
            ));
        }
        if let Some(venue) = venue {
            let slot = venues::slot(venue, self.starts_at, self.ends_at, now)?;
            return Ok((slot.within(venue.window), slot));
        }
        let required =
            |time: Option<Timestamp>, field| time.ok_or_else(|| Refusal::invalid(field, "is required"));
        let window = Window {
            starts_at: required(self.starts_at, "starts_at")?,
            ends_at: required(self.ends_at, "ends_at")?,
        };
        check_window(window, now).map(|()| (window, Slot::default()))
    }

    fn tiers(&self, platform: bool, settings: &Settings) -> Result<Vec<Tier>, Refusal> {
        let mut tiers = rule::tiers(&self.rule, self.kind, settings.currency)?;
        let is_for = |gift: &Gift, tier: &Tier| {
            let named = rule::tier(&gift.rule, self.kind, settings.currency);
            named.is_ok_and(|named| (named.threshold, named.reduction) == (tier.threshold, tier.reduction))
        };
        for tier in &tiers {
            let takes_nothing =
                matches!(tier.reduction, Reduction::Amount(Money::ZERO) | Reduction::Percent(Percent(0)));
            if takes_nothing && !self.gifts.iter().any(|gift| is_for(gift, tier)) {
                return Err(rule::invalid(&tier.rule, "a tier that takes nothing off must have gifts"));
            }
        }
        if self.range.is_store() {
            tiers.iter().try_for_each(|tier| {
                rule::check_depth(tier, settings.rules.deepest_store_discount, settings.currency)
            })?;
        }
        for gift in &self.gifts {
            let invalid = |reason: &str| Refusal::InvalidGift {
                reason: format!("The gifts of {:.80}: {reason}.", gift.rule),
            };
            let tier = tiers.iter_mut().find(|tier| is_for(gift, tier));
            let tier = tier.ok_or_else(|| invalid("that is not one of the rule's tiers"))?;
            if !tier.gifts.is_empty() {
                return Err(invalid("the tier is named twice"));
            }
            tier.gifts = resolve_products(&gift.products, self.seller_id.as_ref(), !platform)
                .map_err(|no| invalid(&no))?;
            if tier.gifts.is_empty() || tier.gifts.len() != gift.products.len() {
                return Err(invalid("name one or more products, each once"));
            }
        }
        Ok(tiers)
    }

    /// Returns the discount's unique key and a digest of the whole request. Two different requests can share a unique
    /// key, so duplicates are found by the digest. It first sorts the products and gifts, so that their order does not
    /// matter.
    fn keys(&mut self, window: Window) -> (Digest, Digest) {
        self.products.sort();
        self.products.dedup();
        self.gifts.iter_mut().for_each(|gift| gift.products.sort());
        self.gifts.sort();
        let joined =
            |names: &[ProductName]| names.iter().map(ToString::to_string).collect::<Vec<_>>().join(",");
        let gifts: Vec<_> =
            self.gifts.iter().map(|gift| format!("{}={}", gift.rule, joined(&gift.products))).collect();
        let text = format!(
            "na:{}sid:{}st:{}et:{}r:{}t:{}ru:{}ssid:{}hg:{}gl:{}pl:{}",
            self.name,
            self.seller_id.as_ref().map_or("", SellerId::as_str),
            window.starts_at.ms(),
            window.ends_at.ms(),
            self.range,
            self.kind,
            self.rule,
            self.venue_id.map(|venue_id| venue_id.to_string()).unwrap_or_default(),
            !gifts.is_empty(),
            gifts.join(";"),
            joined(&self.products),
        );
        (md5(&[text.as_bytes()]), md5(&[&serde_json::to_vec(self).expect("a request has only string keys")]))
    }
}

pub(crate) fn check_products(
    state: &PartitionState,
    seller_id: &SellerId,
    products: &BTreeSet<ProductId>,
) -> Result<(), Refusal> {
    match products.iter().find(|product_id| state.inventory.get(seller_id, product_id).is_none()) {
        Some(unknown) => {
            Err(Refusal::invalid("product_ids", format!("seller {seller_id} has no product {unknown}")))
        }
        None => Ok(()),
    }
}

pub(crate) fn check_gifts(
    state: &PartitionState,
    seller_id: &SellerId,
    gifts: &BTreeSet<ProductId>,
    settings: &Settings,
) -> Result<(), Refusal> {
    for product_id in gifts {
        let fault = match state.inventory.get(seller_id, product_id) {
            None => "does not exist",
            Some(product) if !product.listed && settings.rules.gifts_must_be_listed => "is delisted",
            Some(product) if product.kind != ProductKind::Physical => "is not a physical product",
            Some(_) => continue,
        };
        return Err(Refusal::InvalidGift {
            reason: format!("The gift {product_id} of seller {seller_id} {fault}."),
        });
    }
    Ok(())
}

pub(crate) fn created(discount: &Discount, products: ProductSet) -> Vec<Event> {
    let listed =
        (!products.is_empty()).then(|| DiscountEvent::Listed { discount_id: discount.id, products }.into());
    [changed(DiscountChange::Created, discount)].into_iter().chain(listed).collect()
}

/// Creates a discount of a store range, which the seller's partition can decide alone.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CreateDiscount {
    seller_id: SellerId,
    new: NewDiscount,
}

impl Command for CreateDiscount {
    const NAME: &str = "CreateDiscount";

    type Reply = Found<DiscountInUse>;

    fn route(&self) -> Route {
        self.seller_id.route()
    }

    fn key_scope(&self, _: &PartitionState) -> &str {
        self.seller_id.as_str()
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<Self::Reply>, Refusal> {
        let Self { seller_id, new } = self;
        context.scope.check_manages(Some(&seller_id))?;
        let all_exist = |list: &ProductSet| {
            list.by_seller().values().try_for_each(|products| check_products(state, &seller_id, products))
        };
        let (discount, list) = new.checked(None, seller_id.route(), context, all_exist)?;
        for gifts in discount.gifts().by_seller().values() {
            check_gifts(state, &seller_id, gifts, context.settings)?;
        }
        if let Some(first) = state.discounts.duplicate_of(&discount) {
            return Ok(Decision::answer(Found::Existing(in_use(state, first.clone()))));
        }
        check_store_discount(state, &seller_id, &discount, &list, context.now)?;
        let events = created(&discount, list);
        let key = super::record_key(&events);
        Ok(Decision::record(events, Found::New(in_use(state, discount))).with_record_key(key))
    }
}
