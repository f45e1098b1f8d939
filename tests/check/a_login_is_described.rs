//! On secured clusters of Kafka 3 and 4: who twinlog is, how long its certificates last, and what it may not do.

use std::time::{Duration, SystemTime};

use serde_json::json;

use super::{findings, report};
use crate::support::*;

#[test]
fn and_the_documented_rights_are_enough() {
    let [dc1, dc2] = &Site::secured();
    let (user, mut mount) = (scoped("mirror"), Mount::new());
    let issued = CA.issue_until(&user, SystemTime::now() + Duration::from_secs(5 * 24 * 3600 + 3600)).unwrap();
    let mut with_certificate = dc2.over_tls("MUTUAL");
    with_certificate["tls"]["certificate"] =
        mount.put("client.pem", issued.chain_pem().unwrap() + &issued.key_pem().unwrap()).into();
    let mut login = dc1.scram_user(256, &user, "right");
    // The versions' defaults differ.
    let settings = [("message.timestamp.after.max.ms", "3600000")];
    let [source, _] = [dc1, dc2].map(|site| site.topic("orders").create(1, &settings));
    source.group("billing").commit(&[0]);
    let pipeline = Pipeline::between(&[dc1, dc2]).with_groups().reaching(dc2, with_certificate);
    let file = pipeline.clone().reaching(dc1, dc1.over_sasl("SASL", login.clone())).yaml();

    let before = report(&file, 1);

    let described = |index: usize| json!(["principal", "certificate_days"].map(|it| &before["clusters"][index][it]));
    assert_eq!(described(0)[0], "User:mirror");
    assert_eq!(described(1), json!(["User:CN=mirror,O=twinlog", 5]));
    let command = before["acls"]["dc2"][0].as_str().unwrap();
    let expected = "--command-config admin.properties --add --allow-principal 'User:CN=mirror,O=twinlog' ";
    assert!(command.contains(expected), "{command}");

    for (site, user) in [(dc1, &user), (dc2, &format!("CN={user},O=twinlog"))] {
        site.grant_target(user);
        site.add_acls(&[Right::Create, Right::Write].map(|right| Acl::on_topic("twinlog.*", user, right).unscoped()));
    }
    assert_eq!(findings(&file, 0), ["warn certificate: dc2"]);

    login["password"] = "wrong".into();
    let refused = findings(&pipeline.reaching(dc1, dc1.over_sasl("SASL", login)).yaml(), 1);
    assert_eq!(refused, ["fail unreachable: dc1", "warn certificate: dc2", "warn pattern: `.*` in groups"]);
}
