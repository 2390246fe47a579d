//! Stripe.

use super::*;

const OUTGOING_SECRET: &str = "whsec_thatIsBeingRolled";

pub struct Stripe;

impl Stripe {
    pub const KEY: &str = "sk_test_ofTheTestSuite";
    pub const SECRET: &str = "whsec_ofTheTestSuite";

    pub fn event(kind: &str, object: Value, twist: Twist) -> Message {
        let event = json!({
            "object": "event", "type": kind, "data": {"object": object}, "livemode": twist == Twist::OtherApp,
            "account": (twist == Twist::OtherMerchant).then_some("acct_other"),
        });
        let (body, seconds) = (format!("{event:#}"), twist.signed_at());
        let secret = twist.choose([Self::SECRET, OUTGOING_SECRET, "whsec_unknown"]);
        let mac = hmac_sha256(secret.as_bytes(), &format!("{seconds}.{body}"));
        let mac: String = mac.iter().map(|byte| format!("{byte:02x}")).collect();
        Message { headers: vec![("stripe-signature", format!("t={seconds},v1=00,v1={mac},v0=00"))], body }
    }

    pub fn intent(trade: &Trade) -> Value {
        let (status, received) = match trade.state {
            TradeState::Open => ("requires_payment_method", 0),
            TradeState::Paid => ("succeeded", trade.amount),
            TradeState::Closed => ("canceled", 0),
        };
        json!({
            "id": trade.transaction_id, "status": status, "amount": trade.amount, "amount_received": received,
            "currency": trade.currency.to_lowercase(), "customer": trade.payer_id,
            "client_secret": format!("{}_secret_x", trade.transaction_id),
            "metadata": {"order_id": trade.order_id, "buyer_id": trade.buyer_id, "renewal": trade.renewal},
        })
    }
}

fn refund_object(refund: &Payback) -> Value {
    let (status, failure_reason) = match refund.state {
        RefundState::Succeeded => ("succeeded", None),
        RefundState::Processing => ("pending", None),
        _ => ("failed", Some("expired_or_canceled_card")),
    };
    json!({
        "id": refund.id, "status": status, "failure_reason": failure_reason, "amount": refund.amount,
        "currency": refund.trade.currency.to_lowercase(), "payment_intent": refund.trade.transaction_id,
        "metadata": {"order_id": refund.trade.order_id, "refund_id": refund.number},
    })
}

fn error(status: u16, kind: &str, code: &str) -> (u16, Value) {
    (status, json!({"error": {"type": kind, "code": code, "message": "No."}}))
}

/// Newest first, and one to a page, so that paging is needed.
fn page(objects: impl DoubleEndedIterator<Item = Value>, asked: &Form) -> (u16, Value) {
    let mut rest = objects.rev();
    if let Some(after) = asked.get("starting_after") {
        rest.find(|object| object.id() == after);
    }
    (200, json!({"data": Vec::from_iter(rest.next()), "has_more": rest.next().is_some()}))
}

fn create_intent(books: &mut Books, asked: &Form) -> (u16, Value) {
    let (id, method, amount) =
        (books.next_transaction_id(), asked.get("payment_method"), asked["amount"].parse().unwrap());
    if amount < 50 {
        return error(400, "invalid_request_error", "amount_too_small");
    }
    assert!(method.is_none() || [&asked["confirm"], &asked["off_session"]] == ["true"; 2]);
    let is_declined = method.is_some_and(|method| method.ends_with("declined"));
    let trade = books.add(Trade {
        number: id.clone(),
        transaction_id: id,
        order_id: asked["metadata[order_id]"].clone(),
        buyer_id: asked["metadata[buyer_id]"].clone(),
        payer_id: asked.get("customer").cloned(),
        renewal: asked.get("metadata[renewal]").cloned(),
        amount,
        currency: asked["currency"].to_uppercase(),
        state: if method.is_some() && !is_declined { TradeState::Paid } else { TradeState::Open },
    });
    if is_declined { error(402, "card_error", "card_declined") } else { (200, Stripe::intent(&trade)) }
}

fn route(books: &mut Books, call: &Call, asked: &Form) -> (u16, Value) {
    match (call.method.as_str(), &call.uri.path().split('/').skip(2).collect::<Vec<_>>()[..]) {
        ("POST", ["payment_intents"]) => create_intent(books, asked),
        ("GET", ["payment_intents"]) => page(
            books
                .trades
                .iter()
                .filter(|trade| trade.payer_id.as_ref() == asked.get("customer"))
                .map(Stripe::intent),
            asked,
        ),
        ("GET", ["payment_intents", id]) => (200, Stripe::intent(books.trade(id).unwrap())),
        ("POST", ["payment_intents", id, "cancel"]) => match books.close(id).unwrap() {
            trade if trade.state == TradeState::Closed => (200, Stripe::intent(&trade)),
            _ => error(400, "invalid_request_error", "payment_intent_unexpected_state"),
        },
        ("GET", ["refunds"]) => {
            let own =
                books.refunds.iter().filter(|refund| refund.trade.transaction_id == asked["payment_intent"]);
            page(own.map(refund_object), asked)
        }
        ("POST", ["refunds"]) => {
            let refund = books.pay_back(
                &asked["metadata[refund_id]"],
                &asked["payment_intent"],
                asked["amount"].parse().unwrap(),
            );
            refund.map_or(error(400, "invalid_request_error", "NOT_ENOUGH"), |refund| {
                (200, refund_object(&refund))
            })
        }
        _ => panic!("no such route: {call:?}"),
    }
}

impl Dialect for Stripe {
    fn name(&self) -> &'static str {
        "stripe"
    }

    fn settings(&self, url: &str) -> Vec<(&'static str, String)> {
        vec![
            ("TILLROLL_STRIPE_URL", url.into()),
            ("TILLROLL_STRIPE_SECRET_KEY", Self::KEY.into()),
            ("TILLROLL_STRIPE_WEBHOOK_SECRET", format!("{OUTGOING_SECRET} {}", Self::SECRET)),
        ]
    }

    fn answer(&self, books: &mut Books, call: &Call) -> (u16, Message) {
        assert_eq!(call.header("authorization"), format!("Bearer {}", Self::KEY));
        let (asked, key) = (call.form(), call.header("idempotency-key"));
        let (status, answer) = match books.replays.get(key) {
            Some((first, status, answer)) if *first == asked => (*status, answer.clone()),
            Some(_) => error(400, "idempotency_error", "idempotency_error"),
            None => route(books, call, &asked),
        };
        if !key.is_empty() {
            books.replays.entry(key.into()).or_insert((asked, status, answer.clone()));
        }
        (status, answer.into())
    }

    fn open(&self, books: &mut Books, _: &Value, started: &Value) -> Trade {
        books.trade(started["sdk"].text("client_secret").strip_suffix("_secret_x").unwrap()).unwrap().clone()
    }

    fn payment_notice(&self, trade: &Trade, twist: Twist) -> Message {
        Self::event("payment_intent.succeeded", Self::intent(trade), twist)
    }

    fn refund_notice(&self, refund: &Payback) -> Message {
        let kind = if refund.state == RefundState::Failed { "refund.failed" } else { "refund.updated" };
        Self::event(kind, refund_object(refund), Twist::None)
    }
}
