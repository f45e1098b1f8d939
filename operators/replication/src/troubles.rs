//! Warnings from work that goes over many things, round after round.

use std::collections::BTreeMap;

use tracing::warn;
use twinlog_engine::Error;
use twinlog_engine::run::Trouble;

/// What failed in the last round, by its subject.
#[derive(Default)]
pub struct Troubles(BTreeMap<String, Trouble>);

impl Troubles {
    /// Takes one round's failures, and warns of those that are new and serious.
    pub fn update(&mut self, node: &str, failures: impl IntoIterator<Item = (String, Error)>) {
        let mut earlier = std::mem::take(&mut self.0);
        for (subject, error) in failures.into_iter().collect::<BTreeMap<_, _>>() {
            let mut trouble = earlier.remove(&subject).unwrap_or_default();
            if let Some(reason) = trouble.news(&error) {
                warn!("{node}: {subject}: {reason}");
            }
            self.0.insert(subject, trouble);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
