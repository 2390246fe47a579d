//! The quiz that a sale may put before its purchases, to spread a rush over some seconds.
//!
//! A challenge is not logged. Its signature covers how many holds the buyer has had on the item, so the buyer's next
//! hold spends it, and a refused purchase does not.

use std::time::Duration;

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use tillroll_events::{BuyerId, Digest, FlashItemId, Quiz, Route, Timestamp};

use super::Item;
use crate::{Context, PartitionState, Query, QuizFault, Refusal};

/// How long a challenge stays valid after its `answer_after`.
const VALID_FOR: Duration = Duration::from_mins(5);

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "QuizChallenge")]
pub struct Challenge {
    /// The text to send back with the purchase.
    pub challenge: String,
    /// A sum, such as `17 + 25`.
    pub question: String,
    pub answer_after: Timestamp,
    pub expires_at: Timestamp,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct QuizAnswer {
    pub challenge: String,
    pub answer: String,
}

/// The contents of a challenge's text.
struct SignedChallenge {
    answer_after: Timestamp,
    holds: u64,
    signature: Digest,
}

impl SignedChallenge {
    fn mac(quiz: &Quiz, buyer_id: &BuyerId, answer_after: Timestamp, holds: u64) -> Hmac<Sha256> {
        let mac = Hmac::<Sha256>::new_from_slice(&quiz.secret.0).expect("HMAC takes a key of any length");
        mac.chain_update(answer_after.ms().to_be_bytes())
            .chain_update(holds.to_be_bytes())
            .chain_update(buyer_id.as_str())
    }

    fn new(quiz: &Quiz, buyer_id: &BuyerId, answer_after: Timestamp, holds: u64) -> Self {
        let whole = Self::mac(quiz, buyer_id, answer_after, holds).finalize().into_bytes();
        Self { answer_after, holds, signature: Digest(std::array::from_fn(|index| whole[index])) }
    }

    fn text(&self) -> String {
        format!("{}.{}.{}", self.answer_after.ms(), self.holds, self.signature)
    }

    fn read(text: &str, quiz: &Quiz, buyer_id: &BuyerId) -> Option<Self> {
        let (ms, rest) = text.split_once('.')?;
        let (holds, signature) = rest.split_once('.')?;
        let (answer_after, holds) = (Timestamp::from_ms(ms.parse().ok()?), holds.parse().ok()?);
        let signature: Digest = signature.parse().ok()?;
        Self::mac(quiz, buyer_id, answer_after, holds).verify_truncated_left(&signature.0).ok()?;
        Some(Self { answer_after, holds, signature })
    }

    /// The two numbers to add, each from 10 to 49.
    fn terms(&self) -> [u8; 2] {
        [0, 1].map(|index| 10 + self.signature.0[index] % 40)
    }
}

impl Item {
    fn holds_of(&self, buyer_id: &BuyerId) -> u64 {
        self.buyers.get(buyer_id).map_or(0, |tally| tally.holds)
    }

    pub(super) fn check_quiz(
        &self,
        buyer_id: &BuyerId,
        given: Option<&QuizAnswer>,
        now: Timestamp,
    ) -> Result<(), Refusal> {
        let Some(quiz) = &self.record.quiz else { return Ok(()) };
        let QuizAnswer { challenge, answer } = given.ok_or(Refusal::QuizRequired)?;
        let why = match SignedChallenge::read(challenge, quiz, buyer_id) {
            None => QuizFault::NotIssued,
            Some(signed) if signed.holds != self.holds_of(buyer_id) => QuizFault::Used,
            Some(signed) if now >= signed.answer_after + VALID_FOR => QuizFault::Expired,
            Some(signed) if now < signed.answer_after => QuizFault::TooEarly,
            Some(signed) if answer.trim().parse() != Ok(signed.terms().iter().sum::<u8>()) => {
                QuizFault::WrongAnswer
            }
            Some(_) => return Ok(()),
        };
        Err(Refusal::QuizFailed { why })
    }
}

/// The item's owner both issues and checks a challenge, so one clock times the answer.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetChallenge {
    pub item_id: FlashItemId,
    pub buyer_id: BuyerId,
}

impl Query for GetChallenge {
    type Reply = Challenge;

    fn route(&self) -> Route {
        self.item_id.route()
    }

    fn answer(self, state: &PartitionState, context: &mut Context) -> Result<Challenge, Refusal> {
        let item = state.flash.item(self.item_id, context.scope)?;
        let no_quiz = || Refusal::not_found("quiz for flash item", self.item_id);
        let quiz = item.record.quiz.as_ref().ok_or_else(no_quiz)?;
        // A challenge before the sale opens would let a buyer sit out the answer time in advance.
        item.check_open(context.now)?;
        let answer_after = context.now + Duration::from_secs(quiz.seconds.into());
        let signed = SignedChallenge::new(quiz, &self.buyer_id, answer_after, item.holds_of(&self.buyer_id));
        let [left, right] = signed.terms();
        Ok(Challenge {
            challenge: signed.text(),
            question: format!("{left} + {right}"),
            answer_after,
            expires_at: answer_after + VALID_FOR,
        })
    }
}
