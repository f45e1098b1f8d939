//! Flink and the like store offsets outside Kafka. No worker has to run.

use super::crossed;
use crate::support::*;

#[test]
fn with_the_first_record_that_they_have_not_read() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let pipeline = Pipeline::between(&[&dc1, &dc2]);
    crossed(&pipeline, [&a, &b]).stop();
    let partition = format!("{}/0", a.name());
    let translate =
        |offset: &str, from, to| pipeline.command("translate", &[&partition, offset, "--from", from, "--to", to]);

    for (here, there, from, to) in [(&a, &b, "dc1", "dc2"), (&b, &a, "dc2", "dc1")] {
        for offset in [0, 4, 10, 13, 20] {
            let expected = there.first_unread(&here.read()[..offset])[0];
            assert_eq!(translate(&offset.to_string(), from, to).stdout, format!("{expected}\n"));
        }
    }
    assert_eq!(pipeline.report("translate", &[&partition, "13", "--from", "dc1", "--to", "dc2"], 0)["replay"], 10);
    let beyond = translate("21", "dc1", "dc2");
    assert_eq!(beyond.code, Some(2));
    beyond.assert_says(&["ends at 20"]);
}
