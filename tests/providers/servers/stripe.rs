//! Stripe.

use super::*;

const OLD_SECRET: &str = "whsec_thatIsBeingRolled";

pub struct Stripe;

impl Stripe {
    pub const KEY: &str = "sk_test_ofTheTestSuite";
    pub const SECRET: &str = "whsec_ofTheTestSuite";

    pub fn event(kind: &str, object: Value, variant: Variant) -> Message {
        let event = json!({
            "object": "event", "type": kind, "data": {"object": object}, "livemode": variant == Variant::OtherApp,
            "account": (variant == Variant::OtherMerchant).then_some("acct_other"),
        });
        let (body, seconds) = (format!("{event:#}"), variant.signed_at());
        let secret = variant.choose([Self::SECRET, OLD_SECRET, "whsec_unknown"]);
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

fn refund_object(refund: &ProviderRefund) -> Value {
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

/// Lists the newest first, one to a page, so that the driver must follow pages.
fn page(objects: impl DoubleEndedIterator<Item = Value>, request: &Form) -> (u16, Value) {
    let mut rest = objects.rev();
    if let Some(after) = request.get("starting_after") {
        rest.find(|object| object.id() == after);
    }
    (200, json!({"data": Vec::from_iter(rest.next()), "has_more": rest.next().is_some()}))
}

fn create_intent(ledger: &mut Ledger, request: &Form) -> (u16, Value) {
    let (id, method, amount) =
        (ledger.next_transaction_id(), request.get("payment_method"), request["amount"].parse().unwrap());
    if amount < 50 {
        return error(400, "invalid_request_error", "amount_too_small");
    }
    assert!(method.is_none() || [&request["confirm"], &request["off_session"]] == ["true"; 2]);
    let is_declined = method.is_some_and(|method| method.ends_with("declined"));
    let trade = ledger.add(Trade {
        number: id.clone(),
        transaction_id: id,
        order_id: request["metadata[order_id]"].clone(),
        buyer_id: request["metadata[buyer_id]"].clone(),
        payer_id: request.get("customer").cloned(),
        renewal: request.get("metadata[renewal]").cloned(),
        amount,
        currency: request["currency"].to_uppercase(),
        state: if method.is_some() && !is_declined { TradeState::Paid } else { TradeState::Open },
    });
    if is_declined { error(402, "card_error", "card_declined") } else { (200, Stripe::intent(&trade)) }
}

fn route(ledger: &mut Ledger, call: &Call, request: &Form) -> (u16, Value) {
    match (call.method.as_str(), &call.uri.path().split('/').skip(2).collect::<Vec<_>>()[..]) {
        ("POST", ["payment_intents"]) => create_intent(ledger, request),
        ("GET", ["payment_intents"]) => page(
            ledger
                .trades
                .iter()
                .filter(|trade| trade.payer_id.as_ref() == request.get("customer"))
                .map(Stripe::intent),
            request,
        ),
        ("GET", ["payment_intents", id]) => (200, Stripe::intent(ledger.trade(id).unwrap())),
        ("POST", ["payment_intents", id, "cancel"]) => match ledger.close(id).unwrap() {
            trade if trade.state == TradeState::Closed => (200, Stripe::intent(&trade)),
            _ => error(400, "invalid_request_error", "payment_intent_unexpected_state"),
        },
        ("GET", ["refunds"]) => {
            let own = ledger
                .refunds
                .iter()
                .filter(|refund| refund.trade.transaction_id == request["payment_intent"]);
            page(own.map(refund_object), request)
        }
        ("POST", ["refunds"]) => {
            let refund = ledger.add_refund(
                &request["metadata[refund_id]"],
                &request["payment_intent"],
                request["amount"].parse().unwrap(),
            );
            refund.map_or(error(400, "invalid_request_error", "NOT_ENOUGH"), |refund| {
                (200, refund_object(&refund))
            })
        }
        _ => panic!("no such route: {call:?}"),
    }
}

impl Protocol for Stripe {
    fn name(&self) -> &'static str {
        "stripe"
    }

    fn settings(&self, url: &str) -> Vec<(&'static str, String)> {
        vec![
            ("TILLROLL_STRIPE_URL", url.into()),
            ("TILLROLL_STRIPE_SECRET_KEY", Self::KEY.into()),
            ("TILLROLL_STRIPE_WEBHOOK_SECRET", format!("{OLD_SECRET} {}", Self::SECRET)),
        ]
    }

    fn answer(&self, ledger: &mut Ledger, call: &Call) -> (u16, Message) {
        assert_eq!(call.header("authorization"), format!("Bearer {}", Self::KEY));
        let (request, key) = (call.form(), call.header("idempotency-key"));
        let (status, answer) = match ledger.idempotent_replies.get(key) {
            Some((first, status, answer)) if *first == request => (*status, answer.clone()),
            Some(_) => error(400, "idempotency_error", "idempotency_error"),
            None => route(ledger, call, &request),
        };
        if !key.is_empty() {
            ledger.idempotent_replies.entry(key.into()).or_insert((request, status, answer.clone()));
        }
        (status, answer.into())
    }

    fn open(&self, ledger: &mut Ledger, _: &Value, started: &Value) -> Trade {
        ledger.trade(started["sdk"].text("client_secret").strip_suffix("_secret_x").unwrap()).unwrap().clone()
    }

    fn payment_notice(&self, trade: &Trade, variant: Variant) -> Message {
        Self::event("payment_intent.succeeded", Self::intent(trade), variant)
    }

    fn refund_notice(&self, refund: &ProviderRefund) -> Message {
        let kind = if refund.state == RefundState::Failed { "refund.failed" } else { "refund.updated" };
        Self::event(kind, refund_object(refund), Variant::None)
    }
}
