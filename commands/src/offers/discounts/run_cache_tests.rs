use std::ops::Range;

use tillroll_events::Venue;

use super::run_cache::PRODUCTS_PER_SLICE;
use super::*;
use crate::LifecycleAction;
use crate::offers::venues::WithdrawProduct;
use crate::testing::*;

const MILLISECOND: Duration = Duration::from_millis(1);
/// Two slices and a bit.
const MANY: usize = 2 * PRODUCTS_PER_SLICE + 10;

fn given_many_products() -> (Market, Vec<String>) {
    let (market, names) =
        (Market::empty(), Vec::from_iter((0..MANY).map(|number| format!("acme:p{number:04}"))));
    names.iter().for_each(|name| _ = market.send(product(name, yuan(40), 1)).unwrap());
    (market, names)
}

fn some(names: &[String], range: Range<usize>) -> Vec<&str> {
    names[range].iter().map(String::as_str).collect()
}

impl Market {
    /// How many steps have been taken, and what the run caches then hold for the one discount there is.
    fn steps_and_cached(&self) -> (usize, ProductSet) {
        let (mut steps, mut cached) = (0, ProductSet::default());
        for event in self.events() {
            let Event::Discount(DiscountEvent::Covered(coverage)) = event else { continue };
            steps += 1;
            cached.add_all(&coverage.joined);
            cached.remove_all(&coverage.left);
            cached = cached.filtered(|_, _| coverage.discount.is_running());
        }
        (steps, cached)
    }

    fn cached_soon(&self) -> (usize, ProductSet) {
        (0..5).for_each(|_| self.wait(LIST_CHANGE_DELAY));
        self.steps_and_cached()
    }

    fn withdraw(&self, venue: &Venue, product_id: &str) {
        self.send(WithdrawProduct { venue_id: venue.id, seller_id: id(SELLER), product_id: id(product_id) })
            .unwrap();
    }
}

#[test]
fn a_long_list_is_covered_a_slice_to_a_tick_and_a_change_to_it_in_one_step() {
    let (market, names) = given_many_products();
    let discount = market.run(discount("30-5").listing(&some(&names, 1..MANY)));
    assert_eq!(market.steps_and_cached(), (1, set_of(&some(&names, 1..PRODUCTS_PER_SLICE + 1))));
    market.restart_after(MILLISECOND);
    assert_eq!(market.steps_and_cached().0, 2);
    assert_eq!(market.cached_soon(), (3, set_of(&some(&names, 1..MANY))));

    market.add_products(&discount, &some(&names, 0..1)).unwrap();
    let (seller_id, product_id) = (id(SELLER), line(&names[MANY - 1], 1).product_id);
    market.send(RemoveProduct { discount_id: discount.id, seller_id, product_id }).unwrap();
    let listed = set_of(&some(&names, 0..MANY - 1));
    assert_eq!(market.cached_soon(), (4, listed.clone()));

    market.action(&discount, LifecycleAction::Pause);
    assert_eq!(market.cached_soon(), (5, ProductSet::default()));
    market.action(&discount, LifecycleAction::Resume);
    assert_eq!(market.cached_soon(), (8, listed));
}

#[test]
fn a_slots_start_and_end_compare_only_its_own_products() {
    let (market, names) = given_many_products();
    let venue = market.venue(60..120, &[]);
    market.enrol(&venue, &some(&names, 5..MANY), Some(70..100)).unwrap();
    market.enrol(&venue, &some(&names, 0..5), Some(80..90)).unwrap();
    market.create(discount("30-5").at(&venue)).unwrap();
    let at = |number| {
        market.wait_until(minute(number));
        market.cached_soon()
    };
    assert_eq!(at(60), (3, ProductSet::default()));
    assert_eq!(at(70), (6, set_of(&some(&names, 5..MANY))));
    assert_eq!(at(80), (7, set_of(&some(&names, 0..MANY))));
    market.withdraw(&venue, "p0005");
    assert_eq!(at(90).1, set_of(&some(&names, 6..MANY)));
    assert_eq!(at(100).1, ProductSet::default());
}

#[test]
fn a_slot_that_the_clock_has_gone_back_past_is_closed_again() {
    let market = given_shelves();
    let venue = market.venue(60..120, &[ACME_TEAPOT]);
    market.enrol(&venue, &[ACME_KETTLE], Some(70..80)).unwrap();
    market.create(discount("30-5").at(&venue)).unwrap();
    market.wait_until(minute(75));
    assert_eq!(market.cached_soon().1, set_of(&[ACME_KETTLE, ACME_TEAPOT]));
    market.set_clock_back(10 * MINUTE);
    market.withdraw(&venue, "teapot");
    assert_eq!(market.cached_soon().1, ProductSet::default());
    market.wait_until(minute(70));
    assert_eq!(market.cached_soon().1, set_of(&[ACME_KETTLE]));
}
