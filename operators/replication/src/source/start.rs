//! The `start` setting.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use twinlog_kafka::{Isolation, Place};

/// Where to begin: `earliest`, `latest`, or a time.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Start(pub(crate) Place);

impl TryFrom<String> for Start {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Ok(Self(match text.as_str() {
            "earliest" => Place::Start,
            "latest" => Place::End(Isolation::Committed),
            time => match time.parse::<jiff::Timestamp>() {
                Ok(time) => Place::Time(time.as_millisecond().max(0)),
                Err(_) => {
                    return Err(format!(
                        "`{time}` is not `earliest`, `latest`, or a time with its zone such as `2027-01-31T09:00:00Z`"
                    ));
                }
            },
        }))
    }
}

impl JsonSchema for Start {
    fn schema_name() -> Cow<'static, str> {
        "Start".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "examples": ["earliest", "latest", "2027-01-31T09:00:00Z"] })
    }
}
