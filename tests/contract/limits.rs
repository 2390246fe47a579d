//! Each limit that the manual puts on a request, in a server that has little memory.

use std::process::Command;

use tokio::io::AsyncWriteExt;

use super::connections::{connect, head_of_post, read_until_closed};
use crate::support::*;

const MEMORY_KIB: usize = 512 << 10;
const MIB: usize = 1 << 20;

/// Starts a server under a memory cap. The caller must keep the storage, which is deleted when dropped.
async fn capped_shop() -> (Server, Client, Storage) {
    let storage = Storage::embedded();
    let serve = storage.command(&["serve"]);
    let mut capped = Command::new("sh");
    capped.args(["-c", &format!("ulimit -d {MEMORY_KIB} && exec \"$@\""), "sh"]);
    capped.arg(serve.get_program()).args(serve.get_args()).env_clear();
    // Each thread has a stack and a heap of its own, so the cap would otherwise depend on the machine.
    let mut server = Server::launch(capped.env("TOKIO_WORKER_THREADS", "2"));
    server.wait_for("/readyz").await;
    let admin = Client::new(&server, ADMIN_KEY);
    (server, admin, storage)
}

#[tokio::test]
async fn a_request_at_a_limit_is_served_and_one_beyond_it_is_refused() {
    let (_server, shop, _storage) = capped_shop().await;
    shop.add_product("mug", 1_000, 10_000_000).await;
    let gifts = |count: usize| Vec::from_iter((0..count).map(|number| format!("g{number}")));
    for gift in gifts(20) {
        shop.add_product(&gift, 1, 1).await;
    }
    let batches = path_of(&shop.add_coupon(coupon(1)).await, "/code-batches");
    let mugs = |count| vec!["mug"; count];
    let try_discount = |discount: Value| shop.create_discount(discount.with("dry_run", true));
    let quote = |cart| shop.post("/v1/quotes", cart);
    let tiers = |count| (0..count).map(|tier| format!("{}-1", 100 + tier)).collect::<Vec<_>>().join(",");
    let classify = |change| shop.patch(&product_path("g0"), change);
    let try_match = |matching: Value| try_discount(discount("100-1").with("match", matching));
    let unknown_applications = |count| json!({"ids": vec![format!("app_{}", "0".repeat(26)); count]});

    // What is named in the refusal, the limit, a figure far beyond it, and the request.
    type Limit<'a> = (&'a str, usize, usize, &'a dyn Fn(usize) -> Request);
    let limits: [Limit; _] = [
        ("lines", 200, 15_000, &|count| shop.order(cart("ann", &vec![("mug", 1); count]))),
        ("quantity", 1_000_000, 1 << 62, &|count| shop.order(cart("bob", &[("mug", count as i64)]))),
        ("price", 10_usize.pow(13), usize::MAX, &|price| {
            shop.put(&product_path("yacht"), json!({"name": "Yacht", "price": price}))
        }),
        ("set_available", 10_usize.pow(12), usize::MAX, &|count| {
            shop.post(&format!("{}/stock", product_path("yacht")), json!({"set_available": count}))
        }),
        ("rule", 20, 100_000, &|count| try_discount(discount(&tiers(count)))),
        ("gifts", 20, 100_000, &|count| {
            try_discount(
                discount("100-1").with("gifts", json!([{"rule": "100-1", "product_ids": gifts(count)}])),
            )
        }),
        ("product_ids", 10_000, 150_000, &|count| try_discount(discount_on(&mugs(count), "100-1"))),
        ("prices", 10_000, 25_000, &|count| {
            let prices = vec![json!({"product_id": "mug", "price": 900}); count];
            let list = json!({"seller_id": SELLER, "name": "Sale", "prices": prices, "dry_run": true});
            shop.post("/v1/price-lists", during(&list, 0, HOUR))
        }),
        ("category", 128, 1_000_000, &|length| classify(json!({"category": "c".repeat(length)}))),
        ("category", 8, 400_000, &|levels| classify(json!({"category": vec!["c"; levels].join("/")}))),
        ("brand", 64, 1_000_000, &|length| classify(json!({"brand": "b".repeat(length)}))),
        ("tags", 20, 150_000, &|count| classify(json!({"tags": mugs(count)}))),
        ("segments", 20, 150_000, &|count| quote(cart("ann", &[("mug", 1)]).with("segments", mugs(count)))),
        ("layer", 5, usize::MAX, &|layer| try_discount(discount("100-1").with("layer", layer))),
        ("match.categories", 100, 150_000, &|count| try_match(json!({"categories": mugs(count)}))),
        ("match.exclude.brands", 100, 150_000, &|count| {
            try_match(json!({"exclude": {"brands": mugs(count)}}))
        }),
        ("match.exclude.product_ids", 1_000, 150_000, &|count| {
            try_match(json!({"exclude": {"product_ids": mugs(count)}}))
        }),
        ("ids", 1_000, 25_000, &|count| shop.post("/v1/applications/approve", unknown_applications(count))),
        ("reason", 500, 1_000_000, &|length| {
            shop.post("/v1/applications/reject", unknown_applications(1).with("reason", "r".repeat(length)))
        }),
        ("products", 200, 25_000, &|count| {
            shop.post(
                "/v1/offers",
                json!({"products": vec![json!({"seller_id": SELLER, "product_id": "mug"}); count]}),
            )
        }),
        ("count", 10_000, usize::MAX, &|count| shop.post(&batches, json!({"count": count}))),
        ("code", 64, 1_000_000, &|length| {
            shop.post("/v1/coupons", coupon(1).with("code", "A".repeat(length)))
        }),
        ("coupon_codes", 50, 150_000, &|count| {
            quote(cart("ann", &[("mug", 1)]).with("coupon_codes", mugs(count)))
        }),
        ("limit", 1_000, usize::MAX, &|count| shop.get(&format!("/v1/orders?limit={count}"))),
        ("Idempotency-Key", 255, 50_000, &|length| {
            shop.post("/v1/coupons", coupon(1)).key(&"k".repeat(length))
        }),
        ("too_large", MIB, 2 * MIB, &|length| {
            let body = cart("ann", &[("mug", 1)]).to_string();
            shop.post_raw("/v1/quotes", " ".repeat(length - body.len()) + &body)
        }),
    ];
    for (name, most, far_beyond, request) in limits {
        request(most).await.acknowledged();
        for reply in concurrently([most + 1, far_beyond, far_beyond].map(request)).await {
            let problem = reply.rejected();
            assert!(problem.mentions(name) && problem["status"] != 409, "{name}: {problem}");
        }
    }

    shop.post_raw("/v1/orders", "[".repeat(MIB)).await.refused(400, "unreadable_request");
    // No JSON takes more memory for its length.
    let zeros = format!("{{\"lines\": [{}0]}}", "0,".repeat(MIB / 2 - 10));
    for reply in concurrently((0..8).map(|_| shop.post_raw("/v1/orders", zeros.clone()))).await {
        reply.refused(422, "invalid_request");
    }
    shop.stock_becomes("mug", available(8_999_800).reserved(1_000_200)).await;
}

#[tokio::test]
async fn an_endless_request_is_refused_before_it_has_been_sent() {
    let (server, shop, _storage) = capped_shop().await;
    let mebibyte = " ".repeat(MIB);

    for path in ["/v1/orders", "/v1/imports/stock"] {
        let announced = connect(&server, &head_of_post(path, "Content-Length: 10000000000")).await;
        assert_contains_all(&read_until_closed(announced).await, &["413", "too_large"]);
    }

    for (start, more) in [
        (head_of_post("/v1/orders", "Transfer-Encoding: chunked"), format!("{MIB:x}\r\n{mebibyte}\r\n")),
        ("GET /healthz HTTP/1.1\r\nHost: shop".into(), mebibyte.clone()),
        ("GET /".into(), "a".repeat(MIB)),
    ] {
        let (mut stream, mut mebibytes) = (connect(&server, &start).await, 0);
        while stream.write_all(more.as_bytes()).await.is_ok() {
            mebibytes += 1;
            assert!(mebibytes < 64, "the server keeps reading after {start}");
        }
    }
    shop.add_product("mug", 1_000, 5).await;
}
