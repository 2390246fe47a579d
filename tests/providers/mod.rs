//! The payment providers, against stand-ins on loopback and against their own libraries.

mod conformance;
mod mandates;
mod notices;
mod official;
mod quirks;
mod servers;
mod set_up;

use self::servers::*;
use crate::support::*;

const PRICE: u64 = 9_905;

/// A shop with vases on sale, and its provider.
struct Till {
    shop: Shop,
    provider: ProviderServer,
}

impl Till {
    async fn open(dialect: &'static dyn Dialect, storage: Storage, flags: &[&str]) -> Self {
        let provider = ProviderServer::start(dialect).await;
        let settings = dialect.settings(&provider.url);
        let variables: Vec<_> = settings.iter().map(|(name, value)| (*name, value.as_str())).collect();
        let shop = Shop::open_with(storage, flags, &variables).await;
        shop.add_product("vase", PRICE, 500).await;
        Self { shop, provider }
    }

    /// The audit passes, and no key has been logged.
    async fn close(self) {
        self.shop.storage.run(&["verify"]).await.succeeded();
        let logs = self.shop.server.process.stderr();
        let settings = self.provider.dialect.settings(&self.provider.url);
        let secrets = settings.iter().filter(|(name, _)| name.contains("KEY") || name.contains("SECRET"));
        for word in secrets.flat_map(|(_, text)| text.split_whitespace()).filter(|word| word.len() > 16) {
            assert!(!logs.contains(word), "{word} is in {logs}");
        }
    }

    fn name(&self) -> &'static str {
        self.provider.dialect.name()
    }

    async fn order(&self, buyer: &str) -> Value {
        self.shop.order(cart(buyer, &[("vase", 1)])).await.created()
    }

    fn start(&self, order: &Value, body: Value) -> Request {
        self.shop.post(&format!("{}/payments", order_path(order)), body.with("provider", self.name()))
    }

    /// Starts a payment, which the buyer's app takes to the provider.
    async fn present(&self, order: &Value, body: Value) -> Trade {
        let started =
            eventually(async || self.start(order, body.clone()).await, |reply| reply.status != 503).await;
        self.provider.dialect.open(&mut self.provider.books(), order, &started.created())
    }

    async fn checkout(&self, buyer: &str) -> (Value, Trade) {
        let order = self.order(buyer).await;
        let trade = self.present(&order, json!({})).await;
        (order, trade)
    }

    /// The provider takes the money, and says nothing yet.
    fn take(&self, trade: &Trade) -> Trade {
        let (mut books, paid) = (self.provider.books(), Trade { state: TradeState::Paid, ..trade.clone() });
        books.trades.retain(|known| known.transaction_id != trade.transaction_id);
        books.add(paid)
    }

    fn send(&self, notice: Message) -> Request {
        let request = self.shop.anonymous().act(&format!("/v1/callbacks/{}", self.name())).body(notice.body);
        notice.headers.iter().fold(request, |request, (name, value)| request.header(name, value))
    }

    async fn deliver(&self, notice: Message) {
        let reply = self.send(notice).await.ok();
        assert_eq!(reply == "success", self.name() == "alipay", "{reply}");
    }

    async fn pay(&self, trade: &Trade) {
        self.deliver(self.provider.dialect.payment_notice(&self.take(trade), Twist::None)).await;
    }

    async fn paid_order(&self, buyer: &str) -> Value {
        let (order, trade) = self.checkout(buyer).await;
        self.pay(&trade).await;
        order
    }

    async fn status(&self, order: &Value) -> String {
        self.shop.reload(order).await.text("status").into()
    }

    #[track_caller]
    fn books_show(&self, holds: impl Fn(&Books) -> bool) -> impl Future<Output = bool> {
        eventually_eq(async move || holds(&self.provider.books()), true)
    }

    /// The provider's refund of this number, counting from 0, once it is there.
    async fn payback(&self, number: usize) -> Payback {
        self.books_show(|books| books.refunds.len() > number).await;
        self.provider.books().refunds[number].clone()
    }

    /// Ends that refund at the provider, and returns the notice that says so.
    async fn end_refund(&self, number: usize, state: RefundState) -> Message {
        let ended = Payback { state, ..self.payback(number).await };
        self.provider.books().refunds[number].state = state;
        self.provider.dialect.refund_notice(&ended)
    }

    async fn first_refund(&self, order: &Value) -> Value {
        self.shop.list(&format!("{}/refunds", order_path(order))).await.remove(0)
    }

    /// The list is empty at first in any case, so it must have caught up.
    async fn has_no_exceptions(&self) {
        self.shop.storage.wait_for_read_models().await;
        assert_eq!(self.shop.list("/v1/exceptions").await, Vec::<Value>::new());
    }

    #[track_caller]
    fn exceptions_become(&self, expected: &[(&str, &str)]) -> impl Future<Output = Vec<Value>> {
        eventually(
            async || self.shop.list("/v1/exceptions").await,
            move |listed| {
                let mut found: Vec<_> =
                    listed.iter().map(|each| (each.text("kind"), each.text("status"))).collect();
                found.sort_unstable();
                found == expected
            },
        )
    }
}

/// Makes a test of each scenario, which is an async function of a [`Till`], in a shop served with the flags
/// after `with`.
macro_rules! at_a_till {
    ($dialect:expr, $backend:ident: $($scenario:ident $(with $flags:expr)?),+ $(,)?) => {$(
        #[tokio::test]
        async fn $scenario() {
            const FLAGS: &[&[&str]] = &[$(&$flags)?];
            let till = Till::open(&$dialect, Storage::$backend(), &FLAGS.concat()).await;
            super::$scenario(&till).await;
            till.close().await;
        }
    )+};
}
use at_a_till;
