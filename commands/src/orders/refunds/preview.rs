//! What a refund would do.

use schemars::JsonSchema;
use serde::Serialize;
use tillroll_events::{Money, OfferId, Order, ProductId, RefundedLine, RefundedPart, SellerId};

use super::Refund;
use crate::orders::GetOrder;
use crate::{Refusal, Saga, World};

#[derive(Debug, Serialize, JsonSchema)]
pub struct RefundPreview {
    /// Cash and coins together.
    amount: Money,
    cash: Money,
    coins: Money,
    lines: Vec<RefundedLine>,
    sellers: Vec<RefundedPart>,
    /// Gifts that the buyer would keep, though the units that are left no longer meet their tier.
    unearned_gifts: Vec<UnearnedGift>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct UnearnedGift {
    line: usize,
    seller_id: SellerId,
    product_id: ProductId,
    discount_id: OfferId,
    discount_name: String,
    rule: Option<String>,
}

/// Decides the refund as a dry run, so it is refused exactly as the refund would be.
pub async fn preview(saga: &mut Saga<'_, impl World>, refund: Refund) -> Result<RefundPreview, Refusal> {
    saga.make_dry_run();
    let order = saga.query(GetOrder { order_id: refund.order_id }).await?;
    let tillroll_events::Refund { amount, cash, coins, lines, sellers, .. } = saga.send(refund).await?;
    let mut unearned_gifts = unearned_gifts(&order, &lines);
    unearned_gifts.retain(|gift| !saga.scope().is_other_seller(&gift.seller_id));
    Ok(RefundPreview { amount, cash, coins, lines, sellers, unearned_gifts })
}

fn unearned_gifts(order: &Order, refunding: &[RefundedLine]) -> Vec<UnearnedGift> {
    let price = &order.terms.price;
    let mut units_kept = Vec::from_iter(order.remainder().lines.iter().map(|left| left.units));
    for going in refunding {
        units_kept[going.line] = units_kept[going.line].saturating_sub(going.quantity);
    }
    let kept = |line: usize| units_kept[line];
    let lines = price.lines.iter().enumerate().filter(|(line, _)| kept(*line) > 0);
    let unearned = lines.filter_map(|(line, gift)| {
        let tier = gift.earned_by.as_ref().filter(|tier| !tier.is_met(price, kept))?;
        let offer = price.applied.iter().find(|offer| offer.id == tier.offer_id)?;
        Some(UnearnedGift {
            line,
            seller_id: gift.seller_id.clone(),
            product_id: gift.product_id.clone(),
            discount_id: offer.id,
            discount_name: offer.name.clone(),
            rule: offer.rule.clone(),
        })
    });
    unearned.collect()
}
