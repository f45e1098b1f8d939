//! After an unclean election, offsets that were copied hold other records. The log is longer than before, so only
//! the leader epoch shows it.

use crate::support::*;

#[test]
fn by_a_running_worker_and_by_the_next() {
    let mut dc1 = Site::with_two_brokers("dc1");
    let [_, dc2] = Site::shared();
    let [watched, unwatched] = ["watched", "unwatched"].map(|name| {
        let (source, target) = (dc1.topic(name).create_on(&[&[1, 2]]), dc2.topic(name).create(1, &[]));
        (Pipeline::one_way(&dc1, &dc2).only(&source), source, target)
    });
    let write = |source: &Topic, label, count| source.write_with(&[], &numbered(label, 0..count, 1));
    let write_and_copy = |label, count| {
        for (_, source, target) in [&watched, &unwatched] {
            write(source, label, count);
            target.await_writes_of(&[source]);
        }
    };
    let (running, stopped) = (watched.0.run(), unwatched.0.run());
    write_and_copy("kept", 50);

    dc1.lose_what_is_written(&[&watched.1, &unwatched.1], || {
        write_and_copy("lost", 100);
        stopped.stop();
    });
    write(&watched.1, "new", 150);
    write(&unwatched.1, "new", 150);

    for (worker, (pipeline, source, target)) in [(running, &watched), (unwatched.0.run(), &unwatched)] {
        assert_eq!(source.size(), 200);
        let report = format!("dc1 lost 100 records of {}/0 from offset 50", source.name());
        worker.await_line(&["WARN", &report, "only their copies remain"]);
        pipeline.await_drained(&[source]);
        target.await_writes_of(&[source]);
    }
}
