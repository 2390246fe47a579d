//! The offers that compete with a draft for a product: discounts in the same layer, and price lists.

use std::collections::BTreeSet;

use tillroll_events::OfferId;

use super::draft::Draft;
use super::{Warning, WarningCode};
use crate::offers::pricing::{Facts, Offer, OfferedProduct, Step, sale_price};

/// The most offers that one warning names.
const MAX_NAMED: usize = 100;

#[derive(Default)]
pub(super) struct Rivals {
    below: BTreeSet<OfferId>,
    above: BTreeSet<OfferId>,
}

impl Rivals {
    /// `facts` have the draft in them.
    pub(super) fn note(&mut self, draft: &Draft, facts: &Facts, offered: &OfferedProduct) {
        let usable = facts.offers_on(offered).filter(|offer| offer.refusal.is_none());
        let (own, others): (Vec<_>, Vec<_>) = usable.partition(|offer| draft.has(offer.id()));
        let rank = |offer: &Offer| {
            ((offer.step() == Step::PriceLists).then(|| sale_price(offer, offered)), offer.rank())
        };
        for own in own {
            for other in others.iter().filter(|other| other.step() == own.step()) {
                let side = if rank(own) < rank(other) { &mut self.below } else { &mut self.above };
                side.insert(other.id());
            }
        }
    }

    pub(super) fn into_warnings(self) -> impl Iterator<Item = Warning> {
        let sides = [
            (WarningCode::Outranks, self.below, "outranks"),
            (WarningCode::OutrankedBy, self.above, "is outranked by"),
        ];
        sides.into_iter().filter_map(|(code, offer_ids, relation)| {
            let offers = match offer_ids.len() {
                0 => return None,
                1 => offer_ids.first()?.to_string(),
                count => format!("{count} offers, such as {}", offer_ids.first()?),
            };
            let detail = format!(
                "On the products that they share, where only one can apply, this {relation} {offers}."
            );
            let offer_ids = Some(offer_ids.into_iter().take(MAX_NAMED).collect());
            Some(Warning { offer_ids, ..Warning::new(code, detail) })
        })
    }
}
