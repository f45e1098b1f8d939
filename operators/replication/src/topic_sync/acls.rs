//! Which ACLs follow, and which changes could lock someone out.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use twinlog_engine::Result;
use twinlog_kafka::ResponseError::ClusterAuthorizationFailed;
use twinlog_kafka::{Acl, Metadata, Resource};

use super::access::{Access, EVERYONE, Rules, example};
use super::merge::{Holder, Item};
use super::plan::Planner;
use crate::selection::Selection;
use crate::sites::Site;
use crate::state::{STATE_TOPIC, passing};

/// More revocations than this at once are taken for an accident. So are more than `FEW`, if that is most of all.
const MANY: usize = 20;
const FEW: usize = 5;

/// The topics or the groups on both sides, and which of them are replicated.
struct Names<'a> {
    selection: &'a Selection,
    sides: [BTreeSet<String>; 2],
}

impl Names<'_> {
    fn under(&self, side: usize, acl: &Acl) -> impl Iterator<Item = &String> {
        let prefix = acl.resource.name();
        self.sides[side].range(prefix.to_owned()..).take_while(move |name| name.starts_with(prefix))
    }

    /// An ACL on `*` is about the whole cluster, and so belongs to its site.
    fn covers(&self, acl: &Acl) -> bool {
        let (name, is_replicated) = (acl.resource.name(), |name: &str| self.selection.covers(name));
        match acl.is_prefix {
            false => name != "*" && is_replicated(name),
            true => {
                is_replicated(example(acl).name())
                    || self.under(0, acl).chain(self.under(1, acl)).any(|name| is_replicated(name))
            }
        }
    }

    /// A name on the target that a prefix reaches, though it is not replicated.
    fn bystander(&self, acl: &Acl) -> Option<&String> {
        acl.is_prefix.then(|| self.under(1, acl).find(|name| !self.selection.covers(name)))?
    }
}

/// A cluster that was wiped may keep its id, but not that of its state topic.
fn holder(metadata: &Metadata, keeps_state: bool) -> Holder {
    let state = metadata.topics.get(STATE_TOPIC).filter(|_| keeps_state);
    state.map_or_else(|| metadata.cluster_id.clone(), super::settings::holder)
}

impl Planner<'_> {
    pub async fn plan_acls(&mut self) -> Result<()> {
        let (sync, from, to) = (self.sync, &self.sync.link.from, &self.sync.link.to);
        let (on_source, on_target) = tokio::join!(from.client.acls(), to.client.acls());
        let Some((on_source, on_target)) = self.listed(from, on_source)?.zip(self.listed(to, on_target)?) else {
            return Ok(());
        };
        let has_group_prefix = |acl: &Acl| acl.is_prefix && matches!(acl.resource, Resource::Group(_));
        let groups = match on_source.iter().chain(&on_target).any(has_group_prefix) {
            true => tokio::try_join!(from.client.groups(), to.client.groups()).map_err(passing)?.into(),
            false => <[_; 2]>::default(),
        };
        let groups = Names { selection: &sync.groups, sides: groups.map(|all| all.into_keys().collect()) };
        let topics = self.metadata.each_ref().map(|all| all.topics.keys().map(ToString::to_string).collect());
        let topics = Names { selection: &sync.topics, sides: topics };
        let names = |acl: &Acl| match acl.resource {
            Resource::Topic(_) => Some(&topics),
            Resource::Group(_) => Some(&groups),
            Resource::Cluster => None,
        };
        let covers = |acl: &Acl| names(acl).is_some_and(|names| names.covers(acl));

        let values: [BTreeMap<_, _>; 2] = [&on_source, &on_target].map(|all| {
            all.iter().filter(|acl| covers(acl)).map(|acl| (Item::Acl(acl.clone()), "set".into())).collect()
        });
        let covered = values[1].len();
        let holders = [holder(&self.metadata[0], sync.is_mutual), holder(&self.metadata[1], true)];
        let changes = self.merge(sync.acls, &holders, values, |item| matches!(item, Item::Acl(acl) if covers(acl)));
        if changes.is_empty() {
            return Ok(());
        }

        let changed = changes.iter().filter_map(|change| match &change.key.item {
            Item::Acl(acl) => Some(acl),
            Item::Setting { .. } => None,
        });
        let changed: Vec<_> = changed.collect();
        let access = Access::ask(&*to.client, &on_target, &changed).await.map_err(passing)?;
        let revoked = changed.iter().filter(|acl| on_target.contains(acl)).count();
        let is_mass = revoked > MANY || revoked > FEW.max(covered / 2) || revoked > 1 && on_source.is_empty();
        let risk = |acl: &Acl| match (names(acl).and_then(|names| names.bystander(acl)), on_target.contains(acl)) {
            (Some(name), _) => Some(format!("it also reaches {name}, which is not replicated")),
            (_, true) if is_mass => Some(format!("it is one of {revoked} revocations at once")),
            (_, true) => risk_of_removing(acl, &access).map(Into::into),
            (_, false) => risk_of_adding(acl, &access).map(Into::into),
        };
        let risks = with_their_partners(&changed, changed.iter().map(|acl| risk(acl)).collect(), &on_target);
        changes.into_iter().zip(risks).for_each(|(change, risk)| self.admit(change, risk));
        Ok(())
    }

    fn listed(
        &mut self,
        site: &Site,
        answer: twinlog_kafka::Result<Option<BTreeSet<Acl>>>,
    ) -> Result<Option<BTreeSet<Acl>>> {
        let (why, fix) = match answer {
            Ok(Some(acls)) => return Ok(Some(acls)),
            Ok(None) => ("it has no authorizer".to_owned(), "give it one, or set `acls: off`"),
            Err(error) if error.code() == Some(ClusterAuthorizationFailed) => {
                (error.to_string(), "grant Describe on the cluster, or set `acls: off`")
            }
            Err(error) => return Err(passing(error)),
        };
        self.blind_spot(format!("ACLs on {}", site.name()), format!("they are not compared: {why}"), fix);
        Ok(None)
    }
}

fn risk_of_removing(acl: &Acl, access: &Access) -> Option<&'static str> {
    if !acl.allows {
        None
    } else if acl.principal == EVERYONE {
        Some("it takes a right from everyone")
    } else {
        access.could_concern_us(acl).then_some("it could lock twinlog itself out")
    }
}

fn risk_of_adding(acl: &Acl, access: &Access) -> Option<&'static str> {
    if access.would_close(acl) {
        Some("it would be the first ACL on something that seems open to all, and lock the rest out")
    } else if acl.allows {
        None
    } else if access.rules.overlapping(acl).any(|other| other.allows) {
        Some("it denies what is allowed now")
    } else {
        (acl.principal == EVERYONE || access.could_concern_us(acl)).then_some("it could lock twinlog itself out")
    }
}

/// Half of a change could allow more than the source does, or less. So a change waits for a withheld one that it
/// overlaps, if it needs that one to come first.
fn with_their_partners(
    changed: &[&Acl],
    mut risks: Vec<Option<String>>,
    present: &BTreeSet<Acl>,
) -> Vec<Option<String>> {
    // Whether it allows, and whether it is being removed.
    let kind = |acl: &Acl| (acl.allows, present.contains(acl));
    let (grant, denial, revocation, lifted_denial) = ((true, false), (false, false), (true, true), (false, true));
    // In this order, since each may add to what the next waits for.
    for (waiting, first) in [(grant, denial), (revocation, grant), (lifted_denial, revocation)] {
        let withheld = changed.iter().zip(&risks).filter(|(acl, risk)| kind(acl) == first && risk.is_some());
        let withheld = Rules::new(withheld.map(|(acl, _)| *acl));
        for (acl, risk) in changed.iter().zip(&mut risks).filter(|(acl, risk)| kind(acl) == waiting && risk.is_none()) {
            *risk = withheld.overlapping(acl).next().map(|other| format!("it must not follow without `{other}`"));
        }
    }
    risks
}
