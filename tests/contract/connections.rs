//! A client that stalls loses its connection, and holds up nobody else.

use futures_util::future::select_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use crate::support::*;

scenarios!(idle_and_slow_connections_are_closed on embedded with ["--idle-timeout", "3s"]);
scenarios!(a_sellers_stalled_uploads_leave_permits_for_others on embedded);

pub async fn connect(server: &Server, first_bytes: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).await.unwrap();
    stream.write_all(first_bytes.as_bytes()).await.unwrap();
    stream
}

/// The head of an admin's POST, with the header that says how long its body is.
pub fn head_of_post(path: &str, length: &str) -> String {
    format!("POST {path} HTTP/1.1\r\nHost: shop\r\nAuthorization: Bearer {ADMIN_KEY}\r\n{length}\r\n\r\n")
}

/// Returns everything that the server sends before it closes the connection.
pub async fn read_until_closed(mut stream: impl AsyncReadExt + Unpin) -> String {
    let mut received = Vec::new();
    // A reset also counts as closing.
    let _ = timeout(WAIT_TIMEOUT, stream.read_to_end(&mut received))
        .await
        .expect("the connection should be closed");
    String::from_utf8_lossy(&received).into_owned()
}

/// Sends the same text a few times a second, until the server closes the connection.
async fn trickle(mut stream: impl AsyncWriteExt + Unpin, words: &str) {
    let talk = async {
        while stream.write_all(words.as_bytes()).await.is_ok() {
            sleep(Duration::from_millis(200)).await;
        }
    };
    timeout(WAIT_TIMEOUT, talk).await.expect("the connection should be closed");
}

async fn idle_and_slow_connections_are_closed(shop: &Shop) {
    let server = &shop.server;
    let silent = async { read_until_closed(connect(server, "").await).await };
    let idle = async {
        read_until_closed(connect(server, "GET /healthz HTTP/1.1\r\nHost: shop\r\n\r\n").await).await
    };
    let slow_head = async { trickle(connect(server, "GET /healthz HTTP/1.1\r\nHost: ").await, "a").await };
    let slow_body = async {
        let (reader, writer) =
            connect(server, &head_of_post("/v1/orders", "Content-Length: 1000")).await.into_split();
        tokio::join!(read_until_closed(reader), trickle(writer, " ")).0
    };
    // This client is never idle, and the page is large enough to fill the sockets' buffers soon.
    let page = "GET /docs HTTP/1.1\r\nHost: shop\r\n\r\n";
    let never_reads = async { trickle(connect(server, &page.repeat(20)).await, page).await };
    let ordinary = shop.add_product("mug", 1_000, 5);

    let (silent, idle, (), slow_body, (), _) =
        tokio::join!(silent, idle, slow_head, slow_body, never_reads, ordinary);

    assert_eq!(silent, "");
    assert_contains_all(&idle, &["200 OK"]);
    assert_contains_all(&slow_body, &["408", "too_slow"]);
}

async fn a_sellers_stalled_uploads_leave_permits_for_others(shop: &Shop) {
    let mut uploads = Vec::new();
    for _ in 0..8 {
        let key = shop.post("/v1/api-keys", json!({"role": "seller", "seller_id": "slow"})).await.created();
        let head = head_of_post("/v1/imports/products", "Content-Length: 1000\r\nExpect: 100-continue");
        uploads.push(connect(&shop.server, &head.replace(ADMIN_KEY, key.text("key"))).await);
    }
    // The server asks for an upload's body once that upload has a permit.
    select_all(uploads.iter_mut().map(|upload| Box::pin(upload.read_u8()))).await.0.unwrap();

    for (caller, product) in [(shop.admin(), "mug"), (shop.as_seller(SELLER).await, "jug")] {
        let file = format!("seller_id,product_id,name,price\n{SELLER},{product},Cup,10\n");
        assert_eq!(caller.import("products", file).await["applied"], 1);
    }
}
