use super::*;
use crate::fixtures::{edits, entries, offers, until};

const SESSION: &str = "seckill:sessions:1900000000000_1900000060000";
const COUNTER: &str = "seckill:stock:open-sesame";

fn keys_after(step: &str) -> Keys {
    let mut keys = Keys::default();
    entries(&until(step)).iter().for_each(|(_, entry)| keys.record(entry));
    keys
}

fn values_after(step: &str) -> BTreeMap<String, String> {
    keys_after(step).into_changes().filter_map(|(slot, value)| Some((slot.key, value?))).collect()
}

#[test]
fn an_item_is_in_redis_from_its_listing_until_it_closes() {
    assert_eq!(Vec::from_iter(values_after("list item").into_keys()), [SESSION, "seckill:skus", COUNTER]);
    for step in ["add item", "close item", "release 2"] {
        assert_eq!(values_after(step), BTreeMap::new(), "after {step}");
    }
}

#[test]
fn a_purchase_changes_only_the_counter() {
    let mut expected = values_after("list item");
    assert_eq!(expected.insert(COUNTER.into(), "2".into()).unwrap(), "5");
    assert_eq!(values_after("hold 2"), expected);
}

#[test]
fn altered_missing_and_extra_members_are_named() {
    let stored = |key: &str, shape: &str, members: &[(&str, &str)]| StoredKey {
        key: key.into(),
        shape: shape.into(),
        members: members.iter().map(|&(member, value)| (member.into(), value.into())).collect(),
    };
    let found = vec![
        stored(SESSION, "list", &[("sale_mug", ""), ("sale_mug", ""), ("a", "")]),
        stored(COUNTER, "string", &[("", "9")]),
        stored("seckill:skus", "stream", &[]),
    ];
    let expected = [
        format!("the list {SESSION} is out of order"),
        format!("\"sale_mug\" in the list {SESSION} is not in the log"),
        format!("\"a\" in the list {SESSION} is not in the log"),
        format!("{COUNTER} is 9, not 3"),
        "the stream seckill:skus is not in the log".to_owned(),
        "\"sale_mug\" in the hash seckill:skus is missing".to_owned(),
    ];
    assert_eq!(keys_after("hold 1").differences(found, &InFlight::default()), expected);
}

#[test]
fn a_discount_is_in_redis_until_it_ends_and_in_the_run_keys_while_it_runs() {
    let id = offers::store_discount().id.to_string();
    let naming_it = |step| {
        let mut keys = Keys::default();
        entries(&offers::until(step)).iter().for_each(|(_, entry)| keys.record(entry));
        let slots = keys.into_changes().filter_map(|(slot, value)| value.and(Some(slot)));
        let own = slots.filter(|slot| slot.key.ends_with(&id) || slot.member == id);
        let mut names = Vec::from_iter(own.map(|slot| slot.key.replace(&id, "ID").replace("discount:", "")));
        names.dedup();
        names
    };
    assert_eq!(naming_it("create discount"), ["ID", "toend", "tostart"]);
    for step in ["cover", "resume discount"] {
        assert_eq!(naming_it(step), ["ID", "run:acme", "run:gift:ID", "run:pros:ID", "toend"]);
    }
    assert_eq!(naming_it("pause discount"), ["ID", "toend"]);
    assert_eq!(naming_it("end discount"), [""; 0]);
}

#[test]
fn a_key_that_changed_while_it_was_read_may_have_any_of_its_values_and_no_other() {
    let differences = |last_step, counter: &str| {
        let mut in_flight = InFlight::default();
        let later = entries(&until(last_step)).into_iter().skip(until("list item").len());
        later.for_each(|(_, entry)| in_flight.record(&entry));
        let members = vec![(String::new(), counter.into())];
        let found = StoredKey { key: COUNTER.into(), shape: "string".into(), members };
        keys_after("list item").differences(vec![found], &in_flight)
    };
    for counter in ["5", "3", "2"] {
        assert_eq!(differences("close item", counter), [""; 0]);
    }
    assert_eq!(differences("close item", "4"), [format!("{COUNTER} is 4, not 5")]);
    assert_eq!(differences("hold 2", "2").len(), 2, "nothing has removed the list item and the field");
}

/// A key's members after a step of the log of edits, with each entry written as a batch of its own.
fn members_after(step: &str, key: &str) -> Vec<(String, String)> {
    let mut members = BTreeMap::new();
    for (_, entry) in entries(&edits::until(step)) {
        let mut batch = Keys::default();
        batch.record(&entry);
        for (slot, value) in batch.into_changes().filter(|(slot, _)| slot.key == key) {
            match value {
                Some(value) => drop(members.insert(slot.member, value)),
                None if slot.member.is_empty() => members.clear(),
                None => drop(members.remove(&slot.member)),
            }
        }
    }
    members.into_iter().collect()
}

fn pair(member: impl ToString, value: impl ToString) -> (String, String) {
    (member.to_string(), value.to_string())
}

#[test]
fn an_edit_leaves_nothing_of_a_discounts_old_terms() {
    let (edited, id) = (edits::edited_discount(), edits::edited_discount().id);
    assert_eq!(members_after("edit discount", "discount:tostart"), [pair(id, edited.window.starts_at.ms())]);
    assert_eq!(members_after("edit discount", "discount:toend"), [pair(id, edited.window.ends_at.ms())]);
    let fields = BTreeMap::from_iter(members_after("edit discount", &format!("discount:{id}")));
    assert_eq!([&fields["layer"], &fields["priority"], &fields["segments"]], ["2", "-3", r#"["gold"]"#]);
    assert!(fields["match"].contains(r#""product_ids":["jug"]"#) && !fields.contains_key("budget"));
    let gifts = format!("discount:run:gift:{id}");
    assert_eq!(members_after("start discount", &gifts), [pair("2-1", r#"["pen"]"#)]);
    assert_eq!(members_after("edit rule", &gifts), [pair("30-3", r#"["pen"]"#)]);
}

#[test]
fn a_discount_for_every_seller_has_a_key_of_its_own_while_it_runs() {
    let running = |step| {
        Vec::from_iter(members_after(step, "discount:run:range:platform").into_iter().map(|(id, _)| id))
    };
    assert_eq!(running("create platform discount"), [""; 0]);
    assert_eq!(running("start platform discount"), [edits::platform_discount().id.to_string()]);
    assert_eq!(running("pause platform discount"), [""; 0]);
}

#[test]
fn a_price_list_and_its_prices_are_in_redis_until_it_ends() {
    let (lists, prices) =
        ("price_list:seller:acme", &format!("price_list:prices:{}", edits::price_list().id));
    assert_eq!(members_after("create prices", prices), [pair("cup", 5), pair("mug", 9)]);
    assert_eq!(members_after("edit prices", prices), [pair("mug", 8)]);
    assert!(members_after("edit prices", lists)[0].1.contains(r#""version":2"#));
    assert_eq!([lists, prices].map(|key| members_after("end prices", key)), [[], []]);
}

#[test]
fn every_key_is_in_a_family_that_a_rebuild_deletes() {
    let mut keys = Keys::default();
    entries(&edits::sample_log()).iter().for_each(|(_, entry)| keys.record(entry));
    for (slot, _) in keys.into_changes() {
        assert!(FAMILIES.iter().any(|family| family.has(slot.key.as_bytes())), "{}", slot.key);
    }
}

#[test]
fn a_moved_item_leaves_its_old_session_and_an_edited_one_has_its_terms_and_units() {
    let (listed, later) = (vec![pair("sale_mug", "")], "seckill:sessions:1900000030000_1900000090000");
    let sessions = |step| [SESSION, later].map(|key| members_after(step, key));
    assert_eq!(sessions("lower item"), [listed.clone(), vec![]]);
    assert_eq!(sessions("move item"), [vec![], listed]);
    assert_eq!(members_after("move item", COUNTER), [pair("", 4)]);
    assert!(members_after("move item", "seckill:skus")[0].1.contains(r#""ends_at":"2030-03-17T17:48:10Z""#));
}
