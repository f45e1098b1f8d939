//! ACLs, made and read with single requests, since Kafka's own tool takes seconds to start.

use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::delete_acls_request::DeleteAclsFilter;
use kafka_protocol::messages::{CreateAclsRequest, DeleteAclsRequest, DescribeAclsRequest};

use super::{Site, await_eq, scoped};

/// Who every client is on a plaintext listener, twinlog included.
pub const ANONYMOUS: &str = "ANONYMOUS";

/// Kafka's codes.
#[derive(Clone, Copy, Debug)]
pub enum Right {
    All = 2,
    Read,
    Write,
    Create,
    Alter = 7,
    Describe,
    DescribeConfigs = 10,
    AlterConfigs,
}

/// An ACL on some of the calling test's names. One that ends in `*` is a prefix.
#[derive(Clone, Debug)]
pub struct Acl(AclCreation);

impl Acl {
    pub fn on_topic(name: &str, user: &str, right: Right) -> Self {
        let (name, pattern) = name.strip_suffix('*').map_or((name, 3), |prefix| (prefix, 4));
        let acl = AclCreation::default().with_resource_type(2).with_resource_name(scoped(name).into());
        let acl = acl.with_resource_pattern_type(pattern).with_principal(format!("User:{user}").into());
        Self(acl.with_host("*".into()).with_operation(right as i8).with_permission_type(3))
    }

    pub fn on_group(name: &str, user: &str, right: Right) -> Self {
        Self(Self::on_topic(name, user, right).0.with_resource_type(3))
    }

    /// Moves it to a name that is not the calling test's own, such as one of twinlog's.
    pub fn unscoped(self) -> Self {
        let name = self.0.resource_name.replacen(&scoped(""), "", 1);
        Self(self.0.with_resource_name(name.into()))
    }

    pub fn on_cluster(user: &str, right: Right) -> Self {
        Self(Self::on_topic("", user, right).0.with_resource_type(4).with_resource_name("kafka-cluster".into()))
    }

    pub fn denied(self) -> Self {
        Self(self.0.with_permission_type(2))
    }
}

impl Site {
    pub fn add_acls(&self, acls: &[Acl]) {
        let request = CreateAclsRequest::default().with_creations(acls.iter().map(|acl| acl.0.clone()).collect());
        let answer = self.client.call(&request, 2).unwrap();
        assert!(answer.results.iter().all(|result| result.error_code == 0), "{answer:?}");
        self.await_acls(acls, true);
    }

    pub fn remove_acls(&self, acls: &[Acl]) {
        let filters = acls.iter().map(|Acl(acl)| {
            let filter = DeleteAclsFilter::default().with_resource_type_filter(acl.resource_type);
            let filter = filter.with_resource_name_filter(Some(acl.resource_name.clone())).with_host_filter(None);
            let filter = filter.with_pattern_type_filter(acl.resource_pattern_type).with_operation(acl.operation);
            filter.with_principal_filter(Some(acl.principal.clone())).with_permission_type(acl.permission_type)
        });
        self.client.call(&DeleteAclsRequest::default().with_filters(filters.collect()), 2).unwrap();
        self.await_acls(acls, false);
    }

    /// How many of `acls` the cluster has.
    pub fn count_acls(&self, acls: &[Acl]) -> usize {
        let has = |Acl(acl): &&Acl| {
            let request = DescribeAclsRequest::default()
                .with_resource_type_filter(acl.resource_type)
                .with_resource_name_filter(Some(acl.resource_name.clone()))
                .with_pattern_type_filter(acl.resource_pattern_type)
                .with_principal_filter(Some(acl.principal.clone()))
                .with_host_filter(None)
                .with_operation(acl.operation)
                .with_permission_type(acl.permission_type);
            let answer = self.client.call(&request, 2).unwrap();
            assert_eq!(answer.error_code, 0, "{answer:?}");
            !answer.resources.is_empty()
        };
        acls.iter().filter(has).count()
    }

    /// Waits until it has all of `acls`, or none.
    #[track_caller]
    pub fn await_acls(&self, acls: &[Acl], present: bool) {
        let what = format!("the count of {acls:?} on {}", self.client.name);
        await_eq(&what, || self.count_acls(acls), if present { acls.len() } else { 0 });
    }
}
