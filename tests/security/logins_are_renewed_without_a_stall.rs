//! Brokers close a connection whose session has run out (KIP-368), so any lapse would show as a reconnection.

use super::*;

const RENEWALS: usize = 10;

#[test]
fn while_records_flow_both_ways() {
    let [dc1, dc2] = &Site::secured();
    let user = scoped("mirror");
    let issuer = Issuer::start(&user, BRIEF_SESSION * 4);
    let oauth = dc1.over_sasl("BRIEF", issuer.sasl.clone());
    let scram = dc2.over_sasl("BRIEF", dc2.scram_user(256, &user, &password()));
    let pipeline = between([(dc1, oauth, &user), (dc2, scram, &user)]).set("start", "earliest");
    let [a, b] = Topic::on([dc1, dc2], "orders", 2);
    let worker = pipeline.with_variable("RUST_LOG", "info,twinlog_kafka=debug").run();

    let before = issuer.tokens_issued();
    await_true("ten more tokens", || {
        a.append(20);
        b.append(20);
        issuer.tokens_issued() >= before + RENEWALS
    });
    await_mirrored(&[&a, &b]);
    for cluster in ["of dc1", "of dc2"] {
        assert!(worker.lines_with(&["renewed the login", cluster]).len() >= RENEWALS);
    }
    assert_untroubled(&worker);
    worker.stop();
}
