//! The rights that one direction needs, as `docs/check.md` lists them.

use twinlog_kafka::Operation::{self, *};

use super::Direction;
use super::report::Level::{self, Fail, Warn};
use super::scope::{Class, Scope};
use crate::recovery::rejoin::STRANDED;
use crate::resume::DEAD_LETTERS;
use crate::state::STATE_TOPIC;
use crate::topic_sync::Mode;

#[derive(Clone, Copy)]
pub(super) struct Need {
    pub operation: Operation,
    /// How bad it is to lack it.
    pub level: Level,
    pub purpose: &'static str,
}

/// Those on the source, and those on the target.
pub(super) type Needs<T = Need> = [Vec<T>; 2];

fn need(operations: &[Operation], level: Level, purpose: &'static str) -> Vec<Need> {
    operations.iter().map(|&operation| Need { operation, level, purpose }).collect()
}

impl Direction<'_> {
    /// For topics or groups that the route covers.
    pub(super) fn needs(&self, class: Class, scope: &Scope) -> Needs {
        match class {
            Class::Topic => self.topic_needs(scope),
            Class::Group => [Describe, Read].map(|operation| need(&[operation], Fail, "to sync groups")),
        }
    }

    fn topic_needs(&self, scope: &Scope) -> Needs {
        let sync = self.sync.filter(|sync| scope.is_prefix || sync.topics.covers(scope.text()));
        let is_new = scope.is_prefix || self.target.is_some_and(|target| !target.has_topic(scope.text()));
        let (creates, settings) = (is_new && sync.is_some(), sync.map_or(Mode::Off, |sync| sync.settings));
        let see_settings = |is_vital| need(&[DescribeConfigs], if is_vital { Fail } else { Warn }, "to see settings");

        let source = [need(&[Read], Fail, "to copy records"), see_settings(creates || settings != Mode::Off)].concat();
        let mut target = [need(&[Read, Write], Fail, "to copy records"), see_settings(settings != Mode::Off)].concat();
        if creates {
            target.extend(need(&[Create], Fail, "to create topics"));
        }
        if sync.is_some() {
            target.extend(need(&[Alter], Warn, "to follow added partitions"));
        }
        if settings == Mode::Sync {
            target.extend(need(&[AlterConfigs], Fail, "for `topic_settings: sync`"));
        }
        [source, target]
    }

    /// For twinlog's own topics and groups, and on the clusters themselves.
    pub(super) fn own_needs(&self) -> Needs<(Scope, Vec<Need>)> {
        let (topic, group) = (|name| Class::Topic.named(name), |name: &str| Class::Group.named(name));
        let has_state = self.target.is_some_and(|target| target.has_topic(STATE_TOPIC));
        let on_state: &[_] = if has_state { &[Read, Write] } else { &[Read, Write, Create] };
        let mut source = vec![
            (group(&self.route.progress.group), need(&[Read], Fail, "to save progress")),
            (topic(DEAD_LETTERS), need(&[Create, Write], Warn, "for `resume --skip-record`")),
        ];
        let mut target = vec![
            (group(&self.route.worker_group), need(&[Read], Fail, "to share work")),
            (topic(STATE_TOPIC), need(on_state, Fail, "to save state")),
            (topic(STATE_TOPIC), need(&[DescribeConfigs], Warn, "to see settings")),
            (topic(STRANDED), need(&[Create, Write], Warn, "for `rejoin --divert`")),
        ];
        let acls = self.sync.map_or(Mode::Off, |sync| sync.acls);
        if acls != Mode::Off {
            source.push((Scope::CLUSTER, need(&[Describe], Fail, "for `acls`")));
            target
                .push((Scope::CLUSTER, need(&[if acls == Mode::Sync { Alter } else { Describe }], Fail, "for `acls`")));
        }
        [source, target]
    }
}
