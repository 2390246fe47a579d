//! A marketplace's own cashier, or someone who plays the sandbox's part.

use super::*;

const OUTGOING_SECRET: &str = "whsec_dGhlLXNlY3JldC10aGF0LWlzLWJlaW5nLXJlcGxhY2Vk";
const UNKNOWN_SECRET: &str = "whsec_dGhlLXNlY3JldC1vZi1zb21lLW90aGVyLW1lcmNoYW50";

pub enum Cashier {
    External,
    Sandbox,
}

impl Cashier {
    pub const SECRET: &str = "whsec_dGhlLXNlY3JldC1vZi10aGUtdGVzdHMtb3duLWNhc2hpZXIh";

    fn signed(body: Value, twist: Twist) -> Message {
        // Its secret is all that tells one merchant from another.
        let twist =
            if let Twist::OtherMerchant | Twist::OtherApp = twist { Twist::UnknownKey } else { twist };
        let (secret, body) =
            (twist.choose([Self::SECRET, OUTGOING_SECRET, UNKNOWN_SECRET]), body.to_string());
        Message { headers: Signature::new(secret, twist.signed_at(), &body).headers().into(), body }
    }
}

fn assert_signed(signatures: &str, id: &str, seconds: &str, body: &str) {
    let expected = Signature::of(Cashier::SECRET, id.into(), seconds.parse().unwrap(), body).headers();
    assert!(signatures.split(' ').any(|signature| signature == expected[2].1));
}

impl Dialect for Cashier {
    fn name(&self) -> &'static str {
        if let Self::External = self { "external" } else { "sandbox" }
    }

    fn settings(&self, url: &str) -> Vec<(&'static str, String)> {
        let secrets = format!("{OUTGOING_SECRET} {}", Self::SECRET);
        match self {
            Self::External => {
                vec![("TILLROLL_EXTERNAL_URL", url.into()), ("TILLROLL_EXTERNAL_SECRET", secrets)]
            }
            Self::Sandbox => vec![("TILLROLL_SANDBOX_SECRET", secrets)],
        }
    }

    fn answer(&self, books: &mut Books, call: &Call) -> (u16, Message) {
        let (id, asked) = (call.header("webhook-id"), call.json());
        assert_signed(call.header("webhook-signature"), id, call.header("webhook-timestamp"), &call.body);
        let paid = |trade: Trade| json!({"status": "paid", "transaction_id": trade.transaction_id, "amount": trade.amount});
        let answer = match asked.text("type") {
            "payment.close" => match books.close(asked.text("order_id")) {
                Some(trade) if trade.state == TradeState::Paid => paid(trade),
                _ => json!({"status": "closed"}),
            },
            "payment.refund" => {
                let known = books.refund(id).cloned();
                match known
                    .or_else(|| books.pay_back(id, asked.text("transaction_id"), asked.number("amount")))
                {
                    Some(refund) if refund.state == RefundState::Processing => json!({"status": "pending"}),
                    Some(refund) => json!({"status": "succeeded", "provider_refund_id": refund.id}),
                    None => json!({"status": "refused", "reason": "NOT_ENOUGH"}),
                }
            }
            "mandate.charge" if asked.text("mandate_id").ends_with("declined") => {
                json!({"status": "declined"})
            }
            "mandate.charge" => {
                let (transaction_id, amount) = (id.to_owned(), asked.number("amount"));
                let (number, state) = (asked.text("order_id").into(), TradeState::Paid);
                let known = books.trades.iter().find(|trade| trade.transaction_id == id).cloned();
                paid(known.unwrap_or_else(|| {
                    books.add(Trade { number, transaction_id, amount, state, ..Trade::default() })
                }))
            }
            other => panic!("{other} is no request"),
        };
        (200, answer.into())
    }

    fn open(&self, books: &mut Books, order: &Value, started: &Value) -> Trade {
        let (amount, currency) = (started.number("amount"), started.text("currency"));
        let expiry = started.text("expires_at").parse::<jiff::Timestamp>().unwrap().as_second().to_string();
        assert_signed(started.text("signature"), order.id(), &expiry, &format!("pay {amount} {currency}"));
        books.add(Trade {
            number: order.id().into(),
            transaction_id: books.next_transaction_id(),
            order_id: order.id().into(),
            buyer_id: order.text("buyer_id").into(),
            amount,
            currency: currency.into(),
            ..Trade::default()
        })
    }

    fn payment_notice(&self, trade: &Trade, twist: Twist) -> Message {
        let notice = json!({
            "type": "payment.succeeded", "order_id": trade.order_id, "buyer_id": trade.buyer_id,
            "transaction_id": trade.transaction_id, "amount": trade.amount, "currency": trade.currency,
        });
        Self::signed(notice, twist)
    }

    fn refund_notice(&self, refund: &Payback) -> Message {
        let notice = json!({
            "type": if refund.state == RefundState::Failed { "refund.failed" } else { "refund.succeeded" },
            "order_id": refund.trade.order_id, "refund_id": refund.number, "provider_refund_id": refund.id,
            "amount": refund.amount,
        });
        Self::signed(notice, Twist::None)
    }
}
