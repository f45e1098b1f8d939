//! Brokers close a connection whose session has run out (KIP-368), so any lapse would show as a reconnection.

use super::*;

const RENEWALS: usize = 10;
/// A token is replaced at half of this, so it always outlasts a session that begins with it.
const TOKEN_LIFE: Duration = Duration::from_secs(8);

#[test]
fn while_records_flow_both_ways() {
    let [dc1, dc2] = &Site::secured();
    let user = scoped("mirror");
    let issuer = Issuer::start(&user, TOKEN_LIFE);
    let oauth = dc1.over_sasl("BRIEF", issuer.sasl.clone());
    let scram = dc2.over_sasl("BRIEF", dc2.scram_user(256, &user, &password()));
    let pipeline = between([(dc1, oauth, &user), (dc2, scram, &user)]).set("start", "earliest");
    let [a, b] = Topic::on([dc1, dc2], "orders", 2);
    let worker = pipeline.with_variable("RUST_LOG", "info,twinlog_kafka=debug").run();

    // Gives how many tokens were issued while the records waited for their copies.
    let copy_both_ways = || {
        a.append(20);
        b.append(20);
        let (issued, size) = (issuer.tokens_issued(), a.written().len() + b.written().len());
        a.await_at_least(size);
        b.await_at_least(size);
        issuer.tokens_issued() - issued
    };
    // The first copies also wait for the partitions to be claimed.
    copy_both_ways();
    let before = issuer.tokens_issued();
    for renewal in 1..=RENEWALS {
        await_true("the next token", || {
            assert!(copy_both_ways() < 2, "records waited from one renewal of the token to the next");
            issuer.tokens_issued() >= before + renewal
        });
    }
    await_mirrored(&[&a, &b]);
    for cluster in ["of dc1", "of dc2"] {
        assert!(worker.lines_with(&["renewed the login", cluster]).len() >= RENEWALS);
    }
    assert_untroubled(&worker);
    worker.stop();
}
