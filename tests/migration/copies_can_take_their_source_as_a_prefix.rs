//! With `rename`, dc1's `orders` is `dc1.orders` everywhere else, for records and for groups.

use super::*;

#[test]
fn one_way_and_with_any_separator() {
    let [dc1, dc2] = Site::shared();
    let [orders, namesake] = Topic::on([&dc1, &dc2], "orders", 2);
    let left_out = dc1.topic("tmp").create(1, &[]);
    let other_mirrors_copy = copy_on(&dc1, "dc2_", &namesake).create(2, &[]);
    other_mirrors_copy.append(5);
    orders.begin_at(7);
    let records = orders.append(100);
    let pipeline = Pipeline::one_way(&dc1, &dc2).set("rename", "{source}_{topic}").with_groups();
    let pipeline = pipeline.set("exclude_topics", scoped("tmp"));

    let _worker = pipeline.run();

    let copy = copy_on(&dc2, "dc1_", &orders);
    copy.await_records(&records);
    orders.group("billing").commit(&[17, 20]);
    copy.group("billing").await_offsets(&[10, 20]);
    // Lag tools see the real name.
    pipeline.progress(&orders, &copy).await_no_lag();
    assert_eq!(pipeline.command("audit", &[]).code, Some(0));
    assert_eq!(namesake.size(), 0);
    assert!(!copy_on(&dc2, "dc1_", &left_out).exists() && !copy_on(&dc2, "dc1_", &other_mirrors_copy).exists());
}

#[test]
fn between_three_sites_with_one_prefix_only_and_groups_that_come_back() {
    let [dc1, dc2, dc3] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    a.begin_at(7);
    let pipeline = Pipeline::between(&[&dc1, &dc2, &dc3]).set("rename", PREFIXED).with_groups();
    let _worker = pipeline.run();
    let (from_a, from_b) = (a.append(300), b.append(200));

    let [a_on_b, a_on_c] = [&dc2, &dc3].map(|site| copy_on(site, "dc1.", &a));
    let [b_on_a, b_on_c] = [&dc1, &dc3].map(|site| copy_on(site, "dc2.", &b));
    pipeline.await_settled(&[&a, &a_on_b, &a_on_c]);
    pipeline.await_settled(&[&b, &b_on_a, &b_on_c]);
    assert_eq!((a_on_c.read(), b_on_c.read()), (from_a.clone(), from_b));
    for (site, twice) in [(&dc1, "dc2.dc1."), (&dc3, "dc2.dc1."), (&dc2, "dc1.dc2."), (&dc3, "dc1.dc2.")] {
        assert!(!copy_on(site, twice, &a).exists());
    }

    a.group("billing").read(100);
    a_on_b.group("billing").await_offsets(&[100]);
    assert_eq!(a_on_b.group("billing").read(50), from_a[100..150]);
    a.group("billing").await_offsets(&[157]);
    a_on_c.group("billing").await_offsets(&[150]);
    assert_eq!(b.group("billing").offsets(), [None]);

    pipeline.report("switch", &["--groups", &scoped("billing"), "--to", "dc1"], 0);
    assert_eq!(a.group("billing").read(10), from_a[150..160]);
    a_on_b.group("billing").await_offsets(&[160]);
    let partition = format!("{}/0", a_on_b.name());
    assert_eq!(pipeline.report("translate", &[&partition, "20", "--from", "dc3", "--to", "dc1"], 0)["translated"], 27);

    // The three names are one topic, whichever is written to.
    a_on_b.write(&plain("direct", 0..5));
    pipeline.await_settled(&[&a, &a_on_b, &a_on_c]);
}

#[test]
fn unless_the_prefix_is_unclear() {
    let [dc1, dc2] = Site::shared();
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    for (pipeline, reason) in [
        (pipeline.clone().set("rename", "{topic}.{source}"), "is not `{source}`, a separator and `{topic}`"),
        (pipeline.clone().set("rename", "{source}/{topic}"), "is not `{source}`, a separator and `{topic}`"),
        (pipeline.set("rename", "{source}-{topic}").pointing("dc1-b", &dc2), "`dc1-b-` also begins with `dc1-`"),
    ] {
        let outcome = pipeline.command("validate", &[]);
        assert_eq!(outcome.code, Some(2));
        outcome.assert_says(&[reason]);
    }
}
