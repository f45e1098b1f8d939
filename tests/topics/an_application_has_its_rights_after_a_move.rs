//! On clusters that allow nothing by default, with twinlog under just the rights that the docs list.

use std::sync::OnceLock;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Message};

use crate::support::Right::*;
use crate::support::*;

const TIMEOUT: Duration = Duration::from_secs(60);

/// What became of a producer's one record.
#[derive(Default)]
struct Answer(OnceLock<Result<(), KafkaError>>);

impl ClientContext for Answer {}

impl ProducerContext for Answer {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult, (): ()) {
        self.0.set(result.as_ref().map(drop).map_err(|(error, _)| error.clone())).unwrap();
    }
}

/// An application that logs in as a user of its own.
struct Billing(ClientConfig);

impl Billing {
    fn on(site: &Site) -> Self {
        let user = scoped("billing");
        site.scram_user(256, &user, SECRET);
        let settings = [
            ("bootstrap.servers", site.listener("CLEAR")),
            ("security.protocol", "SASL_PLAINTEXT"),
            ("sasl.mechanism", "SCRAM-SHA-256"),
            ("sasl.username", &user),
            ("sasl.password", SECRET),
        ];
        Self(settings.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect())
    }

    fn write(&self, topic: &Topic, value: &str) -> Result<(), KafkaError> {
        let producer: BaseProducer<Answer> = self.0.create_with_context(Answer::default()).unwrap();
        producer.send(BaseRecord::<(), _>::to(topic.name()).payload(value)).map_err(|(error, _)| error)?;
        producer.flush(TIMEOUT).unwrap();
        producer.context().0.get().expect("an answer").clone()
    }

    fn await_first(&self, topic: &Topic, value: &str) {
        let mut config = self.0.clone();
        config.set("group.id", scoped("billing")).set("auto.offset.reset", "earliest");
        let consumer: BaseConsumer = config.create().unwrap();
        consumer.subscribe(&[topic.name()]).unwrap();
        let next = || consumer.poll(Duration::from_secs(1)).map(|record| record.unwrap().payload().unwrap().to_vec());
        await_eq("the first record", next, Some(value.as_bytes().to_vec()));
    }
}

#[test]
fn until_one_is_revoked_on_the_other_side() {
    let sites @ [dc1, dc2] = &Site::secured();
    let [mirror, billing] = ["mirror", "billing"].map(scoped);
    let mut pipeline = Pipeline::between(&[dc1, dc2]).with_groups().set("acls", "sync");
    for site in sites {
        site.grant_target(&mirror);
        site.add_acls(&[Acl::on_cluster(&mirror, Alter)]);
        pipeline = pipeline.reaching(site, site.over_sasl("SASL", site.scram_user(512, &mirror, &password())));
    }
    let [a, b] = Topic::on([dc1, dc2], "shop-orders", 1);
    let (worker, application) = (pipeline.spawn(), Billing::on(dc2));
    let refused = Err(KafkaError::MessageProduction(RDKafkaErrorCode::TopicAuthorizationFailed));
    assert_eq!(application.write(&b, "too early"), refused);

    let granted = [
        Acl::on_topic("shop-orders", &billing, Write),
        Acl::on_group("billing", &billing, Read),
        Acl::on_topic("shop-*", &billing, Read),
    ];
    dc1.add_acls(&granted);
    a.set("retention.ms", "-1");
    dc2.await_acls(&granted, true);
    b.await_setting("retention.ms", "-1");
    application.write(&b, "moved").unwrap();

    let needed = [Acl::on_topic("*", &mirror, Write)];
    dc1.remove_acls(&[granted[0].clone(), needed[0].clone()]);
    dc2.await_acls(&granted[..1], false);
    assert_eq!(application.write(&b, "too late"), refused);
    application.await_first(&b, "moved");
    worker.await_line(&[&format!("allow Write to User:{mirror}"), "could lock twinlog itself out"]);
    assert_eq!(dc2.count_acls(&needed), 1);
}
