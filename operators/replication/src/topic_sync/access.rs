//! What a cluster's ACLs allow, and from that, which principals twinlog could be there.
//!
//! Kafka tells a client its rights, but not its name. A principal is ruled out once twinlog has a right that the
//! principal was not granted. Hosts and denials are ignored for that, so it errs towards "could be".

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use twinlog_kafka::Operation::{self, *};
use twinlog_kafka::{Acl, Client, Resource};

pub const EVERYONE: &str = "User:*";

/// A cluster's ACLs, by the names in them.
pub struct Rules<'a>(BTreeMap<&'a str, Vec<&'a Acl>>);

impl<'a> Rules<'a> {
    pub fn new(acls: impl IntoIterator<Item = &'a Acl>) -> Self {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        acls.into_iter().for_each(|acl| by_name.entry(acl.resource.name()).or_default().push(acl));
        Self(by_name)
    }

    /// Those that apply to a resource.
    fn on(&self, resource: &Resource) -> impl Iterator<Item = &'a Acl> {
        let name = resource.name();
        let prefixes = (1..=name.len()).filter_map(move |end| name.get(..end)).chain(["*"]);
        prefixes.filter_map(|name| self.0.get(name)).flatten().copied().filter(move |acl| reaches(acl, resource))
    }

    /// Those that can apply to the same request as `acl`.
    pub fn overlapping(&'a self, acl: &'a Acl) -> impl Iterator<Item = &'a Acl> {
        let name = acl.resource.name();
        let below = self.0.range(name..).take_while(move |(other, _)| other.starts_with(name));
        let below = below.flat_map(|(_, acls)| acls).copied().filter(|other| reaches(acl, &other.resource));
        self.on(&acl.resource).chain(below).filter(|other| {
            let (a, b) = (other.operation, acl.operation);
            (is_for(other, &acl.principal) || acl.principal == EVERYONE) && (implies(a, b) || implies(b, a))
        })
    }

    fn grants(&self, principal: &str, operation: Operation, resource: &Resource) -> bool {
        self.on(resource).any(|acl| acl.allows && is_for(acl, principal) && implies(acl.operation, operation))
    }
}

fn is_for(acl: &Acl, principal: &str) -> bool {
    acl.principal == principal || acl.principal == EVERYONE
}

fn implies(granted: Operation, asked: Operation) -> bool {
    granted == asked
        || matches!(
            (granted, asked),
            (All, _) | (Read | Write | Delete | Alter, Describe) | (AlterConfigs, DescribeConfigs)
        )
}

fn reaches(acl: &Acl, resource: &Resource) -> bool {
    let (own, name) = (acl.resource.name(), resource.name());
    std::mem::discriminant(&acl.resource) == std::mem::discriminant(resource)
        && if acl.is_prefix { name.starts_with(own) } else { own == name || own == "*" }
}

/// A resource that an ACL applies to. For a prefix or `*`, it stands for the names that have no ACL of their own.
pub fn example(acl: &Acl) -> Resource {
    let name = match acl.resource.name() {
        prefix if acl.is_prefix => format!("{prefix}-any"),
        "*" => "-any".into(),
        name => name.into(),
    };
    match acl.resource {
        Resource::Topic(_) => Resource::Topic(name),
        Resource::Group(_) => Resource::Group(name),
        Resource::Cluster => Resource::Cluster,
    }
}

/// Twinlog's standing on a cluster.
pub struct Access<'a> {
    pub rules: Rules<'a>,
    /// Twinlog's rights on the [`example`] of each ACL.
    rights: BTreeMap<Resource, BTreeSet<Operation>>,
    /// The principals that it could be. [`EVERYONE`] stands for one that no ACL names.
    candidates: BTreeSet<&'a str>,
}

impl<'a> Access<'a> {
    /// For a cluster that has `acls`, and is to get or lose `changed`.
    pub async fn ask(client: &dyn Client, acls: &'a BTreeSet<Acl>, changed: &[&Acl]) -> twinlog_kafka::Result<Self> {
        let examples: BTreeSet<_> = acls.iter().chain(changed.iter().copied()).map(example).collect();
        let rights = try_join_all(examples.iter().map(|resource| client.rights(resource))).await?;
        Ok(Self::new(acls, examples.into_iter().zip(rights).collect()))
    }

    pub fn new(acls: &'a BTreeSet<Acl>, rights: BTreeMap<Resource, BTreeSet<Operation>>) -> Self {
        let rules = Rules::new(acls);
        let mut candidates: BTreeSet<_> = acls.iter().map(|acl| acl.principal.as_str()).chain([EVERYONE]).collect();
        for (resource, ours) in rights.iter().filter(|(resource, _)| rules.on(resource).next().is_some()) {
            candidates.retain(|principal| ours.iter().all(|&operation| rules.grants(principal, operation, resource)));
        }
        Self { rules, rights, candidates }
    }

    /// Whether an ACL could be about twinlog. Another authorizer may put it into any group or role.
    pub fn could_concern_us(&self, acl: &Acl) -> bool {
        !acl.principal.starts_with("User:")
            || self.candidates.contains(acl.principal.as_str())
            || self.candidates.contains(EVERYONE) && !acl.allows
    }

    /// Whether an ACL would be the first on a resource that is open to all, which closes it to the rest. A super user,
    /// whom no principal's grants explain, finds everything open, and so cannot tell.
    pub fn would_close(&self, acl: &Acl) -> bool {
        let resource = example(acl);
        !self.candidates.is_empty()
            && self.rules.on(&resource).next().is_none()
            && self.rights.get(&resource).is_some_and(|rights| !rights.is_empty())
    }
}
