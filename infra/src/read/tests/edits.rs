use tillroll_events::{
    ApplicationKind, ApplicationStatus, Coupon, DiscountRange, Product, RunState, Tally, Version,
};
use tillroll_projections::queries::{ApplicationFilter, Changed, CouponFilter, DiscountFilter};
use tillroll_projections::sql::{Kind, Value};

use super::fixtures::edits::{self, until};
use super::fixtures::offers::window;
use super::offers::pair;
use super::*;

impl Shop {
    async fn reach(&mut self, step: &str) {
        self.append(&until(step)).await;
        self.project().await;
    }
}

#[tokio::test]
async fn edited_records_are_read_back_whole() {
    on_both_back_ends(async |stores| {
        let (mut shop, text) = (Shop::new(1, stores).await, |text: &str| Value::Text(text.into()));
        shop.reach("create discount").await;
        shop.reach("edit discount").await;
        let discounts =
            |range| queries::discounts(DiscountFilter { range, ..Default::default() }, Window::ALWAYS);
        assert_eq!(shop.all(discounts(None)).await, [(edits::edited_discount(), Tally::default())]);
        let gifts = shop.select(&[("rule", Kind::Text), ("product_id", Kind::Text)], "discount_gifts").await;
        assert_eq!(gifts, [["2-1", "pen"].map(text)]);

        shop.reach("create coupon").await;
        shop.reach("set shipping").await;
        let fees = [("fee", Kind::Integer), ("free_over", Kind::Integer)];
        assert_eq!(shop.select(&fees, "shipping_rules").await, [[6, 99].map(Value::Integer)]);
        shop.reach("lower item").await;
        assert!(shop.select(&fees, "shipping_rules").await.is_empty());
        let everywhere = shop.all(discounts(Some(DiscountRange::Platform))).await;
        assert_eq!(
            Vec::from_iter(everywhere.iter().map(|(each, _)| each.id)),
            [edits::platform_discount().id]
        );
        assert_eq!(
            shop.all(queries::products(name("acme"), None, true)).await[0].classification,
            edits::classified().classification
        );
        let without_code = (Coupon { code: None, ..edits::edited_coupon() }, Tally::default());
        assert_eq!(shop.all(queries::coupons(CouponFilter::default())).await, [without_code]);
        assert_eq!(shop.all(queries::venues(None, None, Window::ALWAYS)).await, [edits::edited_venue()]);
        assert_eq!(shop.all(queries::flash_sales(Window::ALWAYS)).await, [edits::edited_sale()]);

        let lists =
            |seller, state, span| shop.all(queries::price_lists(Some(name(seller)), Some(state), span));
        assert_eq!(lists("acme", RunState::Ended, window(59, 99)).await, [edits::ended_price_list()]);
        assert_eq!(lists("bolt", RunState::Ended, window(59, 99)).await, []);
        assert_eq!(lists("acme", RunState::Active, window(59, 99)).await, []);
        assert_eq!(lists("acme", RunState::Ended, window(60, 99)).await, []);
        let prices =
            shop.select(&[("product_id", Kind::Text), ("price", Kind::Integer)], "price_list_entries").await;
        assert_eq!(prices, [[text("mug"), Value::Integer(8)]]);

        let own = ApplicationFilter {
            seller_id: Some(name("acme")),
            status: Some(ApplicationStatus::Approved),
            kind: Some(ApplicationKind::Enrolment),
            venue_id: Some(id(1)),
            sale_id: None,
        };
        assert_eq!(
            shop.all(queries::applications(own.clone())).await,
            [edits::application(ApplicationStatus::Approved)]
        );
        for other in [
            ApplicationFilter { seller_id: Some(name("bolt")), ..own.clone() },
            ApplicationFilter { status: Some(ApplicationStatus::Pending), ..own.clone() },
            ApplicationFilter { kind: Some(ApplicationKind::FlashItem), ..own.clone() },
            ApplicationFilter { venue_id: Some(id(2)), ..own.clone() },
            ApplicationFilter { sale_id: Some(id(1)), ..own },
        ] {
            assert_eq!(shop.all(queries::applications(other)).await, []);
        }
    })
    .await;
}

#[tokio::test]
async fn changes_are_the_same_on_pages_of_any_size() {
    on_both_back_ends(async |stores| {
        let mut shop = Shop::new(1, stores).await;
        shop.reach("lower item").await;
        for (subject, versions) in
            [(Changed::Discount(id(1)), &[1, 2, 3, 3, 4][..]), (Changed::Venue(id(1)), &[1, 2, 2])]
        {
            let (mut one_by_one, mut cursor) = (Vec::new(), None::<String>);
            for _ in versions {
                let page = shop
                    .models
                    .list(queries::changes(subject.clone()), cursor.as_deref(), 1, &[])
                    .await
                    .unwrap();
                one_by_one.extend(page.data);
                cursor = page.next_cursor;
            }
            assert_eq!((cursor, &one_by_one), (None, &shop.all(queries::changes(subject)).await));
            assert!(one_by_one.iter().map(|event| event.version).eq(versions.iter().copied().map(Version)));
            assert!(one_by_one[0].changes.iter().all(|change| change.before.is_null()));
            assert_eq!(one_by_one.last().unwrap().changes.len(), 1);
        }
    })
    .await;
}

#[tokio::test]
async fn redis_follows_edits_from_batch_to_batch() {
    on_servers(async |stores| {
        let mut shop = Shop::new(1, stores).await;
        shop.reach("start discount").await;
        shop.reach("create prices").await;
        let gifts = format!("discount:run:gift:{}", edits::edited_discount().id);
        assert_eq!(shop.key(&gifts).await, [pair("30-3", r#"["pen"]"#)]);
        let prices = format!("price_list:prices:{}", edits::price_list().id);
        shop.reach("edit prices").await;
        assert_eq!(shop.key(&prices).await, [pair("mug", 8)]);
        shop.reach("list item").await;
        assert_eq!(shop.key(&prices).await, []);
        shop.reach("move item").await;
        assert_eq!(shop.key("seckill:sessions:1900000000000_1900000060000").await, []);
        assert_eq!(shop.key("seckill:sessions:1900000030000_1900000090000").await, [pair("sale_mug", "")]);
    })
    .await;
}

#[tokio::test]
async fn a_delisted_product_is_left_out_on_request() {
    on_both_back_ends(async |stores| {
        let mut shop = Shop::new(1, stores).await;
        shop.append(&edit(until("classify"), "classify", r#""listed":true"#, r#""listed":false"#)).await;
        shop.project().await;
        let whole = Product { listed: false, ..edits::classified() };
        assert_eq!(shop.all(queries::products(name("acme"), None, false)).await, [whole]);
        assert_eq!(shop.all(queries::products(name("acme"), None, true)).await, []);
    })
    .await;
}
