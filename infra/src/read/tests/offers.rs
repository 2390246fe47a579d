use tillroll_events::{Coupon, Discount, RunState, Tally, Venue, VenueChange, VenueEvent};
use tillroll_projections::keys::{KeySlot, KeyType};
use tillroll_projections::queries::{BuyerCoupon, CouponFilter, DiscountFilter};
use tillroll_projections::sql::{Kind, Select, Value};

use super::fixtures::offers::{coupon, store_discount, until, venue, window};
use super::*;

impl Shop {
    /// Takes each step in a batch of its own.
    async fn follow(&mut self, steps: &[&str]) {
        for step in steps {
            self.append(&until(step)).await;
            self.project().await;
        }
    }

    pub(super) async fn all<T>(&self, query: Query<T>) -> Vec<T> {
        self.models.list(query, None, 9, &self.written).await.unwrap().data
    }

    /// The rows of a table or view, in order.
    pub(super) async fn select(&self, columns: &[(&str, Kind)], from: &str) -> Vec<Vec<Value>> {
        let (names, kinds): (Vec<_>, _) = columns.iter().copied().unzip();
        let (names, from) = (names.join(", "), self.models.sql.schema().qualified(from));
        let select = Select {
            sql: format!("SELECT {names} FROM {from} ORDER BY {names}"),
            parameters: Vec::new(),
            kinds,
        };
        self.models.sql.read(vec![select]).await.unwrap().1.remove(0)
    }

    /// The members and values of a Redis key.
    pub(super) async fn key(&self, name: &str) -> Vec<(String, String)> {
        let keys = self.models.redis.as_ref().unwrap().dump_keys().await.unwrap().keys;
        keys.into_iter().filter(|found| found.key == name).flat_map(|found| found.members).collect()
    }
}

pub(super) fn pair(member: impl ToString, value: impl ToString) -> (String, String) {
    (member.to_string(), value.to_string())
}

#[tokio::test]
async fn offers_are_listed_with_their_tallies_and_views_give_real_times() {
    on_both_back_ends(async |stores| {
        let mut shop = Shop::new(1, stores).await;
        shop.follow(&["enrol", "confirm coupon", "pause discount"]).await;

        let (state, tally) = (RunState::Paused, Tally { issued: 1, in_use: 1, spent: Money(100) });
        let filter =
            DiscountFilter { seller_id: Some(name("acme")), venue_id: None, state: Some(state), range: None };
        let paused = Discount { state, started: true, ..store_discount() };
        assert_eq!(shop.all(queries::discounts(filter, Window::ALWAYS)).await, [(paused, tally)]);
        let without_code = (Coupon { state, code: None, ..coupon() }, Tally { issued: 2, ..tally });
        assert_eq!(shop.all(queries::coupons(CouponFilter::default())).await, [without_code]);
        let pocket = BuyerCoupon { coupon_id: coupon().id, in_pocket: 1, in_use: 1 };
        assert_eq!(shop.all(queries::buyer_coupons(name("ann"))).await, [pocket]);
        assert_eq!(shop.all(queries::venues(None, None, Window::ALWAYS)).await, [venue()]);
        assert_eq!(shop.all(queries::venues(Some(name("acme")), None, Window::ALWAYS)).await, []);

        let text = |text: &str| Value::Text(text.into());
        let timed = [("product_id", Kind::Text), ("starts_at", Kind::Time), ("ends_at", Kind::Time)];
        let covered = [("mug", window(10, 60)), ("mug", window(110, 120)), ("nut", window(100, 200))].map(
            |(product, times)| [text(product), Value::Time(times.starts_at), Value::Time(times.ends_at)],
        );
        assert_eq!(shop.select(&timed, "tb_discount_product").await, covered);
        assert_eq!(shop.select(&timed, "venue_product_times").await, covered[1..]);
        let discounts =
            shop.select(&[("state", Kind::Text), ("has_gift", Kind::Boolean)], "tb_discount").await;
        assert_eq!(discounts, ["active", "paused"].map(|state| [text(state), Value::Boolean(true)]));
        let bearers = [("seller_funded", Kind::Integer), ("platform_funded", Kind::Integer)];
        let borne = [[60, 40], [100, 0]].map(|amounts| amounts.map(Value::Integer));
        assert_eq!(shop.select(&bearers, "order_line_shares").await, borne);
        assert_eq!(
            shop.select(&[("state", Kind::Text)], "offer_uses").await,
            [[text("confirmed")], [text("confirmed")]]
        );
    })
    .await;
}

#[tokio::test]
async fn a_slot_that_a_move_cuts_off_starts_and_ends_with_the_venue() {
    on_both_back_ends(async |stores| {
        let mut shop = Shop::new(1, stores).await;
        let venue = Venue { window: window(100, 105), ..venue() };
        let mut steps = until("withdraw cup");
        steps
            .last_mut()
            .unwrap()
            .events
            .push(VenueEvent::Changed { change: VenueChange::Moved, venue }.into());
        shop.append(&steps).await;
        shop.project().await;
        let times =
            [window(100, 105), window(105, 105)].map(|slot| [slot.starts_at, slot.ends_at].map(Value::Time));
        let columns = [("starts_at", Kind::Time), ("ends_at", Kind::Time)];
        assert_eq!(shop.select(&columns, "venue_product_times").await, times);
    })
    .await;
}

#[tokio::test]
async fn redis_follows_a_discount_from_batch_to_batch() {
    on_servers(async |stores| {
        let (mut shop, own) = (Shop::new(1, stores).await, store_discount());
        let products = format!("discount:run:pros:{}", own.id);
        shop.follow(&["create discount"]).await;
        assert_eq!(shop.key("discount:tostart").await, [pair(own.id, own.window.starts_at.ms())]);
        shop.follow(&["cover", "uncover cup"]).await;
        assert_eq!(shop.key(&products).await, [pair("mug", "mug")]);
        assert_eq!(shop.key(&format!("discount:run:gift:{}", own.id)).await, [pair("10-1", r#"["pin"]"#)]);
        shop.follow(&["resume discount"]).await;
        assert_eq!(shop.key(&products).await, [pair("mug", "mug")]);
        shop.follow(&["start venue discount"]).await;
        assert_eq!((shop.key(&products).await, shop.key("discount:tostart").await), (vec![], vec![]));
        let in_venue = format!("discount:run:pros:{}", id::<tillroll_events::DiscountId>(2));
        assert_eq!(shop.key(&in_venue).await, [pair("acme:mug", "acme:mug")]);
    })
    .await;
}

#[tokio::test]
async fn a_redis_set_gains_and_loses_members() {
    const KEY: &str = "seckill:stock:set";
    on_servers(async |stores| {
        let mut shop = Shop::new(1, stores).await;
        shop.follow(&["add product"]).await;
        let redis = shop.models.redis.clone().unwrap();
        let StoreStatus::At(cursors) = redis.status().await.unwrap() else { panic!("expected checkpoints") };
        shop.append(&until("create discount")).await;
        let mut feed = Subscription::new(shop.models.source.feeds().remove(0));
        let batch = feed.next(cursors[0], Instant::now() + LIST_TIMEOUT).await.unwrap().unwrap();

        let changes = [("a", true), ("b", true), ("b", true), ("a", false)].map(|(member, is_in)| {
            (KeySlot { key: KEY.into(), shape: KeyType::Set, member: member.into() }, is_in.then(String::new))
        });
        assert!(redis.apply(&batch, changes.into_iter()).await.unwrap());
        assert_eq!(shop.key(KEY).await, [pair("b", "")]);
    })
    .await;
}
