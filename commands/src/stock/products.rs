//! The catalogue, and putting stock in or taking it out.

use serde::{Deserialize, Serialize};
use tillroll_events::{
    EndpointId, Money, Period, Product, ProductId, ProductKind, RequestKey, Route, SellerId, Stock,
    StockEvent,
};

use crate::receipts::ScopedKey;
use crate::webhooks::GetEndpoints;
use crate::{Command, Context, Decision, Found, Refusal, Saga, Shop, World};

/// Keeps every count exact in JSON and in SQL.
const MOST_UNITS: u64 = 1_000_000_000_000;

/// Adds or changes a product, once its supplier is known to be a webhook endpoint.
pub async fn put_product(
    saga: &mut Saga<'_, impl World>,
    put: PutProduct,
) -> Result<Found<Product>, Refusal> {
    if let Some(supplier_id) = put.supplier_id
        && saga.ask(GetEndpoints { only: Some(supplier_id) }).await?.is_empty()
    {
        return Err(Refusal::invalid("supplier_id", format!("there is no webhook endpoint {supplier_id}")));
    }
    saga.ask(put).await
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PutProduct {
    pub seller_id: SellerId,
    pub product_id: ProductId,
    pub name: String,
    pub price: Money,
    pub floor_price: Option<Money>,
    /// For a top-up. Its price, unless told.
    pub coins_granted: Option<Money>,
    /// For a subscription. A month, unless told.
    pub period: Option<Period>,
    pub supplier_id: Option<EndpointId>,
    /// What is omitted stays as it is, or for a new product means physical and listed.
    pub kind: Option<ProductKind>,
    pub listed: Option<bool>,
    /// Counts only for a new product, so that sending the request again adds nothing.
    pub initial_stock: u64,
}

impl Command for PutProduct {
    type Reply = Found<Product>;

    fn route(&self) -> Route {
        self.seller_id.route()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<Self::Reply>, Refusal> {
        let old = shop.inventory.get(&self.seller_id, &self.product_id);
        let product = self.into_product(old)?;
        if product.kind == ProductKind::Coins && context.scope.seller().is_some() {
            return Err(Refusal::forbidden(
                "A top-up makes coins, so only the platform can add or change one.",
            ));
        }
        let Some(old) = old else {
            return Ok(Decision::record(
                vec![StockEvent::ProductAdded(product.clone()).into()],
                Found::New(product),
            ));
        };
        if product.kind != old.kind {
            return Err(Refusal::wrong_state("product", old.kind, "given another kind"));
        }
        let discount_ids = shop.claims.store(&product.seller_id).giving(&product.product_id);
        if old.listed && !product.listed && !discount_ids.is_empty() {
            return Err(Refusal::ProductIsGift { discount_ids });
        }
        let events =
            if product == *old { vec![] } else { vec![StockEvent::ProductChanged(product.clone()).into()] };
        Ok(Decision::record(events, Found::Existing(product)))
    }
}

impl PutProduct {
    fn into_product(self, old: Option<&Product>) -> Result<Product, Refusal> {
        let Self { seller_id, product_id, name, price, floor_price, supplier_id, .. } = self;
        if floor_price.is_some_and(|floor| floor > price) {
            return Err(Refusal::invalid("floor_price", "must not be above price"));
        }
        let kind = self.kind.or(old.map(|old| old.kind)).unwrap_or(ProductKind::Physical);
        if self.coins_granted.is_some() && kind != ProductKind::Coins {
            return Err(Refusal::invalid("coins_granted", "goes with the kind coins"));
        }
        if self.period.is_some() && kind != ProductKind::Subscription {
            return Err(Refusal::invalid("period", "goes with the kind subscription"));
        }
        let coins_granted = (kind == ProductKind::Coins).then(|| self.coins_granted.unwrap_or(price));
        let period = (kind == ProductKind::Subscription).then(|| self.period.unwrap_or(Period::Month));
        let listed = self.listed.or(old.map(|old| old.listed)).unwrap_or(true);
        let stock = match old {
            Some(old) => old.stock,
            None => {
                within_limit(Stock { available: self.initial_stock, ..Stock::default() }, "initial_stock")?
            }
        };
        Ok(Product {
            seller_id,
            product_id,
            name,
            price,
            floor_price,
            kind,
            coins_granted,
            period,
            supplier_id,
            listed,
            stock,
        })
    }
}

fn within_limit(stock: Stock, field: &str) -> Result<Stock, Refusal> {
    let others = stock.reserved + stock.in_flash_sales + stock.sold;
    let too_many = || Refusal::invalid(field, format!("a product can have at most {MOST_UNITS} units"));
    (stock.available.saturating_add(others) <= MOST_UNITS).then_some(stock).ok_or_else(too_many)
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetProduct {
    pub seller_id: SellerId,
    pub product_id: ProductId,
}

impl Command for GetProduct {
    type Reply = Product;

    fn route(&self) -> Route {
        self.seller_id.route()
    }

    fn decide(self, shop: &Shop, _: &mut Context) -> Result<Decision<Product>, Refusal> {
        addressed(shop, &self.seller_id, &self.product_id).cloned().map(Decision::answer)
    }
}

fn addressed<'a>(
    shop: &'a Shop,
    seller_id: &SellerId,
    product_id: &ProductId,
) -> Result<&'a Product, Refusal> {
    let missing = || Refusal::not_found("product", format!("{product_id} at seller {seller_id}"));
    shop.inventory.get(seller_id, product_id).ok_or_else(missing)
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Adjustment {
    /// Negative to take units out.
    Add(i64),
    SetAvailable(u64),
}

impl Adjustment {
    pub fn either(add: Option<i64>, set_available: Option<u64>) -> Result<Self, Refusal> {
        match (add, set_available) {
            (Some(units), None) => Ok(Self::Add(units)),
            (None, Some(units)) => Ok(Self::SetAvailable(units)),
            _ => Err(Refusal::invalid("add", "give either add or set_available")),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AdjustStock {
    pub seller_id: SellerId,
    pub product_id: ProductId,
    pub adjustment: Adjustment,
}

impl Command for AdjustStock {
    type Reply = Product;

    fn route(&self) -> Route {
        self.seller_id.route()
    }

    fn addressee(&self, _: &Shop) -> &str {
        self.seller_id.as_str()
    }

    fn decide(self, shop: &Shop, _: &mut Context) -> Result<Decision<Product>, Refusal> {
        let Self { seller_id, product_id, adjustment } = self;
        let product = addressed(shop, &seller_id, &product_id)?;
        let before = product.stock.available;
        let (field, available) = match adjustment {
            Adjustment::SetAvailable(units) => ("set_available", units),
            Adjustment::Add(units) => match before.checked_add_signed(units) {
                Some(available) => ("add", available),
                None => {
                    let requested = units.unsigned_abs();
                    return Err(Refusal::OutOfStock { seller_id, product_id, requested, available: before });
                }
            },
        };
        let stock = within_limit(Stock { available, ..product.stock }, field)?;
        let change = available as i64 - before as i64;
        let adjusted = StockEvent::StockAdjusted { seller_id, product_id, change, stock };
        let events = if change == 0 { vec![] } else { vec![adjusted.into()] };
        Ok(Decision::record(events, Product { stock, ..product.clone() }))
    }
}

/// Whether this very request has changed some stock of the seller's under its key, which is not yet forgotten.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WasAdjusted {
    pub seller_id: SellerId,
    pub key: RequestKey,
}

impl Command for WasAdjusted {
    type Reply = bool;

    fn route(&self) -> Route {
        self.seller_id.route()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<bool>, Refusal> {
        let key = ScopedKey::new(self.key, self.seller_id.as_str());
        Ok(Decision::answer(shop.receipts.first_reply(key, context.now)?.is_some()))
    }
}
