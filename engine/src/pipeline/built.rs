//! Running nodes with their types erased, which is how the engine holds them.

use std::sync::Arc;

use async_trait::async_trait;

use crate::Result;
use crate::operator::{LaneInfo, Operator, Service, Sink, Source, Store, Tracker, Transform};
use crate::run::Share;

/// A node that is ready to run.
pub(crate) enum Built {
    Source(Arc<dyn Source>),
    Operator(Arc<dyn Operator<Lane = Opened>>),
    Store(Arc<dyn Store>),
    Service(Arc<dyn Service>),
}

/// One lane's instance of an operator.
pub(crate) enum Opened {
    Transform(Box<dyn Transform>),
    Sink(Box<dyn Sink>),
    Tracker(Box<dyn Tracker>),
}

impl Built {
    pub(crate) fn operator<O: Operator>(operator: O, erase: fn(O::Lane) -> Opened) -> Self {
        Self::Operator(Arc::new(Erased { operator, erase }))
    }
}

struct Erased<O: Operator> {
    operator: O,
    erase: fn(O::Lane) -> Opened,
}

#[async_trait]
impl<O: Operator> Operator for Erased<O> {
    type Lane = Opened;

    async fn open(&self, lane: &LaneInfo) -> Result<Opened> {
        self.operator.open(lane).await.map(self.erase)
    }

    async fn serve(&self, share: &Share) -> Result<()> {
        self.operator.serve(share).await
    }
}
