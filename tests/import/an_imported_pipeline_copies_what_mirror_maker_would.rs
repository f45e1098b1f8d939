//! The printed file, unchanged, on real clusters.

use crate::support::*;

#[test]
fn with_prefixed_names_and_directions_that_differ() {
    let [dc1, dc2] = Site::shared();
    // The pipeline is named after its aliases, so they must be this test's own.
    let [east, west, scope] = ["east", "west", ""].map(scoped);
    let file = format!(
        "clusters = {east}, {west}
         {east}.bootstrap.servers = {}
         {west}.bootstrap.servers = {}
         {east}->{west}.enabled = true
         {east}->{west}.topics = {scope}orders.*, {scope}stock
         {east}->{west}.sync.group.offsets.enabled = true
         {west}->{east}.enabled = true
         {west}->{east}.topics = {scope}refunds
         groups = {scope}.*",
        dc1.bootstrap(),
        dc2.bootstrap()
    );
    let [orders, replica] = ["orders", "orders.replica"].map(|name| dc1.topic(name).create(1, &[]));
    let [refunds, stock] = ["refunds", "stock"].map(|name| dc2.topic(name).create(1, &[]));
    orders.begin_at(7);
    let (ordered, refunded) = (orders.append(100), refunds.append(10));
    orders.group("billing").commit(&[47]);
    refunds.group("support").commit(&[5]);

    let output = super::run(&[file], &[]);
    assert!(output.status.success(), "{output:?}");
    let worker = Worker::of_yaml(&String::from_utf8(output.stdout).unwrap());

    let on_west = |topic: &Topic| dc2.topic_named(&format!("{east}.{}", topic.name()));
    let on_east = |topic: &Topic| dc1.topic_named(&format!("{west}.{}", topic.name()));
    on_west(&orders).await_records(&ordered);
    on_east(&refunds).await_records(&refunded);
    on_west(&orders).group("billing").await_offsets(&[40]);
    let unsynced = on_east(&refunds).group("support");
    throughout(A_WHILE, || {
        assert!(!on_west(&replica).exists() && !on_east(&stock).exists());
        assert_eq!(unsynced.offsets(), [None]);
    });
    worker.stop();
}
