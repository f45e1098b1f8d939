//! The `start` setting. It is turned into offsets once, so that a restart never skips what came in between.

use std::borrow::Cow;

use futures::future::try_join_all;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use twinlog_engine::Result;
use twinlog_engine::operator::{Partition, Store};
use twinlog_kafka::{Client, Isolation, Place};

use super::Cursor;
use super::progress::Progress;
use crate::state::passing;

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

impl Start {
    /// Gives each partition that has no checkpoint its first, unless this source has done so before.
    pub(super) async fn save_once(
        self,
        client: &dyn Client,
        partitions: Vec<Partition>,
        store: &dyn Store,
        progress: &Progress,
    ) -> Result<()> {
        if store.is_seeded().await? {
            return Ok(());
        }
        let saved = try_join_all(partitions.iter().map(|partition| store.peek(partition))).await?;
        let mut unsaved: Vec<_> = partitions.into_iter().zip(saved).filter(|(_, saved)| saved.is_none()).collect();
        // Progress without a checkpoint means that the state topic was lost, and this is no first start.
        if try_join_all(unsaved.iter().map(|(partition, _)| progress.load(partition)))
            .await?
            .iter()
            .any(Option::is_some)
        {
            unsaved.clear();
        }
        let starts = unsaved.into_iter().map(|(partition, _)| async move {
            let saved = Cursor::start_at(&partition, client.offset(&partition, self.0).await.map_err(passing)?);
            anyhow::Ok((partition, saved))
        });
        store.seed(try_join_all(starts).await?).await
    }
}
