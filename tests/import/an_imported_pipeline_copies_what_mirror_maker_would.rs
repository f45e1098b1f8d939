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

#[test]
fn along_a_chain_that_carries_no_prefixed_copy_on() {
    let sites @ [dc1, dc2, dc3] = &Site::shared();
    let [first, middle, last] = ["first", "middle", "last"].map(scoped);
    let addresses = [&first, &middle, &last].into_iter().zip(sites);
    let addresses = addresses.map(|(alias, site)| format!("{alias}.bootstrap.servers = {}\n", site.bootstrap()));
    let file = format!(
        "clusters = {first}, {middle}, {last}\n{}topics = {}
         {first}->{middle}.enabled = true
         {middle}->{last}.enabled = true",
        addresses.collect::<String>(),
        scoped(".*")
    );
    let [on_first, on_middle] = Topic::on([dc1, dc2], "orders", 1);
    let copy = |site: &Site, alias: &str| site.topic_named(&format!("{alias}.{}", on_first.name()));

    let worker = Worker::of_yaml(&String::from_utf8(super::run(&[file], &[]).stdout).unwrap());

    copy(dc2, &first).await_records(&on_first.append(10));
    copy(dc3, &middle).await_records(&on_middle.append(10));
    throughout(A_WHILE, || assert!(!copy(dc3, &first).exists()));
    worker.assert_never_said("held");
}
