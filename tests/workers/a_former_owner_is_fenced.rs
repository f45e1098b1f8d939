//! A worker is frozen past its lease, with a write still on its way. Another takes over, and then the write arrives.

use twinlog_rig::Options;

use crate::support::*;

const LATE: &str = "on its way";

#[test]
fn so_its_late_write_is_refused() {
    let scene = Scene::set();
    let late_write = scene.freeze_the_owner_in_a_write();
    let traffic = Traffic::on(&scene.source);
    scene.target.await_at_least(scene.source.size() + 500);

    drop(late_write);
    scene.thaw_the_owner(traffic);

    scene.target.await_writes_of(&[&scene.source]);
    scene.successor.assert_never_said("duplicate");
}

#[test]
fn and_a_write_that_lands_just_before_the_fence_costs_one_counted_duplicate() {
    let scene = Scene::set();
    let late_write = scene.freeze_the_owner_in_a_write();
    let fence = HeldWrite::of(&scene.dc2, LATE);
    fence.await_caught();

    drop(late_write);
    scene.target.await_at_least(20);
    drop(fence);
    scene.successor.await_line(&["WARN", "has 1 duplicate", "(1 so far)"]);
    scene.thaw_the_owner(Traffic::on(&scene.source));

    let mut expected = scene.source.written();
    expected.insert(20, expected[10].clone());
    scene.target.await_records(&expected);
}

struct Scene {
    owner: Worker,
    successor: Worker,
    pipeline: Pipeline,
    source: Topic,
    target: Topic,
    dc2: Site,
}

impl Scene {
    /// The owner has copied 10 records, and saved its checkpoint.
    fn set() -> Self {
        let [dc1] = Site::shared();
        let dc2 = Site::proxied("dc2", Options::default());
        let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
        let pipeline = Pipeline::one_way(&dc1, &dc2).set_worker("session_timeout", "4s");
        let [owner, successor] = pipeline.run_with_spare();
        source.append(10);
        pipeline.await_drained(&[&source]);
        Self { owner, successor, pipeline, source, target, dc2 }
    }

    /// The write has 10 more.
    fn freeze_the_owner_in_a_write(&self) -> HeldWrite {
        let write = HeldWrite::of(&self.dc2, LATE);
        self.source.write_with(&[], &plain(LATE, 0..10));
        write.await_caught();
        self.owner.freeze();
        write
    }

    /// Returns once it is back in the group, and all of the traffic is copied.
    fn thaw_the_owner(&self, traffic: Traffic) {
        self.owner.thaw();
        throughout(A_WHILE, || self.target.await_at_least(self.source.size()));
        await_eq("one reader", || self.owner.share_of("dc1") + self.successor.share_of("dc1"), 1);
        traffic.stop();
        self.pipeline.await_drained(&[&self.source]);
    }
}
