//! An unknown cluster, or a pattern that matches nothing, is bad input, and the error has the near matches.

use crate::support::*;

#[test]
fn in_any_command() {
    let [dc1, dc2] = Site::shared();
    let [a, _b] = Topic::on([&dc1, &dc2], "orders", 1);
    let pipeline = Pipeline::between(&[&dc1, &dc2]).with_groups();
    let (group, partition) = (a.group("payments-eu"), format!("{}/0", a.name()));
    a.append(5);
    group.commit(&[3]);
    let run = |line: String| {
        let words: Vec<_> = line.split(' ').collect();
        pipeline.command(words[0], &words[1..])
    };

    for line in [
        "switch --groups .* --to dc22",
        "failover --lost dc1 --to dc22 --yes",
        "failover --lost dc22 --to dc1 --yes",
        "rejoin --cluster dc22",
        "rebuild --cluster dc22 --from dc1",
        &format!("translate {partition} 0 --from dc1 --to dc22"),
    ] {
        run(line.into()).assert_suggests("dc2");
    }
    run(format!("switch --groups {} --to dc2", scoped("paymnets-.*"))).assert_suggests(group.name());
    run(format!("rebuild --cluster dc2 --from dc1 --topics {}", scoped("order"))).assert_suggests(a.name());
    run(format!("translate {}/1 0 --from dc1 --to dc2", a.name())).assert_suggests(&partition);
    for (line, cause) in [
        ("failover --lost dc1 --to dc2", "--yes"),
        ("failover --lost dc1 --to dc1 --yes", "copies nothing from dc1 to dc1"),
        ("switch --groups pay* --to dc2", "not globs"),
    ] {
        let outcome = run(line.into());
        assert_eq!(outcome.code, Some(2));
        outcome.assert_says(&[cause]);
    }
    assert_eq!(dc2.topic("orders").group("payments-eu").offsets(), [None]);
}
