//! Charging mandates. A renewal is at least a day away, so these tests call the drivers directly, as an effect would.

use tillroll_commands::orders::payments::{CloseCall, Closing};
use tillroll_commands::orders::subscriptions::{Charge, ChargeCall};
use tillroll_events::{Bits, Currency, Mandate, Money, Provider, Route};
use tillroll_infra::now;
use tillroll_infra::providers::{self, PaymentProvider, ProviderClient};

use super::*;

fn client(server: &ProviderServer) -> ProviderClient {
    ProviderClient::new(server.url.parse().unwrap(), WAIT_TIMEOUT).unwrap()
}

/// A charge for a new order.
fn renewal(provider: Provider, mandate_id: &str) -> ChargeCall {
    let bits = Bits::new(now(), Route(1), rand::random());
    ChargeCall {
        mandate: Mandate { provider, mandate_id: mandate_id.into() },
        subscription_id: bits.into(),
        order_id: bits.into(),
        attempt: 0,
        buyer_id: "ann".parse().unwrap(),
        amount: Money(1_500),
        currency: Currency::CNY,
    }
}

async fn charges_once_and_is_found_by_closing(
    driver: impl PaymentProvider,
    server: ProviderServer,
    name: Provider,
) {
    let taken = async |call: &ChargeCall| match driver.charge(call).await.unwrap() {
        Charge::Taken { transaction_id } => Some(transaction_id),
        Charge::Declined => None,
    };
    let found = async |call: &ChargeCall| {
        let (order_id, buyer_id, attempt) = (call.order_id, call.buyer_id.clone(), call.mandate.attempt());
        match driver.close(&CloseCall { order_id, buyer_id, expires_at: now(), attempt }).await.unwrap() {
            Closing::Paid(notice) => Some((notice.transaction_id, notice.amount)),
            Closing::Closed => None,
            Closing::Open => panic!("it is left open"),
        }
    };
    let (good, declined) = (renewal(name, "cus_ann/pm_card"), renewal(name, "cus_ann/pm_declined"));

    server.ledger().outages.extend([429, 500, 401]);
    for _ in 0..3 {
        assert!(driver.charge(&good).await.is_err());
    }
    let transaction_id = taken(&good).await.unwrap();
    assert_eq!(taken(&declined).await, None);
    server.ledger().idempotent_replies.clear();

    assert_eq!(taken(&good).await.as_ref(), Some(&transaction_id));
    assert_eq!((found(&good).await, found(&declined).await), (Some((transaction_id, Money(1_500))), None));
    assert_eq!(server.ledger().trades.iter().filter(|trade| trade.state == TradeState::Paid).count(), 1);
}

#[tokio::test]
async fn stripe_charges_once_even_when_it_has_forgotten_the_key() {
    let server = ProviderServer::start(&Stripe).await;
    let (secret_key, webhook_secrets) = (Stripe::KEY.parse().unwrap(), Stripe::SECRET.parse().unwrap());
    let driver =
        providers::Stripe { client: client(&server), secret_key, webhook_secrets, publishable_key: None };
    charges_once_and_is_found_by_closing(driver, server, Provider::Stripe).await;
}

#[tokio::test]
async fn a_cashier_is_asked_for_a_charge_under_one_id() {
    let server = ProviderServer::start(&Cashier::External).await;
    let (secret, currency) = (Cashier::SECRET.parse().unwrap(), Currency::CNY);
    let driver = providers::External { client: client(&server), secret, currency };
    charges_once_and_is_found_by_closing(driver, server, Provider::External).await;
}

#[tokio::test]
async fn a_first_payment_saves_the_card_and_only_a_mandate_that_can_be_charged_is_taken() {
    for (protocol, status) in [(&Stripe as &dyn Protocol, 200), (&Wechat, 422)] {
        let fixture = Fixture::open(protocol, Storage::embedded(), &[]).await;
        fixture.shop.add_goods("club", goods("subscription", 1_500)).await;
        let order = fixture.shop.order(cart("ann", &[("club", 1)])).await.created();
        fixture.pay(&fixture.open_trade(&order, json!({"payer_id": "cus_ann"})).await).await;
        assert_eq!(
            fixture.provider.ledger().calls[0].body.contains("setup_future_usage=off_session"),
            status == 200
        );

        let path = path_of(&fixture.shop.list("/v1/buyers/ann/subscriptions").await[0], "/mandate");
        let put = |id| fixture.shop.put(&path, mandate(id).with("provider", fixture.name()));
        put("pm_card").await.refused(422, "invalid_request");
        assert_eq!(put("cus_ann/pm_card").await.status, status);
    }
}
