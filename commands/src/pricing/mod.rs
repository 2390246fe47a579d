//! The one pure function that prices both quotes and orders.

mod shares;

use std::collections::BTreeMap;

use serde::Serialize;
use tillroll_events::{
    BuyerId, Currency, FlashItem, Money, Price, PricedLine, ProductId, SellerId, SellerShipping,
};

pub(crate) use self::shares::unit_totals;
use crate::stock::{Catalogue, GetCatalogue};
use crate::{Refusal, Saga, World};

#[derive(Debug, Clone, Serialize)]
pub struct Cart {
    pub buyer_id: BuyerId,
    pub lines: Vec<CartLine>,
    pub shipping: BTreeMap<SellerId, Money>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct CartLine {
    pub seller_id: SellerId,
    pub product_id: ProductId,
    pub quantity: u64,
}

/// Asks the cart's sellers what they charge, and prices it.
pub async fn quote(saga: &mut Saga<'_, impl World>, cart: &Cart) -> Result<Price, Refusal> {
    let mut wanted: BTreeMap<&SellerId, Vec<ProductId>> = BTreeMap::new();
    for line in &cart.lines {
        wanted.entry(&line.seller_id).or_default().push(line.product_id.clone());
    }
    if let Some(stranger) = cart.shipping.keys().find(|seller_id| !wanted.contains_key(seller_id)) {
        return Err(Refusal::invalid("shipping", format!("the cart has nothing from seller {stranger}")));
    }
    let ask =
        |(seller_id, product_ids): (&SellerId, _)| GetCatalogue { seller_id: seller_id.clone(), product_ids };
    let questions = wanted.into_iter().map(ask).collect();
    let catalogues = saga.ask_all(questions).await.into_iter().collect::<Result<Vec<_>, _>>()?;
    price(cart, &catalogues, saga.settings().currency)
}

fn price(cart: &Cart, catalogues: &[Catalogue], currency: Currency) -> Result<Price, Refusal> {
    let products = catalogues.iter().flat_map(|catalogue| &catalogue.products);
    let prices: BTreeMap<_, _> =
        products.map(|product| ((&product.seller_id, &product.product_id), product.price)).collect();
    let at_catalogue_price =
        |line: &CartLine| full_price(line.clone(), prices[&(&line.seller_id, &line.product_id)]);
    let lines = cart.lines.iter().map(at_catalogue_price).collect::<Result<_, _>>()?;
    add_up(lines, cart.shipping.clone(), currency)
}

pub(crate) fn flash_price(item: &FlashItem, quantity: u64, currency: Currency) -> Result<Price, Refusal> {
    let line = CartLine { seller_id: item.seller_id.clone(), product_id: item.product_id.clone(), quantity };
    add_up(vec![full_price(line, item.price)?], [(item.seller_id.clone(), item.shipping)], currency)
}

fn full_price(line: CartLine, unit_price: Money) -> Result<PricedLine, Refusal> {
    let CartLine { seller_id, product_id, quantity } = line;
    let total = unit_price.times(quantity).ok_or_else(Refusal::too_costly)?;
    Ok(PricedLine { seller_id, product_id, quantity, unit_price, discount: Money::ZERO, total, gift: false })
}

fn add_up(
    lines: Vec<PricedLine>,
    shipping: impl IntoIterator<Item = (SellerId, Money)>,
    currency: Currency,
) -> Result<Price, Refusal> {
    let charged = shipping.into_iter().filter(|(_, amount)| !amount.is_zero());
    let shipping_by_seller: Vec<_> =
        charged.map(|(seller_id, amount)| SellerShipping { seller_id, amount }).collect();
    let shipping = shipping_by_seller.iter().map(|part| part.amount).sum();
    let goods: Money = lines.iter().map(|line| line.total).sum();
    let discount = lines.iter().map(|line| line.discount).sum();
    let (subtotal, total) = (goods + discount, goods + shipping);
    if subtotal.max(total) > Money::LIMIT {
        return Err(Refusal::too_costly());
    }
    Ok(Price {
        currency,
        subtotal,
        discount,
        shipping,
        total,
        coins: Money::ZERO,
        amount_due: total,
        lines,
        shipping_by_seller,
        applied: Vec::new(),
        not_applied: Vec::new(),
    })
}
