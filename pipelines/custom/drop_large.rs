use twinlog::prelude::*;

/// Drops records whose value is longer than `max_bytes`.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DropLarge {
    max_bytes: usize,
}

impl Transform for DropLarge {
    fn apply(&mut self, batch: &mut Batch, _: &Partition) -> Result<()> {
        batch.retain(|record| record.value.as_ref().is_none_or(|value| value.len() <= self.max_bytes))
    }
}

fn main() -> ExitCode {
    twinlog::main(twinlog::operators().transform::<DropLarge>("drop_large"))
}
