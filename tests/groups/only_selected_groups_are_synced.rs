//! twinlog commits for no group that the pipeline does not ask for.

use crate::support::*;

#[test]
fn by_pattern_exclusion_and_literal_name() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    let literal = format!("_{}", scoped("named"));
    let selected = [scoped("pay-in"), literal.clone()];
    let left_out = [
        scoped("pay-test"),
        scoped("shipping"),
        format!("_{}", scoped("pay-hidden")),
        format!("twinlog.{}", scoped("pay-own")),
    ];
    source.append(10);
    for name in left_out.iter().chain(&selected) {
        source.group_named(name).commit(&[5]);
    }

    let _worker = Pipeline::one_way(&dc1, &dc2)
        .set("groups", [format!(".*{}", scoped("pay-.*")), literal])
        .set("exclude_groups", [".*-test"])
        .run();

    for name in &selected {
        target.group_named(name).await_offsets(&[5]);
    }
    let untouched = left_out.map(|name| target.group_named(&name));
    throughout(A_WHILE, || untouched.iter().for_each(|group| assert_eq!(group.offsets(), [None], "{group}")));
}

#[test]
fn so_none_is_if_groups_is_left_out() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    source.append(10);
    source.group("billing").read(5);

    let _worker = Pipeline::one_way(&dc1, &dc2).run();

    target.await_writes_of(&[&source]);
    let standby = target.group("billing");
    throughout(A_WHILE, || assert_eq!(standby.offsets(), [None]));
}
