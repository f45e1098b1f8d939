//! What MirrorMaker 2 leaves behind, for tests that do not run it.

use serde_json::json;

use super::{Record, Topic};

impl Topic {
    /// The record in MirrorMaker's offsets topic which says that it has copied partition 0 up to `offset`.
    pub fn mirror_maker_offset(&self, offset: i64) -> Record {
        let partition = json!({ "cluster": self.client.name, "partition": 0, "topic": self.name() });
        Record::new(json!(["MirrorSourceConnector", partition]).to_string(), json!({ "offset": offset }).to_string())
    }
}
