//! Pricing. A saga gathers the facts from their partitions, and one pure function prices quotes and orders from them.

mod allocation;
mod calculator;
mod choice;
mod coupons;
mod facts;
mod listing;
mod shares;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::Serialize;
use tillroll_events::{
    BuyerId, Currency, FlashItem, Money, Order, Price, PricedLine, Product, ProductId, ProductKind, SellerId,
    Subscription, Timestamp,
};

use self::calculator::{PriceCalculator, undiscounted};
pub(crate) use self::facts::{CheckCoupon, CheckDiscount, GetProductOffers};
pub use self::listing::{Listing, listings};
use crate::offers::coupons::PresentedCoupon;
use crate::offers::usage::OfferUser;
use crate::{Refusal, Saga, World};

#[derive(Debug, Clone, Serialize)]
pub struct Cart {
    pub buyer_id: BuyerId,
    pub lines: Vec<CartLine>,
    /// Codes as they were typed, and the ids of coupons that the buyer has claimed.
    pub coupons: Vec<String>,
    pub shipping: BTreeMap<SellerId, Money>,
    /// The most that the buyer wants to pay from the wallet.
    pub coins: Money,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct CartLine {
    pub seller_id: SellerId,
    pub product_id: ProductId,
    pub quantity: u64,
}

/// A price, and what else an order for it needs.
pub(crate) struct Quote {
    pub(crate) price: Price,
    /// The coupons that were applied.
    pub(crate) presented: Vec<PresentedCoupon>,
    /// The refusals for coupons that cannot be used at all. A price only explains them, but an order is refused.
    pub(crate) bad_coupons: Vec<Refusal>,
    /// The refusals for products that are short of stock. Only a hold can tell for certain.
    pub(crate) shortages: Vec<Refusal>,
}

/// What a new order for the cart would cost now, or at a later time with today's offers.
pub async fn quote(
    saga: &mut Saga<'_, impl World>,
    cart: &Cart,
    at: Option<Timestamp>,
) -> Result<Price, Refusal> {
    Ok(quote_replacing(saga, cart, at, None).await?.price)
}

/// Prices the cart as if the order that it would replace had released its offers and its stock.
pub(crate) async fn quote_replacing(
    saga: &mut Saga<'_, impl World>,
    cart: &Cart,
    at: Option<Timestamp>,
    replacing: Option<&Order>,
) -> Result<Quote, Refusal> {
    if cart.lines.iter().any(|line| line.quantity == 0) {
        return Err(Refusal::invalid("quantity", "must be at least 1"));
    }
    if let Some(stranger) =
        cart.shipping.keys().find(|seller_id| cart.lines.iter().all(|line| line.seller_id != **seller_id))
    {
        return Err(Refusal::invalid("shipping", format!("the cart has nothing from seller {stranger}")));
    }
    let user = OfferUser { buyer_id: cart.buyer_id.clone(), replacing: replacing.map(|order| order.id) };
    let mut facts = facts::gather(saga, cart, at, user).await?;
    replacing.iter().for_each(|order| facts.offers.put_back(&order.terms.price.lines));
    calculator::price(cart, facts, saga.settings().currency)
}

/// Whether an offer covers the product without listing it. Coins are as good as cash, so a top-up must be listed.
pub(crate) fn takes_unlisted_offers(product: &Product) -> bool {
    product.kind != ProductKind::Coins
}

/// A flash price takes no discount and no coupon.
pub(crate) fn flash_price(
    item: &FlashItem,
    product: &Product,
    quantity: u64,
    currency: Currency,
) -> Result<Price, Refusal> {
    let line = CartLine { seller_id: item.seller_id.clone(), product_id: item.product_id.clone(), quantity };
    let calculator = PriceCalculator::new(
        currency,
        vec![PricedLine { supplier_id: product.supplier_id, ..undiscounted(line, item.price)? }],
    );
    calculator.total([(item.seller_id.clone(), item.shipping)], Money::ZERO)
}

/// A renewal's price, which is paid in coins unless the subscription has a mandate.
pub(crate) fn renewal_price(due: &Subscription, currency: Currency) -> Result<Price, Refusal> {
    let line = CartLine { seller_id: due.seller_id.clone(), product_id: due.product_id.clone(), quantity: 1 };
    let line = PricedLine {
        kind: ProductKind::Subscription,
        period: Some(due.period),
        ..undiscounted(line, due.price)?
    };
    PriceCalculator::new(currency, vec![line])
        .total([], if due.mandate.is_some() { Money::ZERO } else { due.price })
}
