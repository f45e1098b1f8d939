//! All routes of a pipeline, for the commands that name its clusters.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use anyhow::anyhow;
use futures::future::join_all;
use tokio::time::timeout;
use twinlog_engine::Result;
use twinlog_engine::pipeline::{Pipeline, Shared, Unknown};

use crate::route::Route;
use crate::sites::Site;

/// A cluster that is silent for this long counts as down.
const WAIT_FOR_CLUSTER: Duration = Duration::from_secs(4);

pub struct Mesh {
    pub shared: Shared,
    pub routes: Vec<Route>,
    pub sites: BTreeMap<String, Site>,
}

impl Mesh {
    pub fn of(pipeline: &Pipeline) -> Result<Self> {
        let shared = Shared::default();
        let routes = Route::sharing(pipeline, &shared)?;
        let ends = routes.iter().flat_map(|route| [&route.link.from, &route.link.to]);
        let sites = ends.map(|site| (site.name().to_owned(), site.clone())).collect();
        Ok(Self { shared, routes, sites })
    }

    pub fn site(&self, name: &str) -> Result<&Site, Unknown> {
        Unknown::check("cluster", name, self.sites.keys().map(String::as_str)).map(|()| &self.sites[name])
    }

    pub fn routes_to(&self, name: &str) -> Vec<&Route> {
        self.routes.iter().filter(|route| route.link.to.name() == name).collect()
    }

    pub fn routes_from(&self, name: &str) -> Vec<&Route> {
        self.routes.iter().filter(|route| route.link.from.name() == name).collect()
    }

    /// At least one.
    pub fn routes_between(&self, from: &str, to: &str) -> Result<Vec<&Route>, Unknown> {
        self.site(from).and(self.site(to))?;
        let mut routes = self.routes_from(from);
        routes.retain(|route| route.link.to.name() == to);
        if routes.is_empty() {
            return Err(Unknown::because(format!("the pipeline copies nothing from {from} to {to}")));
        }
        Ok(routes)
    }

    /// When a failover declared a cluster lost, as far as the others' states have been read.
    pub fn lost_at(&self, name: &str) -> Option<SystemTime> {
        self.routes_from(name).iter().find_map(|route| route.link.lost_at().ok()?)
    }

    /// Reads the state of every cluster that answers. Returns the failures, by cluster.
    pub async fn load(&self) -> BTreeMap<&str, twinlog_engine::Error> {
        let outcomes = join_all(self.sites.values().map(|site| self.load_site(site))).await;
        self.sites.keys().zip(outcomes).filter_map(|(name, outcome)| Some((&**name, outcome.err()?))).collect()
    }

    pub async fn load_site(&self, site: &Site) -> Result<()> {
        answers(site).await?;
        let loaded = site.state.catch_up_all().await;
        // A one-way link needs no right to read its source's state.
        if self.routes_to(site.name()).is_empty() { Ok(()) } else { loaded }
    }
}

/// Fails unless the cluster answers now.
pub async fn answers(site: &Site) -> Result<()> {
    let silent = |_| anyhow!("{} does not answer", site.name());
    timeout(WAIT_FOR_CLUSTER, site.client.fresh_metadata()).await.map_err(silent)??;
    Ok(())
}

/// A command has found a reason not to act, and has changed nothing.
#[derive(Debug, thiserror::Error)]
#[error("{0}; nothing was changed")]
pub struct Refusal(pub String);
