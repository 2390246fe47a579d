//! Checks that units are conserved, and that no flash item exceeds its quantity or its limit per buyer.

use std::collections::BTreeMap;

use tillroll_events::{
    BuyerId, FlashCounts, FlashEvent, FlashItem, FlashItemId, ItemChange, Movement, ProductId, RunState,
    SellerId, Stock, StockEvent,
};

use super::{AuditReport, Faults, require};

#[derive(Default)]
pub(super) struct StockChecker {
    products: BTreeMap<(SellerId, ProductId), Stock>,
    items: BTreeMap<FlashItemId, TrackedItem>,
    put_in: i128,
}

#[derive(Default)]
struct TrackedItem {
    quantity: u64,
    limit_per_buyer: u64,
    counts: FlashCounts,
    is_closed: bool,
    /// The units that each buyer holds or has bought. It is cleared when the item closes.
    taken: BTreeMap<BuyerId, i128>,
}

/// Where units can be. The first four are the fields of [`Stock`].
#[derive(Clone, Copy)]
enum Bucket {
    Available,
    Reserved,
    InFlashSales,
    Sold,
    Outside,
}

impl StockChecker {
    pub fn record(&mut self, event: &StockEvent, faults: &mut Faults) {
        match event {
            StockEvent::ProductAdded(product) => {
                let (seller_id, product_id) = (&product.seller_id, &product.product_id);
                let known = self.products.insert((seller_id.clone(), product_id.clone()), Stock::default());
                require!(faults, known.is_none(), "{seller_id}/{product_id} is added twice");
                self.put_in_stock(
                    seller_id,
                    product_id,
                    product.stock.available.into(),
                    product.stock,
                    faults,
                );
            }
            StockEvent::ProductChanged(product) => {
                self.put_in_stock(&product.seller_id, &product.product_id, 0, product.stock, faults);
            }
            StockEvent::StockAdjusted { seller_id, product_id, change, stock } => {
                self.put_in_stock(seller_id, product_id, (*change).into(), *stock, faults);
            }
            StockEvent::Reserved { movement, .. } => {
                let from = if movement.flash.is_some() { Bucket::InFlashSales } else { Bucket::Available };
                self.count_flash(movement, [-1, 1, 0], faults);
                self.move_lines(movement, (from, Bucket::Reserved), faults);
            }
            StockEvent::Confirmed(movement) => {
                self.count_flash(movement, [0, -1, 1], faults);
                self.move_lines(movement, (Bucket::Reserved, Bucket::Sold), faults);
            }
            StockEvent::Released(movement) => {
                let item = movement.flash.as_ref().and_then(|flash| self.items.get(&flash.item_id));
                let is_on_sale = item.is_some_and(|item| !item.is_closed);
                let to = if is_on_sale { Bucket::InFlashSales } else { Bucket::Available };
                self.count_flash(movement, [is_on_sale.into(), -1, 0], faults);
                self.move_lines(movement, (Bucket::Reserved, to), faults);
            }
            StockEvent::Returned(movement) => {
                self.count_flash(movement, [0, 0, 0], faults);
                self.move_lines(movement, (Bucket::Sold, Bucket::Available), faults);
            }
            StockEvent::Tombstoned { .. } => {}
        }
    }

    pub fn record_flash(&mut self, event: &FlashEvent, faults: &mut Faults) {
        if let &FlashEvent::UnitsRefunded { item_id, quantity, counts, .. } = event {
            return match self.items.get_mut(&item_id) {
                Some(item) => item.count(item_id, [0, 0, 0], quantity, counts, faults),
                None => faults.note(format!("{item_id} refunds units, but was never added")),
            };
        }
        let FlashEvent::Item { change, item: stated, stock } = event else { return };
        let FlashItem { id, seller_id, product_id, .. } = &**stated;
        let is_new = !self.items.contains_key(id);
        require!(faults, is_new == (*change == ItemChange::Added), "{id} is not added once, before all else");
        let item = self.items.entry(*id).or_default();
        let set_aside = match change {
            ItemChange::Added | ItemChange::Raised | ItemChange::Edited => {
                i128::from(stated.quantity) - i128::from(item.quantity)
            }
            ItemChange::Closed => -i128::from(item.counts.left),
            ItemChange::Named | ItemChange::Listed | ItemChange::Paused | ItemChange::Resumed => 0,
        };
        let stays_closed = stated.state == RunState::Ended && !stated.listed && set_aside == 0;
        require!(faults, !item.is_closed || stays_closed, "{id} reopens");
        item.count(*id, [set_aside, 0, 0], 0, stated.counts, faults);
        (item.quantity, item.limit_per_buyer) = (stated.quantity, stated.limit_per_buyer);
        if *change == ItemChange::Closed {
            (item.is_closed, item.taken) = (true, BTreeMap::new());
        }
        self.shift(
            (seller_id, product_id),
            set_aside,
            (Bucket::Available, Bucket::InFlashSales),
            *stock,
            faults,
        );
    }

    pub fn close(&self, report: &mut AuditReport) {
        report.products = self.products.len();
        report.units_put_in = self.put_in;
        report.units_reserved = self.products.values().map(|stock| i128::from(stock.reserved)).sum();
        report.units_sold = self.products.values().map(|stock| i128::from(stock.sold)).sum();
    }

    fn put_in_stock(
        &mut self,
        seller_id: &SellerId,
        id: &ProductId,
        units: i128,
        stated: Stock,
        faults: &mut Faults,
    ) {
        self.put_in += units;
        self.shift((seller_id, id), units, (Bucket::Outside, Bucket::Available), stated, faults);
    }

    /// `per_unit` is what each unit moved adds to the item's `left`, `held` and `sold`.
    fn count_flash(&mut self, movement: &Movement, per_unit: [i128; 3], faults: &mut Faults) {
        let Some(flash) = &movement.flash else { return };
        let (id, buyer_id) = (flash.item_id, &flash.buyer_id);
        let Some(item) = self.items.get_mut(&id) else {
            return faults.note(format!("{id} moves units, but was never added"));
        };
        let units: i128 = movement.lines.iter().map(|line| i128::from(line.quantity)).sum();
        let change @ [_, held, sold] = per_unit.map(|sign| sign * units);
        item.count(id, change, 0, flash.counts, faults);
        if item.is_closed {
            return;
        }
        let (taken, limit) = (item.taken.entry(buyer_id.clone()).or_default(), item.limit_per_buyer);
        *taken += held + sold;
        require!(
            faults,
            held <= 0 || *taken <= limit.into(),
            "{buyer_id} has {taken} of {id}, limit {limit}"
        );
    }

    fn move_lines(&mut self, movement: &Movement, direction: (Bucket, Bucket), faults: &mut Faults) {
        for line in &movement.lines {
            self.shift(
                (&movement.seller_id, &line.product_id),
                line.quantity.into(),
                direction,
                line.stock,
                faults,
            );
        }
    }

    /// Moves units and compares the result with the stated stock. It then continues from the stated stock, so that one
    /// wrong event gives only one fault.
    fn shift(
        &mut self,
        (seller_id, product_id): (&SellerId, &ProductId),
        units: i128,
        (from, to): (Bucket, Bucket),
        stated: Stock,
        faults: &mut Faults,
    ) {
        let Some(before) = self.products.insert((seller_id.clone(), product_id.clone()), stated) else {
            return faults.note(format!("{seller_id}/{product_id} has stock, but was never added"));
        };
        let buckets = |of: Stock| [of.available, of.reserved, of.in_flash_sales, of.sold, 0].map(i128::from);
        let mut counted = buckets(before);
        counted[from as usize] -= units;
        counted[to as usize] += units;
        let counted = &counted[..Bucket::Outside as usize];
        require!(
            faults,
            buckets(stated).starts_with(counted),
            "{seller_id}/{product_id} states {stated:?}, but its units come to {counted:?}"
        );
    }
}

impl TrackedItem {
    fn count(
        &mut self,
        id: FlashItemId,
        change: [i128; 3],
        refunded: u64,
        stated: FlashCounts,
        faults: &mut Faults,
    ) {
        let refunded = self.counts.refunded.saturating_add(refunded);
        let is_right = stated.refunded == refunded && refunded <= stated.sold;
        require!(faults, is_right, "{id} states {stated:?}, but {refunded} of its units are refunded");
        let fields = |of: FlashCounts| [of.left, of.held, of.sold].map(i128::from);
        let before = fields(std::mem::replace(&mut self.counts, stated));
        let counted = [0, 1, 2].map(|field| before[field] + change[field]);
        require!(
            faults,
            counted == fields(stated),
            "{id} states {stated:?}, but its units come to {counted:?}"
        );
    }
}
