//! The steps that scenarios about the traffic funnel share.

use serde_json::{Value, json};

use super::{Client, Fields, FlashItem, Request, Server};

/// The right answer to a challenge.
pub fn solve_quiz(challenge: &Value) -> Value {
    let sum: u32 = challenge.text("question").split(" + ").map(|term| term.parse::<u32>().unwrap()).sum();
    json!({"challenge": challenge["challenge"], "answer": sum.to_string()})
}

impl Server {
    /// How many requests one layer of the funnel has rejected.
    pub async fn funnel_refusals(&self, layer: &str) -> u64 {
        self.metric(&format!("funnel_refusals_total{{reason=\"{layer}\"}}")).await.unwrap()
    }
}

impl Client {
    /// The cached count, which may lag.
    pub async fn units_left(&self, item: &FlashItem) -> u64 {
        self.get(&format!("{}/count", item.path)).await.ok().number("left")
    }

    pub fn ask_quiz(&self, item: &FlashItem, buyer: &str) -> Request {
        self.post(&format!("{}/quiz", item.path), json!({"buyer_id": buyer}))
    }

    pub fn buy_with(&self, item: &FlashItem, buyer: &str, quiz: &Value) -> Request {
        let body = json!({"buyer_id": buyer, "code": item.code, "quantity": 1, "quiz": quiz});
        self.post(&format!("{}/purchases", item.path), body)
    }

    pub fn set_switch(&self, name: &str, shed: bool) -> Request {
        self.put(&format!("/v1/switches/{name}"), json!({"shed": shed}))
    }
}
