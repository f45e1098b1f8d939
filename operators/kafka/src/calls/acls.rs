//! Reads, creates and deletes ACLs.

use std::collections::BTreeSet;
use std::sync::Arc;

use kafka_protocol::ResponseError::SecurityDisabled;
use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::delete_acls_request::DeleteAclsFilter;
use kafka_protocol::messages::describe_acls_response::{AclDescription, DescribeAclsResource};
use kafka_protocol::messages::{CreateAclsRequest, DeleteAclsRequest, DescribeAclsRequest};
use kafka_protocol::protocol::StrBytes;

use super::coalesce::{Answers, Question};
use crate::cluster::Cluster;
use crate::view::View;
use crate::wire::{Connection, text};
use crate::{Acl, Operation, Resource, Result};

/// Kafka's codes: for any value in a filter, then for types of resource, of pattern and of permission.
const ANY: i8 = 1;
const TOPIC: i8 = 2;
const GROUP: i8 = 3;
const CLUSTER: i8 = 4;
const LITERAL: i8 = 3;
const PREFIXED: i8 = 4;
const DENY: i8 = 2;
const ALLOW: i8 = 3;

impl Cluster {
    pub async fn acls(&self) -> Result<Option<BTreeSet<Acl>>> {
        self.ask_any(List).await
    }

    pub async fn create_acl(&self, acl: &Acl) -> Result<()> {
        self.ask_any(Create(acl.clone())).await
    }

    pub async fn delete_acl(&self, acl: &Acl) -> Result<()> {
        self.ask_any(Delete(acl.clone())).await
    }

    /// Asks what any broker can answer, and what does no harm if it is asked twice.
    pub(super) async fn ask_any<Q: Question + Clone>(&self, question: Q) -> Result<Q::Answer> {
        self.retrying(None, async |view: Arc<View>| view.controller()?.ask(question.clone()).await).await
    }
}

#[derive(Clone, PartialEq)]
struct List;

#[derive(Clone, PartialEq)]
struct Create(Acl);

#[derive(Clone, PartialEq)]
struct Delete(Acl);

/// Kafka's codes for the type of resource, of pattern and of permission.
fn codes(acl: &Acl) -> (i8, i8, i8) {
    let resource = match acl.resource {
        Resource::Topic(_) => TOPIC,
        Resource::Group(_) => GROUP,
        Resource::Cluster => CLUSTER,
    };
    (resource, if acl.is_prefix { PREFIXED } else { LITERAL }, if acl.allows { ALLOW } else { DENY })
}

/// `None` for what is about something else, such as a transactional id.
fn read(on: &DescribeAclsResource, rule: &AclDescription) -> Option<Acl> {
    let resource = match on.resource_type {
        TOPIC => Resource::Topic(on.resource_name.to_string()),
        GROUP => Resource::Group(on.resource_name.to_string()),
        CLUSTER => Resource::Cluster,
        _ => return None,
    };
    Some(Acl {
        resource,
        is_prefix: on.pattern_type == PREFIXED,
        principal: rule.principal.to_string(),
        host: rule.host.to_string(),
        operation: Operation::EACH.into_iter().find(|&operation| operation as i8 == rule.operation)?,
        allows: rule.permission_type == ALLOW,
    })
}

fn outcome(connection: &Connection, acl: &Acl, code: i16, message: &Option<StrBytes>) -> (Acl, Result<()>) {
    (acl.clone(), connection.cluster().check(code, format_args!("a change of the ACL `{acl}`"), message.as_deref()))
}

impl Question for List {
    type Subject = ();
    type Answer = Option<BTreeSet<Acl>>;

    fn subject(&self) {}

    async fn ask(connection: &Connection, _: &[Self]) -> Result<Answers<Self>> {
        let request = DescribeAclsRequest::default()
            .with_resource_type_filter(ANY)
            .with_resource_name_filter(None)
            .with_pattern_type_filter(ANY)
            .with_principal_filter(None)
            .with_host_filter(None)
            .with_operation(ANY)
            .with_permission_type(ANY);
        let response = connection.call(request).await?;
        if response.error_code == SecurityDisabled.code() {
            return Ok([((), Ok(None))].into());
        }
        connection.cluster().check(response.error_code, "to list its ACLs", response.error_message.as_deref())?;
        let acls = response.resources.iter().flat_map(|on| on.acls.iter().filter_map(move |rule| read(on, rule)));
        Ok([((), Ok(Some(acls.collect())))].into())
    }
}

impl Question for Create {
    type Subject = Acl;
    type Answer = ();

    const IS_CHANGE: bool = true;

    fn subject(&self) -> Acl {
        self.0.clone()
    }

    async fn ask(connection: &Connection, questions: &[Self]) -> Result<Answers<Self>> {
        let creations = questions.iter().map(|Self(acl)| {
            let (resource, pattern, permission) = codes(acl);
            AclCreation::default()
                .with_resource_type(resource)
                .with_resource_name(text(acl.resource.name()))
                .with_resource_pattern_type(pattern)
                .with_principal(text(&acl.principal))
                .with_host(text(&acl.host))
                .with_operation(acl.operation as i8)
                .with_permission_type(permission)
        });
        let response = connection.call(CreateAclsRequest::default().with_creations(creations.collect())).await?;
        let results = questions.iter().zip(&response.results);
        Ok(results.map(|(Self(acl), made)| outcome(connection, acl, made.error_code, &made.error_message)).collect())
    }
}

impl Question for Delete {
    type Subject = Acl;
    type Answer = ();

    const IS_CHANGE: bool = true;

    fn subject(&self) -> Acl {
        self.0.clone()
    }

    async fn ask(connection: &Connection, questions: &[Self]) -> Result<Answers<Self>> {
        let filters = questions.iter().map(|Self(acl)| {
            let (resource, pattern, permission) = codes(acl);
            DeleteAclsFilter::default()
                .with_resource_type_filter(resource)
                .with_resource_name_filter(Some(text(acl.resource.name())))
                .with_pattern_type_filter(pattern)
                .with_principal_filter(Some(text(&acl.principal)))
                .with_host_filter(Some(text(&acl.host)))
                .with_operation(acl.operation as i8)
                .with_permission_type(permission)
        });
        let response = connection.call(DeleteAclsRequest::default().with_filters(filters.collect())).await?;
        let answers = questions.iter().zip(&response.filter_results).map(|(Self(acl), result)| {
            match result.matching_acls.iter().find(|matched| matched.error_code != 0) {
                Some(failed) => outcome(connection, acl, failed.error_code, &failed.error_message),
                None => outcome(connection, acl, result.error_code, &result.error_message),
            }
        });
        Ok(answers.collect())
    }
}
