//! An operator's settings, which are also its schema and its factory.

use std::any::Any;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::built::Built;
use super::{Place, Problem};
use crate::Result;
use crate::operator::{LaneInfo, Operator, Transform};

/// The settings of one kind of node. A [`Transform`] that is `Clone` can be its own.
pub trait Config: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    /// What runs: a source, an operator, a store or a service.
    type Node;

    /// Finds what the types cannot, without any I/O. It is called once for each source that reaches the node.
    fn check(&self, _place: &Place) -> Vec<Problem> {
        Vec::new()
    }

    /// For a source or a service, the system that it reads, by which a worker can be limited to it.
    fn reads(&self) -> Option<&str> {
        None
    }

    /// Makes the node, once for each source that reaches it, and only if the whole file is sound.
    fn build(&self, place: &Place) -> Result<Self::Node>;
}

impl<T: Transform + Clone + DeserializeOwned + JsonSchema + Sync> Config for T {
    type Node = Cloned<T>;

    fn build(&self, _: &Place) -> Result<Cloned<T>> {
        Ok(Cloned(self.clone()))
    }
}

/// An operator that gives each lane a clone of one value.
pub struct Cloned<T>(pub T);

#[async_trait]
impl<T: Clone + Send + Sync + 'static> Operator for Cloned<T> {
    type Lane = T;

    async fn open(&self, _: &LaneInfo) -> Result<T> {
        Ok(self.0.clone())
    }
}

/// A [`Config`] with its type erased.
pub(super) trait AnyConfig: Send + Sync {
    fn as_any(&self) -> &dyn Any;
    fn check(&self, place: &Place) -> Vec<Problem>;
    fn reads(&self) -> Option<&str>;
    fn build(&self, place: &Place) -> Result<Built>;
}

pub(super) struct Typed<C: Config> {
    pub config: C,
    pub erase: fn(C::Node) -> Built,
}

impl<C: Config> AnyConfig for Typed<C> {
    fn as_any(&self) -> &dyn Any {
        &self.config
    }

    fn check(&self, place: &Place) -> Vec<Problem> {
        self.config.check(place)
    }

    fn reads(&self) -> Option<&str> {
        self.config.reads()
    }

    fn build(&self, place: &Place) -> Result<Built> {
        self.config.build(place).map(self.erase)
    }
}
