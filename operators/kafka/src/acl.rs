//! Kafka's access rules, and the things and operations that they are about.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One rule, which allows or denies one operation to one principal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Acl {
    pub resource: Resource,
    /// Whether the resource's name stands for all that begin with it. Otherwise only the name `*` stands for others.
    pub is_prefix: bool,
    /// Such as `User:billing`, or `User:*` for everyone.
    pub principal: String,
    /// An address, or `*`.
    pub host: String,
    pub operation: Operation,
    pub allows: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Resource {
    Topic(String),
    Group(String),
    Cluster,
}

/// The operations on a [`Resource`], with Kafka's codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Operation {
    All = 2,
    Read,
    Write,
    Create,
    Delete,
    Alter,
    Describe,
    ClusterAction,
    DescribeConfigs,
    AlterConfigs,
    IdempotentWrite,
}

impl Resource {
    /// Its name in ACLs.
    pub fn name(&self) -> &str {
        match self {
            Self::Topic(name) | Self::Group(name) => name,
            Self::Cluster => "kafka-cluster",
        }
    }
}

impl Operation {
    pub(crate) const EACH: [Self; 11] = [
        Self::All,
        Self::Read,
        Self::Write,
        Self::Create,
        Self::Delete,
        Self::Alter,
        Self::Describe,
        Self::ClusterAction,
        Self::DescribeConfigs,
        Self::AlterConfigs,
        Self::IdempotentWrite,
    ];
}

impl fmt::Display for Acl {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let verb = if self.allows { "allow" } else { "deny" };
        write!(f, "{verb} {} to {}", self.operation, self.principal)?;
        if self.host != "*" {
            write!(f, " from {}", self.host)?;
        }
        write!(f, " on {}{}", self.resource, if self.is_prefix { "*" } else { "" })
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Topic(name) => write!(f, "topic {name}"),
            Self::Group(name) => write!(f, "group {name}"),
            Self::Cluster => f.write_str("the cluster"),
        }
    }
}

/// As `kafka-acls.sh` takes it.
impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
