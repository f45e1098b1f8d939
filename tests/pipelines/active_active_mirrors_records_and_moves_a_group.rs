//! The sample pipeline, as it is shipped. It selects every topic and group, so it gets clusters of its own.

use crate::support::*;

#[test]
fn with_applications_writing_on_both_sides() {
    let [dc1, dc2] = Site::private(["dc1", "dc2"]);
    let [a, b] = [dc1.topic("orders").create(3, &[]), dc2.topic("orders")];
    let only_on_dc2 = dc2.topic("refunds").create(1, &[]).append(10);
    let worker = Worker::of_sample("pipelines/active-active.yaml", &[&dc1, &dc2]);
    b.await_records(&a.append(30));
    dc1.topic("refunds").await_records(&only_on_dc2);

    for _ in 0..5 {
        a.append(30);
        b.append(30);
    }
    await_mirrored(&[&a, &b]);

    let mut seen = a.group("billing").read(250);
    let resume_at = b.first_unread(&seen);
    b.group("billing").await_offsets(&resume_at);
    let left = b.size() - resume_at.iter().sum::<i64>() as usize;
    seen.extend(b.group("billing").read(left));
    let skipped: Vec<_> = b.read().into_iter().filter(|record| !seen.contains(record)).collect();
    assert_eq!(skipped, []);
    a.group("billing").await_offsets(&a.ends());

    worker.stop();
    await_mirrored(&[&a, &b]);
}
