//! The mixed workload: buyers who compete for scarce goods, and staff who restock, refund, credit and read.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use super::clients::Clients;
use super::history::CommandKey;
use crate::support::*;

pub const BUYERS: usize = 12;
/// Enough wallets for every partition to have some.
pub const WALLETS: usize = 12;
const SELLERS: usize = 6;
const PLENTY: u64 = 1_000_000;
const MAX_PAUSE_MS: u64 = 250;

/// A flash item, a product and a coupon that soon run out. Sellers are random, so that orders span partitions.
struct ScarceGoods {
    item: FlashItem,
    product: String,
    coupon_code: String,
    /// The codes of the refusals that buyers have got for these goods.
    refusals: RefCell<Vec<String>>,
}

impl ScarceGoods {
    const FLASH_UNITS: u64 = 12;
    const UNITS: u64 = 12;
    const COUPONS: u64 = 4;

    fn is_sold_out(&self) -> bool {
        let refusals = self.refusals.borrow();
        ["sold_out", "out_of_stock"].iter().all(|code| refusals.iter().filter(|met| met == code).count() >= 3)
    }
}

pub struct Workload<'a> {
    clients: &'a Clients,
    sale_path: String,
    scarce: RefCell<Option<Rc<ScarceGoods>>>,
    /// How much there is of each `seller/product`, and of each coupon by its id.
    supplies: RefCell<Vec<(String, u64)>>,
    /// Orders that have not been refunded, oldest first.
    paid: RefCell<VecDeque<Value>>,
    /// An order's path is appended each time that the order changes.
    changed: RefCell<Vec<String>>,
    serial: Cell<u64>,
}

impl<'a> Workload<'a> {
    pub async fn set_up(clients: &'a Clients) -> Self {
        let sale = sale().with("ends_at", seconds_from_now(24 * HOUR));
        let sale =
            clients.retry_until_final(|node| node.post("/v1/flash-sales", sale.clone())).await.created();
        let (scarce, supplies, paid, changed, serial) = Default::default();
        let sale_path = format!("/v1/flash-sales/{}", sale.id());
        let workload = Self { clients, sale_path, scarce, supplies, paid, changed, serial };
        for seller in 0..SELLERS {
            workload.add_product(&format!("seller-{seller}/mug"), PLENTY).await;
        }
        workload.restock().await;
        workload
    }

    pub fn supplies(&self) -> Vec<(String, u64)> {
        self.supplies.borrow().clone()
    }

    pub fn products(&self) -> Vec<String> {
        self.supplies().into_iter().map(|(goods, _)| goods).filter(|goods| goods.contains('/')).collect()
    }

    /// Runs the workload until `fault_run` has finished and every command in flight has been answered.
    pub async fn run_during<T>(&self, fault_run: impl Future<Output = T>) -> T {
        let is_over = &Cell::new(false);
        let fault_run = async {
            let outcome = fault_run.await;
            is_over.set(true);
            outcome
        };
        // Each kind of request has its own workers, so that a stalled kind blocks no other.
        let load = async {
            tokio::join!(
                repeat(BUYERS, is_over, async || self.buy().await),
                repeat(1, is_over, async || self.restock().await),
                repeat(2, is_over, async || self.refund().await),
                repeat(2, is_over, async || self.clients.credit(rand::random_range(0..WALLETS)).await),
                repeat(6, is_over, async || self.read().await),
            )
        };
        tokio::join!(Box::pin(fault_run), Box::pin(load)).0
    }

    fn next_serial(&self) -> u64 {
        self.serial.replace(self.serial.get() + 1)
    }

    fn scarce(&self) -> Rc<ScarceGoods> {
        self.scarce.borrow().clone().unwrap()
    }

    async fn add_product(&self, product: &str, stock: u64) {
        let body = json!({"name": product, "price": 2 * FLASH_PRICE, "initial_stock": stock});
        self.clients
            .retry_until_final(|node| node.put(&product_path(product), body.clone()))
            .await
            .acknowledged();
        self.supplies.borrow_mut().push((product.into(), stock));
    }

    async fn restock(&self) {
        if self.scarce.borrow().as_ref().is_some_and(|scarce| !scarce.is_sold_out()) {
            return;
        }
        let (clients, serial) = (self.clients, self.next_serial());
        let create = async |path: &str, body: Value| {
            clients.retry_until_final(|node| node.post(path, body.clone())).await.created().id().to_owned()
        };
        let [phone, product] = ["phone", "lamp"].map(|name| format!("{}/{name}-{serial}", any_seller()));
        tokio::join!(
            self.add_product(&phone, ScarceGoods::FLASH_UNITS),
            self.add_product(&product, ScarceGoods::UNITS)
        );

        let coupon_code = format!("SHELF{serial}");
        let limited = coupon(500).with("code", &*coupon_code).with("total", ScarceGoods::COUPONS);
        let coupon_id = create("/v1/coupons", limited).await;
        self.supplies.borrow_mut().push((coupon_id, ScarceGoods::COUPONS));

        // The limit per buyer leaves room for a duplicated purchase, so that the limit cannot hide one.
        let items = format!("{}/items", self.sale_path);
        let path = format!(
            "/v1/flash-items/{}",
            create(&items, sale_item(&phone, ScarceGoods::FLASH_UNITS, 5)).await
        );
        let read = async || clients.retry_until_final(|node| node.get(&path)).await.ok();
        let code = eventually(read, |item| item["code"].is_string()).await.text("code").to_owned();
        let item = FlashItem { path, sale_path: self.sale_path.clone(), code };
        self.scarce.replace(Some(Rc::new(ScarceGoods {
            item,
            product,
            coupon_code,
            refusals: RefCell::default(),
        })));
    }

    async fn buy(&self) {
        let (scarce, buyer) = (self.scarce(), format!("buyer-{}", self.next_serial()));
        let (role, path, body) = if rand::random() {
            let purchase = json!({"buyer_id": buyer, "code": scarce.item.code, "quantity": 1});
            ("flash", format!("{}/purchases", scarce.item.path), purchase)
        } else {
            let mug = format!("{}/mug", any_seller());
            let lines = [(&*mug, 2), (&*scarce.product, 1)];
            let codes = Vec::from_iter(rand::random_ratio(1, 3).then_some(&*scarce.coupon_code));
            let lines = if rand::random_ratio(2, 3) { &lines[..] } else { &lines[..1] };
            ("api", "/v1/orders".to_owned(), cart(&buyer, lines).with("coupon_codes", codes))
        };
        let (body, command_key) = (body.with("reference", &*buyer), CommandKey::Order { reference: buyer });
        let reply = self.clients.command(command_key, role, |node| node.post(&path, body.clone())).await;
        if reply.status >= 300 {
            return scarce.refusals.borrow_mut().push(reply.body.text("code").into());
        }

        let order = &reply.body;
        self.clients.history.borrow_mut().orders.push(order.id().into());
        self.observe(order, order);
        match rand::random_range(0..20) {
            // The order is left to expire.
            0 => {}
            1..3 => ((), ()) = tokio::join!(self.pay(order), self.cancel(order)),
            3..8 => self.cancel(order).await,
            _ => self.pay(order).await,
        }
    }

    async fn pay(&self, order: &Value) {
        let command_key = CommandKey::Payment { order_id: order.id().into() };
        if self.clients.command(command_key, "api", |node| node.notify(&payment_of(order))).await.status < 300
        {
            self.observe(order, &json!({"paid": order["amount_due"]}));
            self.paid.borrow_mut().push_back(order.clone());
        }
    }

    async fn cancel(&self, order: &Value) {
        let command_key = CommandKey::Cancellation { order_id: order.id().into() };
        let reply = self.clients.command(command_key, "api", |node| node.cancel(order)).await;
        if reply.status < 300 {
            self.observe(order, &reply.body);
        }
    }

    /// Refunds one unit, which leaves a cart enough units for a duplicated refund to show. Most refunds go to the
    /// oldest orders, which are in the archive.
    async fn refund(&self) {
        let take = if rand::random_ratio(3, 4) { VecDeque::pop_front } else { VecDeque::pop_back };
        let Some(order) = take(&mut self.paid.borrow_mut()) else { return };
        // Flash units are not restocked. They would not go back on sale, so they would hide an oversold unit in the
        // count.
        let body = units(0, 1).with("restock", order["flash_item_id"].is_null());
        let (path, command_key) =
            (format!("{}/refunds", order_path(&order)), CommandKey::Refund { order_id: order.id().into() });
        let reply = self.clients.command(command_key, "api", |node| node.post(&path, body.clone())).await;
        if reply.status < 300 {
            self.observe(&order, &json!({"refunded": reply.body["amount"]}));
        }
    }

    fn observe(&self, order: &Value, fields: &Value) {
        self.clients.history.borrow_mut().observe(&order_path(order), fields);
        self.changed.borrow_mut().push(order_path(order));
    }

    async fn read(&self) {
        let among_last = |count: usize| {
            let changed = self.changed.borrow();
            changed.iter().rev().nth(rand::random_range(0..count.min(changed.len()).max(1))).cloned()
        };
        let (role, path) = match rand::random_range(0..5) {
            0 => ("flash", Some(self.scarce().item.path.clone())),
            1 => ("api", Some(wallet(rand::random_range(0..WALLETS)))),
            2 => ("api", among_last(10)),
            3 => ("api", among_last(1_000)),
            _ => ("api", among_last(usize::MAX)),
        };
        if let Some(path) = path {
            self.clients.read(&self.clients.any_node(role), &path).await;
        }
    }
}

impl Clients {
    /// Each credit has a unique amount, which identifies it in the log.
    pub async fn credit(&self, number: usize) {
        let amount = 1 + self.history.borrow().outcomes.len() as u64;
        let credit =
            |node: &Client| node.post(&format!("{}/credits", wallet(number)), json!({"amount": amount}));
        let reply = self.command(CommandKey::Credit { amount }, "api", credit).await;
        if reply.status < 300 {
            self.history.borrow_mut().observe(&wallet(number), &reply.body);
        }
    }
}

pub fn wallet(number: usize) -> String {
    wallet_path(&format!("saver-{number}"))
}

fn any_seller() -> String {
    format!("seller-{}", rand::random_range(0..SELLERS))
}

/// The pauses keep the log short enough to be verified after every fault.
async fn repeat(workers: usize, is_over: &Cell<bool>, action: impl AsyncFn()) {
    let worker = async |_| {
        while !is_over.get() {
            action().await;
            tokio::time::sleep(Duration::from_millis(rand::random_range(0..MAX_PAUSE_MS))).await;
        }
    };
    join_all((0..workers).map(worker)).await;
}
