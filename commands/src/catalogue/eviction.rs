//! What the inventory evicts once the horizon has passed it.

use tillroll_events::{ArchiveRecord, HoldId, HoldState, Reservation, ReservationId, Timestamp};

use super::{Hold, Inventory};

impl Inventory {
    /// Returns the closed reservations, for the archive. An order's closed holds are dropped, as the order records the
    /// same.
    pub(crate) fn evict(&mut self, born_before: Timestamp) -> Vec<ArchiveRecord> {
        self.tombstones.retain(|(hold_id, _)| hold_id.created_at() >= born_before);

        // Orders' holds sort before reservations' holds, oldest first.
        let is_old_order =
            |hold_id: HoldId| matches!(hold_id, HoldId::Order(id) if id.created_at() < born_before);
        let old = self.holds.iter().take_while(|((hold_id, _), _)| is_old_order(*hold_id));
        if let Some(last) = old.last().map(|(key, _)| key.clone()) {
            self.holds.extract_if(..=last, |_, hold| hold.state != HoldState::Reserved).for_each(drop);
        }

        let old = self.reservers.range(..ReservationId::first_created_at(born_before));
        let closed = old.filter_map(|(id, _)| self.reservation(*id));
        let closed: Vec<_> = closed.filter(|reservation| reservation.status != HoldState::Reserved).collect();
        closed.iter().for_each(|reservation| self.remove(reservation));
        closed.into_iter().map(ArchiveRecord::Reservation).collect()
    }

    pub(crate) fn has_reservation(&self, id: ReservationId) -> bool {
        self.reservers.contains_key(&id)
    }

    pub(crate) fn recall(&mut self, reservation: &Reservation) {
        let Reservation { id, seller_id, status, lines, expires_at } = reservation.clone();
        let (lines, held_at) = (lines.into(), id.created_at());
        let hold = Hold { state: status, lines, flash: None, held_at, deadline: expires_at };
        self.holds.insert((id.into(), seller_id.clone()), Box::new(hold));
        self.reservers.insert(id, seller_id);
    }

    pub(crate) fn remove(&mut self, reservation: &Reservation) {
        self.holds.remove(&(reservation.id.into(), reservation.seller_id.clone()));
        self.reservers.remove(&reservation.id);
    }
}
