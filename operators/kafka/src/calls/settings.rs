//! Reads and changes topics' settings.

use std::collections::BTreeMap;
use std::sync::Arc;

use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
use kafka_protocol::messages::{DescribeConfigsRequest, IncrementalAlterConfigsRequest};

use super::coalesce::{Answers, Question};
use super::topics::outcome;
use crate::cluster::Cluster;
use crate::view::View;
use crate::wire::{Connection, text};
use crate::{Result, Setting};

/// The resource type of a topic, and the source of a setting that is made on the topic itself.
const TOPIC_RESOURCE: i8 = 2;
const TOPIC_SOURCE: i8 = 1;
/// The ways to alter a setting.
const SET: i8 = 0;
const DELETE: i8 = 1;

impl Cluster {
    pub async fn topic_settings(&self, topic: &str) -> Result<BTreeMap<String, Setting>> {
        self.ask_about(topic, Settings(topic.into())).await
    }

    pub async fn alter_topic_settings(&self, topic: &str, changes: BTreeMap<String, Option<String>>) -> Result<()> {
        self.ask_about(topic, Alter { topic: topic.into(), changes }).await
    }

    async fn ask_about<Q: Question + Clone>(&self, topic: &str, question: Q) -> Result<Q::Answer> {
        let attempt = async |view: Arc<View>| {
            view.topic(topic)?;
            view.controller()?.ask(question.clone()).await
        };
        self.retrying(None, attempt).await
    }
}

#[derive(Clone, PartialEq)]
struct Settings(String);

#[derive(Clone, PartialEq)]
struct Alter {
    topic: String,
    changes: BTreeMap<String, Option<String>>,
}

impl Question for Settings {
    type Subject = String;
    type Answer = BTreeMap<String, Setting>;

    fn subject(&self) -> String {
        self.0.clone()
    }

    /// Each topic brings dozens of settings, which take 15 KB while they are decoded.
    fn weight(&self) -> usize {
        20
    }

    async fn ask(connection: &Connection, questions: &[Self]) -> Result<Answers<Self>> {
        if connection.version::<DescribeConfigsRequest>().is_err() {
            return Ok(questions.iter().map(|topic| (topic.subject(), Ok(BTreeMap::new()))).collect());
        }
        let resources = questions.iter().map(|topic| {
            DescribeConfigsResource::default()
                .with_resource_type(TOPIC_RESOURCE)
                .with_resource_name(text(&topic.0))
                .with_configuration_keys(None)
        });
        let response = connection.call(DescribeConfigsRequest::default().with_resources(resources.collect())).await?;
        let answers = response.results.iter().map(|result| {
            let settings = result.configs.iter().filter_map(|config| {
                let value = config.value.as_deref()?.into();
                Some((config.name.to_string(), Setting { value, is_own: config.config_source == TOPIC_SOURCE }))
            });
            let (topic, outcome) = outcome(connection, &result.resource_name, result.error_code, &result.error_message);
            (topic, outcome.map(|()| settings.collect()))
        });
        Ok(answers.collect())
    }
}

impl Question for Alter {
    type Subject = String;
    type Answer = ();

    const IS_CHANGE: bool = true;

    fn subject(&self) -> String {
        self.topic.clone()
    }

    fn weight(&self) -> usize {
        1 + self.changes.len()
    }

    async fn ask(connection: &Connection, questions: &[Self]) -> Result<Answers<Self>> {
        let resources = questions.iter().map(|alter| {
            let configs = alter.changes.iter().map(|(key, value)| {
                AlterableConfig::default()
                    .with_name(text(key))
                    .with_config_operation(if value.is_some() { SET } else { DELETE })
                    .with_value(value.as_deref().map(text))
            });
            AlterConfigsResource::default()
                .with_resource_type(TOPIC_RESOURCE)
                .with_resource_name(text(&alter.topic))
                .with_configs(configs.collect())
        });
        let request = IncrementalAlterConfigsRequest::default().with_resources(resources.collect());
        let results = connection.call(request).await?.responses;
        Ok(results.iter().map(|it| outcome(connection, &it.resource_name, it.error_code, &it.error_message)).collect())
    }
}
