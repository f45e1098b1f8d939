//! Turns missing rights into few `kafka-acls.sh` commands.

use std::collections::{BTreeMap, BTreeSet};

use twinlog_kafka::{Operation, Resource};

use super::clusters::Reached;
use super::scope::{Class, Scope};

/// Of twinlog's own topics and groups. One ACL serves all its links, and lets pipelines see each other's workers.
const OWN_PREFIX: &str = "twinlog.";

pub(super) fn commands(cluster: &Reached, missing: Vec<(Scope, Operation)>) -> Vec<String> {
    let mut commands = BTreeMap::<_, Vec<_>>::new();
    for (scope, operations) in fewest(missing) {
        // The name `*` stands for all. It can share no command with a prefix, which would make it one.
        let name = if scope.text().is_empty() { "*" } else { scope.text() };
        let is_prefixed = scope.is_prefix && !scope.text().is_empty();
        let words = match scope.resource {
            Resource::Topic(_) => vec!["--topic".to_owned(), name.to_owned()],
            Resource::Group(_) => vec!["--group".to_owned(), name.to_owned()],
            Resource::Cluster => vec!["--cluster".to_owned()],
        };
        commands.entry((operations, is_prefixed)).or_default().extend(words);
    }
    let command = |((operations, is_prefixed), resources): ((BTreeSet<Operation>, bool), Vec<String>)| {
        let mut words = vec!["kafka-acls.sh", "--bootstrap-server", &cluster.bootstrap];
        if cluster.is_secured {
            words.extend(["--command-config", "admin.properties"]);
        }
        words.extend(["--add", "--allow-principal", &cluster.principal]);
        let operations: Vec<_> = operations.iter().map(Operation::to_string).collect();
        words.extend(operations.iter().flat_map(|operation| ["--operation", operation]));
        if is_prefixed {
            words.extend(["--resource-pattern-type", "prefixed"]);
        }
        shlex::try_join(words.into_iter().chain(resources.iter().map(String::as_str))).ok()
    };
    commands.into_iter().filter_map(command).collect()
}

/// Whether Kafka grants one operation along with another.
pub(super) fn implies(granted: Operation, other: Operation) -> bool {
    granted == other || matches!((granted, other), (Operation::Read | Operation::Alter, Operation::Describe))
}

/// Leaves out the rights that a missing prefix brings with it.
fn fewest(missing: Vec<(Scope, Operation)>) -> BTreeMap<Scope, BTreeSet<Operation>> {
    let own = Class::ALL.map(|class| class.prefixed(OWN_PREFIX));
    let widened = |scope: Scope| own.iter().find(|own| own.widens(&scope)).cloned().unwrap_or(scope);
    let missing: Vec<_> = missing.into_iter().map(|(scope, operation)| (widened(scope), operation)).collect();
    let prefixes: Vec<_> = missing.iter().filter(|(scope, _)| scope.is_prefix).collect();

    let mut grants = BTreeMap::<_, BTreeSet<_>>::new();
    for (scope, operation) in &missing {
        let is_brought = prefixes.iter().any(|(prefix, granted)| implies(*granted, *operation) && prefix.widens(scope));
        // A group may have any name, and no quoting keeps a terminal from acting on a control character.
        if !is_brought && !scope.text().contains(char::is_control) {
            grants.entry(scope.clone()).or_default().insert(*operation);
        }
    }
    grants
}
