//! Changes of single settings of a topic.

use kafka_protocol::messages::IncrementalAlterConfigsRequest;
use kafka_protocol::messages::incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};

use super::{Topic, await_eq};

impl Topic {
    pub fn set(&self, key: &str, value: &str) {
        self.alter(key, AlterableConfig::default().with_value(Some(value.to_owned().into())));
        self.await_setting(key, value);
    }

    /// Goes back to the brokers' default.
    pub fn unset(&self, key: &str) {
        self.alter(key, AlterableConfig::default().with_config_operation(1));
    }

    #[track_caller]
    pub fn await_setting(&self, key: &str, value: &str) {
        await_eq(&format!("{key} of {self}"), || self.setting(key), value);
    }

    fn alter(&self, key: &str, change: AlterableConfig) {
        let topic =
            AlterConfigsResource::default().with_resource_type(2).with_resource_name(self.name().to_owned().into());
        let topics = vec![topic.with_configs(vec![change.with_name(key.to_owned().into())])];
        let answer = self.client.call(&IncrementalAlterConfigsRequest::default().with_resources(topics), 1).unwrap();
        assert_eq!(answer.responses[0].error_code, 0, "{answer:?}");
    }
}
