//! After an unclean election, the checkpoint vouches for copies that are no longer there.

use crate::support::*;

#[test]
fn by_a_running_worker_and_by_the_next() {
    let [dc1] = Site::shared();
    let mut dc2 = Site::with_two_brokers("dc2");
    let [watched, unwatched] = ["watched", "unwatched"].map(|name| {
        let (source, target) = (dc1.topic(name).create(1, &[]), dc2.topic(name).create_on(&[&[1, 2]]));
        (Pipeline::one_way(&dc1, &dc2).only(&source), source, target)
    });
    let write_and_copy = |count| {
        for (pipeline, source, target) in [&watched, &unwatched] {
            source.append(count);
            pipeline.await_drained(&[source]);
            target.await_writes_of(&[source]);
        }
    };
    let (running, stopped) = (watched.0.run(), unwatched.0.run());
    write_and_copy(50);

    dc2.lose_what_is_written(&[&watched.2, &unwatched.2], || {
        write_and_copy(100);
        stopped.stop();
    });
    // An application's records take the place of the copies, so the log is no shorter than the checkpoint says.
    assert_eq!(unwatched.2.size(), 50);
    unwatched.2.append(150);

    for (worker, (pipeline, source, target)) in [(running, &watched), (unwatched.0.run(), &unwatched)] {
        worker.await_line(&["WARN", &format!("lost the copies of {}/0 offsets 50 to 149", source.name())]);
        target.await_writes_of(&[source, target]);
        source.append(10);
        pipeline.await_drained(&[source]);
        target.await_writes_of(&[source, target]);
    }
}
