//! The offers of a campaign: 200 for each department, and two that all departments share.

use tillroll_commands::offers::coupons::{self, ClaimCoupon, NewCoupon};
use tillroll_commands::offers::discounts::{self, NewDiscount};
use tillroll_commands::offers::price_lists::{CreatePriceList, NewPriceList, Prices};
use tillroll_commands::offers::targeting::{Match, NewTargeting};
use tillroll_commands::offers::venues::{self, Change, CreateVenue};
use tillroll_commands::{Found, Patch};
use tillroll_events::{
    CouponId, Criteria, DiscountRange, DiscountType, Enrolment, Layer, Limits, Money, Percent, Reduction,
    Route, ThresholdOn, VenueId, Window,
};

use super::marketplace::{
    BRANDS, CATEGORIES, Department, SELLERS, clearance, gold, price_of, product_id, products_of,
};
use crate::in_memory::{InMemory, expect_ready};

const CATEGORIES_WITH_COUPONS: u32 = 15;

pub struct Campaign<'a> {
    world: &'a InMemory,
    window: Window,
    venue_id: VenueId,
    /// The platform's coupon for everything, which every buyer claims.
    shared_coupon: CouponId,
    pub offers: u32,
}

impl<'a> Campaign<'a> {
    pub fn new(world: &'a InMemory, window: Window) -> Self {
        let (name, enrolment) = ("11.11".into(), Enrolment::Open);
        let venue = CreateVenue { route: Route(1), name, seller_id: None, window, enrolment };
        let venue_id = expect_ready(world.saga().send(venue)).unwrap().id;
        let shared_coupon = issue(world, Route(2), coupon(2_000, 30_000, window));
        let mut campaign = Self { world, window, venue_id, shared_coupon, offers: 1 };
        campaign.add_discount(NewDiscount {
            venue_id: Some(venue_id),
            range: DiscountRange::Venue,
            kind: DiscountType::EverySpendSave,
            layer: Layer(2),
            platform_funded: Percent(4_000),
            limits: Limits { budget: Some(Money(100_000_000)), ..Limits::default() },
            ..platform_discount("300-50", window)
        });
        campaign
    }

    pub fn add(&mut self, department: Department) {
        (0..SELLERS).for_each(|seller| self.add_seller(department, seller));
        for category in 0..CATEGORIES {
            let targeting = matching(Criteria {
                categories: [department.category(category)].into(),
                ..Criteria::default()
            });
            let discount = platform_discount("50-5,200-10", self.window);
            self.add_discount(NewDiscount { layer: Layer(3), targeting: targeting.clone(), ..discount });
            if category < CATEGORIES_WITH_COUPONS {
                let coupon_id = self.add_coupon(NewCoupon { targeting, ..coupon(1_500, 8_000, self.window) });
                if category.is_multiple_of(5) {
                    self.claim(coupon_id, department);
                }
            }
        }
        for brand in 0..BRANDS {
            self.add_discount(NewDiscount {
                kind: DiscountType::QuantityPercent,
                layer: Layer(4),
                targeting: matching(Criteria {
                    brands: [department.brand(brand)].into(),
                    ..Criteria::default()
                }),
                ..platform_discount("2-5", self.window)
            });
        }
        self.claim(self.shared_coupon, department);
    }

    /// Adds two price lists, a plain and a ranked discount and a coupon, and enrols half of the seller's products.
    fn add_seller(&mut self, department: Department, seller: u32) {
        let (seller_id, window) = (department.seller(seller), self.window);
        let every = |nth| (0..products_of(seller)).step_by(nth);

        let sale_prices = every(3).map(|product| (product_id(product), price_of(product) - Money(500)));
        let for_members = NewTargeting { segments: Some(gold()), ..NewTargeting::default() };
        for (targeting, prices) in [
            (NewTargeting::default(), Prices { prices: Some(sale_prices.collect()), ..Prices::default() }),
            (for_members, Prices { percent_off: Some(Percent(500)), ..Prices::default() }),
        ] {
            let new = NewPriceList { seller_id: seller_id.clone(), name: "Sale".into(), window, targeting };
            expect_ready(self.world.saga().send(CreatePriceList { new, prices })).unwrap();
            self.offers += 1;
        }

        let in_store = |kind, rule| NewDiscount {
            seller_id: Some(seller_id.clone()),
            range: DiscountRange::Store,
            kind,
            platform_funded: Percent::default(),
            ..platform_discount(rule, window)
        };
        self.add_discount(in_store(DiscountType::SpendSave, "200-10,300-20"));
        let targeting = matching(Criteria { tags: [clearance()].into(), ..Criteria::default() });
        self.add_discount(NewDiscount {
            targeting,
            priority: 1,
            ..in_store(DiscountType::NthPercent, "2-50")
        });

        let own = NewCoupon { seller_id: Some(seller_id.clone()), ..coupon(1_000, 10_000, window) };
        let coupon_id = self.add_coupon(own);
        if seller.is_multiple_of(2) {
            self.claim(coupon_id, department);
        }

        let enrolled = Vec::from_iter(every(2).map(product_id));
        let products = enrolled.iter().map(|product_id| (&seller_id, product_id)).collect();
        let enrol = Change::Enrol { products, starts_at: None, ends_at: None, granting: None };
        expect_ready(venues::change(&mut self.world.saga(), self.venue_id, enrol)).unwrap();
    }

    fn add_discount(&mut self, new: NewDiscount) {
        let created = expect_ready(discounts::create(&mut self.world.saga(), new)).unwrap();
        assert!(matches!(created, Found::New(_)), "the discount is a duplicate");
        self.offers += 1;
    }

    fn add_coupon(&mut self, new: NewCoupon) -> CouponId {
        self.offers += 1;
        issue(self.world, Route(self.offers as u16), new)
    }

    fn claim(&self, coupon_id: CouponId, department: Department) {
        let claim = ClaimCoupon { coupon_id, buyer_id: department.buyer(), segments: gold() };
        expect_ready(self.world.saga().send(claim)).unwrap();
    }
}

fn issue(world: &InMemory, route: Route, new: NewCoupon) -> CouponId {
    expect_ready(coupons::create(&mut world.saga(), route, new)).unwrap().coupon.id
}

fn matching(include: Criteria) -> NewTargeting {
    NewTargeting { matching: Patch::Set(Match { include, ..Match::default() }), segments: None }
}

/// A percentage off everything.
pub fn platform_discount(rule: &str, window: Window) -> NewDiscount {
    NewDiscount {
        seller_id: None,
        venue_id: None,
        name: "11.11".into(),
        starts_at: Some(window.starts_at),
        ends_at: Some(window.ends_at),
        range: DiscountRange::Platform,
        kind: DiscountType::SpendPercent,
        rule: rule.into(),
        products: Vec::new(),
        gifts: Vec::new(),
        limits: Limits::default(),
        platform_funded: Percent::WHOLE,
        layer: Layer::FIRST,
        priority: 0,
        targeting: NewTargeting::default(),
    }
}

/// The platform's coupon for everything.
fn coupon(off: i64, threshold: i64, window: Window) -> NewCoupon {
    NewCoupon {
        name: "11.11".into(),
        reduction: Reduction::Amount(Money(off)),
        max_off: None,
        threshold: Money(threshold),
        seller_id: None,
        venue_id: None,
        products: Vec::new(),
        platform_funded: None,
        starts_at: Some(window.starts_at),
        ends_at: Some(window.ends_at),
        code: None,
        total: Some(100_000),
        limit_per_buyer: Some(1),
        threshold_on: ThresholdOn::Remaining,
        targeting: NewTargeting::default(),
        advertised: true,
    }
}
