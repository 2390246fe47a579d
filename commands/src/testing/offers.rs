//! Steps for discounts, venues and coupons. Times are minutes since the market opened.

use std::ops::Range;

use tillroll_events::{
    Coupon, Discount, DiscountRange, DiscountType, Enrolment, Layer, Limits, Money, Order, Percent, Price,
    PriceList, ProductSet, Reduction, Route, ThresholdOn, Timestamp, Venue, Window,
};

use super::*;
use crate::catalogue::{Classify, PutProduct};
use crate::offers::LimitsEdit;
use crate::offers::coupons::{self, ClaimCoupon, CouponEdit, NewCoupon};
use crate::offers::discounts::{self, DiscountEdit, Gift, NewDiscount, SetDiscountState};
use crate::offers::price_lists::{CreatePriceList, NewPriceList, Prices};
use crate::offers::pricing::{self, CartLine};
use crate::offers::targeting::{Match, NewTargeting, ProductName, resolve_products};
use crate::offers::venues::{self, Change, CreateVenue, VenueEdit};
use crate::orders::Checkout;
use crate::{Found, LifecycleAction, Patch};

pub(crate) const ACME_KETTLE: &str = "acme:kettle";
pub(crate) const ACME_TEAPOT: &str = "acme:teapot";
pub(crate) const BOLT_KETTLE: &str = "bolt:kettle";
pub(crate) const BOLT_TEAPOT: &str = "bolt:teapot";
pub(crate) const PRODUCTS: [&str; 4] = [ACME_KETTLE, ACME_TEAPOT, BOLT_KETTLE, BOLT_TEAPOT];

pub(crate) fn minute(number: u32) -> Timestamp {
    id::<Timestamp>(OPENING) + number * MINUTE
}

pub(crate) fn minutes(range: Range<u32>) -> Window {
    Window { starts_at: minute(range.start), ends_at: minute(range.end) }
}

pub(crate) fn names(products: &[&str]) -> Vec<ProductName> {
    let name = |text: &&str| match text.split_once(':') {
        Some((seller, product)) => ProductName { seller_id: Some(id(seller)), product_id: id(product) },
        None => ProductName { seller_id: None, product_id: id(text) },
    };
    products.iter().map(name).collect()
}

pub(crate) fn set_of(products: &[&str]) -> ProductSet {
    resolve_products(&names(products), None, false).unwrap()
}

pub(crate) fn line(product: &str, quantity: u64) -> CartLine {
    let (seller, product) = product.split_once(':').unwrap();
    CartLine { seller_id: id(seller), product_id: id(product), quantity }
}

pub(crate) fn product(name: &str, price: Money, initial_stock: u64) -> PutProduct {
    let CartLine { seller_id, product_id, .. } = line(name, 1);
    PutProduct { seller_id, product_id, ..kettle(SELLER, price, initial_stock) }
}

/// One of each product. Sent twice, it makes two orders.
pub(crate) fn basket(buyer: &str, products: &[&str], coupons: &[&str]) -> Checkout {
    let mut checkout = Checkout { reuse_open_order: false, ..cart(buyer, &[]) };
    checkout.cart.lines = products.iter().map(|product| line(product, 1)).collect();
    checkout.cart.coupons = coupons.iter().map(ToString::to_string).collect();
    checkout
}

/// A hundred of each of the [`PRODUCTS`], at 40.
pub(crate) fn given_shelves() -> Market {
    let market = Market::empty();
    PRODUCTS.iter().for_each(|name| _ = market.send(product(name, yuan(40), 100)).unwrap());
    market
}

/// For all of [`SELLER`]'s store, from minute 60 to 120.
pub(crate) fn discount(rule: &str) -> NewDiscount {
    NewDiscount {
        seller_id: Some(id(SELLER)),
        venue_id: None,
        name: "Autumn".into(),
        starts_at: Some(minute(60)),
        ends_at: Some(minute(120)),
        range: DiscountRange::Store,
        kind: DiscountType::SpendSave,
        rule: rule.into(),
        products: Vec::new(),
        gifts: Vec::new(),
        limits: Limits::default(),
        platform_funded: Percent::default(),
        layer: Layer::FIRST,
        priority: 0,
        targeting: NewTargeting::default(),
    }
}

impl NewDiscount {
    pub(crate) fn during(self, range: Range<u32>) -> Self {
        Self { starts_at: Some(minute(range.start)), ends_at: Some(minute(range.end)), ..self }
    }

    pub(crate) fn of(self, seller: &str) -> Self {
        Self { seller_id: Some(id(seller)), ..self }
    }

    /// For all of the venue and all of its time.
    pub(crate) fn at(self, venue: &Venue) -> Self {
        let (venue_id, range) = (Some(venue.id), DiscountRange::Venue);
        Self { venue_id, range, seller_id: None, starts_at: None, ends_at: None, ..self }
    }

    /// For the whole platform, which funds it.
    pub(crate) fn everywhere(self) -> Self {
        Self { range: DiscountRange::Platform, seller_id: None, platform_funded: Percent::WHOLE, ..self }
    }

    pub(crate) fn in_layer(self, layer: u8) -> Self {
        Self { layer: Layer(layer), ..self }
    }

    pub(crate) fn of_type(self, kind: DiscountType) -> Self {
        Self { kind, ..self }
    }

    pub(crate) fn targeted(self, targeting: NewTargeting) -> Self {
        Self { targeting, ..self }
    }

    pub(crate) fn listing(self, products: &[&str]) -> Self {
        let range =
            if self.range.is_store() { DiscountRange::StoreProducts } else { DiscountRange::VenueProducts };
        Self { range, products: names(products), ..self }
    }

    pub(crate) fn giving(mut self, rule: &str, products: &[&str]) -> Self {
        self.gifts.push(Gift { rule: rule.into(), products: names(products) });
        self
    }
}

/// The platform's, valid from now on and without limits.
pub(crate) fn coupon(off: Money, code: Option<&str>) -> NewCoupon {
    NewCoupon {
        name: "Welcome".into(),
        reduction: Reduction::Amount(off),
        max_off: None,
        threshold: Money::ZERO,
        seller_id: None,
        venue_id: None,
        products: Vec::new(),
        platform_funded: None,
        starts_at: None,
        ends_at: None,
        code: code.map(id),
        total: None,
        limit_per_buyer: None,
        threshold_on: ThresholdOn::Remaining,
        targeting: NewTargeting::default(),
        advertised: true,
    }
}

pub(crate) fn claim(coupon: &Coupon, buyer: &str) -> ClaimCoupon {
    ClaimCoupon { coupon_id: coupon.id, buyer_id: id(buyer), segments: [].into() }
}

/// Some of [`SELLER`]'s products at these prices, from the opening to minute 120.
pub(crate) fn price_list(prices: &[(&str, Money)]) -> CreatePriceList {
    let targeting = NewTargeting::default();
    let new = NewPriceList { seller_id: id(SELLER), name: "Sale".into(), window: minutes(0..120), targeting };
    let prices = Some(prices.iter().map(|(product, price)| (id(product), *price)).collect());
    CreatePriceList { new, prices: Prices { prices, ..Prices::default() } }
}

pub(crate) fn in_category(category: &str) -> NewTargeting {
    let mut matching = Match::default();
    matching.include.categories.insert(id(category));
    NewTargeting { matching: Patch::Set(matching), segments: None }
}

pub(crate) fn for_segment(segment: &str) -> NewTargeting {
    NewTargeting { matching: Patch::Keep, segments: Some([id(segment)].into()) }
}

/// Moves an existing product to the category.
pub(crate) fn categorise(product: &str, category: &str) -> PutProduct {
    let CartLine { seller_id, product_id, .. } = line(product, 1);
    let classify = Classify { category: Patch::Set(id(category)), ..Classify::default() };
    PutProduct { classify, ..PutProduct::unchanged(seller_id, product_id) }
}

impl Market {
    pub(crate) fn wait_until(&self, time: Timestamp) {
        self.wait(time.since(self.now()));
    }

    pub(crate) fn create(&self, new: NewDiscount) -> Result<Discount, Refusal> {
        Ok(finished(discounts::create(&mut self.saga(None), new))?.into_inner().discount)
    }

    pub(crate) fn start_early(&self, discount: &Discount) -> Result<Discount, Refusal> {
        Ok(finished(discounts::start_early(&mut self.saga(None), discount.id))?.discount)
    }

    pub(crate) fn run(&self, new: NewDiscount) -> Discount {
        self.start_early(&self.create(new).unwrap()).unwrap()
    }

    pub(crate) fn edit(&self, discount: &Discount, edit: DiscountEdit) -> Result<Discount, Refusal> {
        Ok(finished(discounts::edit(&mut self.saga(None), discount.id, edit))?.discount)
    }

    pub(crate) fn edit_coupon(&self, coupon: &Coupon, edit: CouponEdit) -> Result<Coupon, Refusal> {
        Ok(finished(coupons::edit(&mut self.saga(None), coupon.id, edit))?.coupon)
    }

    pub(crate) fn publish(&self, list: CreatePriceList) -> PriceList {
        self.send(list).unwrap().into_inner()
    }

    pub(crate) fn action(&self, discount: &Discount, action: LifecycleAction) {
        self.send(SetDiscountState { discount_id: discount.id, action }).unwrap();
    }

    pub(crate) fn add_products(&self, discount: &Discount, products: &[&str]) -> Result<Found<()>, Refusal> {
        Ok(finished(discounts::add_products(&mut self.saga(None), discount.id, set_of(products)))?.map(drop))
    }

    /// The platform's, with these products enrolled.
    pub(crate) fn venue(&self, during: Range<u32>, products: &[&str]) -> Venue {
        let (route, name, window) = (Route(during.start as u16 + 1), "Singles' Day".into(), minutes(during));
        let venue = self
            .send(CreateVenue { route, name, seller_id: None, window, enrolment: Enrolment::Open })
            .unwrap();
        self.enrol(&venue, products, None).unwrap()
    }

    pub(crate) fn enrol(
        &self,
        venue: &Venue,
        products: &[&str],
        slot: Option<Range<u32>>,
    ) -> Result<Venue, Refusal> {
        let (starts_at, ends_at) = slot.map(|slot| (minute(slot.start), minute(slot.end))).unzip();
        self.change_venue(
            venue,
            Change::Enrol { products: set_of(products), starts_at, ends_at, granting: None },
        )
    }

    pub(crate) fn move_venue(&self, venue: &Venue, to: Range<u32>) -> Result<Venue, Refusal> {
        self.change_venue(
            venue,
            Change::Edit(VenueEdit {
                starts_at: Some(minute(to.start)),
                ends_at: Some(minute(to.end)),
                ..VenueEdit::default()
            }),
        )
    }

    pub(crate) fn change_venue(&self, venue: &Venue, change: Change) -> Result<Venue, Refusal> {
        Ok(finished(venues::change(&mut self.saga(None), venue.id, change))?.into_venue()?.into_inner())
    }

    pub(crate) fn issue(&self, new: NewCoupon) -> Result<Coupon, Refusal> {
        Ok(finished(coupons::create(&mut self.saga(None), Route(2), new))?.coupon)
    }

    pub(crate) fn quote(&self, checkout: &Checkout, at: Option<Timestamp>) -> Price {
        finished(pricing::quote(&mut self.saga(None), &checkout.cart, at)).unwrap()
    }

    /// What one unit will cost at that time.
    pub(crate) fn cost_at(&self, product: &str, at: Timestamp) -> Money {
        self.quote(&basket(BUYER, &[product], &[]), Some(at)).total
    }

    /// An order for one of [`SELLER`]'s kettles.
    pub(crate) fn order_with(&self, buyer: &str, coupons: &[&str]) -> Result<Order, Refusal> {
        self.check_out(basket(buyer, &[ACME_KETTLE], coupons)).map(Found::into_inner)
    }
}

/// An edit that sets only the total.
pub(crate) fn total_of(total: u64) -> LimitsEdit {
    LimitsEdit { total: Patch::Set(total), ..LimitsEdit::default() }
}
