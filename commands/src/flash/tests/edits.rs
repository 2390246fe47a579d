use super::*;
use crate::Patch;

fn edit_sale(market: &Market, sale: &FlashSale, edit: SaleEdit) -> Result<FlashSale, Refusal> {
    market.send(EditFlashSale { sale_id: sale.id, edit })
}

fn quantity(quantity: u64) -> ItemEdit {
    ItemEdit { quantity: Some(quantity), ..ItemEdit::default() }
}

#[test]
fn a_sales_items_follow_its_new_schedule_even_one_that_it_had_not_heard_of() {
    let market = given_stock(100);
    let sale = market.sale(MINUTE);
    let known = market.add(&sale, kettles(5)).unwrap();
    let (starts_at, ends_at) = (Some(minute(500)), Some(minute(510)));
    let late = market.with_messages_held(|| {
        let late = market.add(&sale, NewItem { seller_id: id(OTHER_SELLER), ..kettles(5) }).unwrap();
        let payment_window_seconds = Patch::Set(90);
        edit_sale(
            &market,
            &sale,
            SaleEdit { starts_at, ends_at, payment_window_seconds, ..SaleEdit::default() },
        )
        .unwrap();
        late
    });
    market.wait_until(minute(499));
    assert_eq!(refusal(market.buy(&known, BUYER, 1)), "sale_not_open");
    market.wait_until(minute(500));
    for item in [&known, &late] {
        assert_eq!(market.buy(item, BUYER, 1).unwrap().terms.expires_at, minute(500) + 90 * SECOND);
    }

    for frozen in [
        SaleEdit { quiz_seconds: Patch::Set(1), ..SaleEdit::default() },
        SaleEdit { starts_at: Some(minute(505)), ..SaleEdit::default() },
    ] {
        assert_eq!(refusal(edit_sale(&market, &sale, frozen)), "wrong_state");
    }
    edit_sale(&market, &sale, SaleEdit { ends_at: Some(minute(520)), ..SaleEdit::default() }).unwrap();
    market.wait_until(minute(519));
    market.buy(&known, OTHER_BUYER, 1).unwrap();
    market.wait_until(minute(520));
    assert_eq!((market.item(&late).state, market.item(&late).ended_at), (RunState::Ended, None));
}

#[test]
fn an_item_on_sale_keeps_its_price_and_its_limits_fall_only_to_what_is_used() {
    let market = given_stock(100);
    let item = market.add(&market.sale(MINUTE), kettles(5)).unwrap();
    let price = |major| ItemEdit { price: Some(yuan(major)), ..ItemEdit::default() };
    market.edit_item(&item, price(8)).unwrap();
    market.wait(MINUTE);
    assert_eq!(refusal(market.edit_item(&item, price(7))), "wrong_state");
    let order = market.buy(&item, BUYER, 2).unwrap();
    assert_eq!((order.terms.price.total, order.terms.price.lines[0].list_price), (yuan(16), Some(yuan(40))));

    assert_eq!(refusal(market.edit_item(&item, quantity(1))), "invalid_request");
    assert_eq!(refusal(market.edit_item(&item, quantity(101))), "out_of_stock");
    assert_eq!(
        refusal(market.edit_item(&item, ItemEdit { limit_per_buyer: Some(1), ..ItemEdit::default() })),
        "invalid_request"
    );
    assert_eq!(market.edit_item(&item, quantity(2)).unwrap().counts, left_held_sold(0, 2, 0));
    assert_eq!(market.stock(), available_reserved_sold(98, 2, 0));
    assert_eq!(refusal(market.buy(&item, OTHER_BUYER, 1)), "sold_out");
    market.cancel(&order).unwrap();
    assert_eq!(market.item(&item).counts, left_held_sold(2, 0, 0));
}
