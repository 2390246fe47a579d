use super::*;
use crate::testing::*;

#[test]
fn the_last_admin_key_is_revoked_only_if_the_server_has_one_of_its_own() {
    let market = Market::empty();
    let issue = |role| {
        market.send(IssueKey { role, seller_id: None, name: None, secret_hash: Digest([0; 16]) }).unwrap().id
    };
    let revoke = |key_id, has_configured_admin| market.send(RevokeKey { key_id, has_configured_admin });
    let [first, second, support] = [Role::Admin, Role::Admin, Role::Support].map(issue);

    revoke(first, false).unwrap();
    assert_eq!(market.writing_nothing(|| revoke(second, false)), Err(Refusal::LastAdminKey));
    revoke(first, false).unwrap();
    revoke(support, false).unwrap();
    revoke(second, true).unwrap();
}
