//! A `replicate` pipeline that sees only the calling test's topics.

use std::collections::BTreeMap;
use std::net::TcpListener;

use serde::Serialize;
use serde_json::{Value, json};

use super::group::Group;
use super::{Site, Topic, Worker, await_eq, await_mirrored, scoped};

#[derive(Clone)]
pub struct Pipeline {
    name: String,
    /// Settings, by the name of the cluster.
    clusters: BTreeMap<&'static str, Value>,
    /// The environment variables of its workers and commands.
    pub(super) variables: Vec<(&'static str, String)>,
    /// The names of the two ends of each direction.
    links: Vec<(&'static str, &'static str)>,
    replicate: Value,
    workers: Value,
}

impl Pipeline {
    pub fn one_way(from: &Site, to: &Site) -> Self {
        let link = (from.client.name, to.client.name);
        Self::new(&format!("{}-to-{}", link.0, link.1), &[from, to], vec![link]).set("from", link.0).set("to", link.1)
    }

    pub fn between(sites: &[&Site]) -> Self {
        let names: Vec<_> = sites.iter().map(|site| site.client.name).collect();
        let pairs = names.iter().flat_map(|&from| names.iter().map(move |&to| (from, to)));
        Self::new("mesh", sites, pairs.filter(|(from, to)| from != to).collect()).set("between", &names)
    }

    fn new(name: &str, sites: &[&Site], links: Vec<(&'static str, &'static str)>) -> Self {
        let clusters = sites.iter().map(|site| (site.client.name, json!({ "bootstrap": site.bootstrap() }))).collect();
        Self {
            name: scoped(name),
            clusters,
            variables: Vec::new(),
            links,
            replicate: json!({ "topics": [scoped(".*")] }),
            workers: json!({}),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: scoped(name), ..self }
    }

    /// Covers one topic only, under a name of its own.
    pub fn only(self, topic: &Topic) -> Self {
        Self { name: topic.name().into(), ..self.set("topics", [topic.name()]) }
    }

    /// Gives a cluster's name the address of another site.
    pub fn pointing(mut self, cluster: &'static str, at: &Site) -> Self {
        self.clusters.insert(cluster, json!({ "bootstrap": at.bootstrap() }));
        self
    }

    /// Replaces a cluster's settings.
    pub fn reaching(mut self, site: &Site, settings: Value) -> Self {
        self.clusters.insert(site.client.name, settings);
        self
    }

    pub fn with_variable(mut self, name: &'static str, value: &str) -> Self {
        self.variables.push((name, value.into()));
        self
    }

    /// Gives a cluster an address that has just been closed, as if its site were down.
    pub fn without(mut self, cluster: &'static str) -> Self {
        let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        self.clusters.insert(cluster, json!({ "bootstrap": closed }));
        self
    }

    /// Sets a key under `replicate`.
    pub fn set(mut self, key: &str, value: impl Serialize) -> Self {
        self.replicate[key] = json!(value);
        self
    }

    /// Sets a key under `workers`.
    pub fn set_worker(mut self, key: &str, value: impl Serialize) -> Self {
        self.workers[key] = json!(value);
        self
    }

    /// Syncs all of the calling test's groups.
    pub fn with_groups(self) -> Self {
        self.set("groups", [scoped(".*")])
    }

    /// Lets a worker take the place of a killed one at once, with no wait for its session to time out.
    pub fn with_static_worker(self) -> Self {
        self.set_worker("instance_id", "only")
    }

    /// Starts a worker, and waits until every direction is reading.
    #[track_caller]
    pub fn run(&self) -> Worker {
        let worker = self.spawn();
        for cluster in self.clusters.keys() {
            worker.await_sources(cluster, self.links.iter().filter(|(from, _)| from == cluster).count());
        }
        worker
    }

    /// Starts a worker, and does not wait for it.
    pub fn spawn(&self) -> Worker {
        self.spawn_with(&[])
    }

    /// Starts a worker with more arguments after the file.
    pub fn spawn_with(&self, arguments: &[&str]) -> Worker {
        Worker::of_command("run", &self.yaml(), arguments, &self.variables)
    }

    /// Starts two workers on a pipeline that has one partition. Returns the one that reads it, and the spare.
    pub fn run_with_spare(&self) -> [Worker; 2] {
        let mut workers = [self.run(), self.spawn()];
        let source = self.links[0].0;
        workers[1].await_sources(source, 1);
        await_eq(
            "the workers to read one partition",
            || workers.iter().map(|it| it.share_of(source)).sum::<usize>(),
            1,
        );
        workers.sort_by_key(|worker| worker.share_of(source) == 0);
        workers
    }

    pub fn yaml(&self) -> String {
        let Self { name, replicate, workers, .. } = self;
        let clusters = json!(self.clusters);
        format!("name: {name}\nclusters: {clusters}\nreplicate: {replicate}\nworkers: {workers}\n")
    }

    /// The group in which the direction from `source` to `target` shows how far it has copied.
    pub fn progress(&self, source: &Topic, target: &Topic) -> Group {
        self.progress_towards(source, target.client.name)
    }

    /// Waits until each of `topics` holds what was written to all of them, and twinlog has nothing left to write.
    #[track_caller]
    pub fn await_settled(&self, topics: &[&Topic]) {
        await_mirrored(topics);
        // An echo would be written only once the copies have been read in their turn.
        self.await_drained(topics);
        await_mirrored(topics);
    }

    /// Waits until every direction that reads one of `topics` has dealt with all its records, copies included.
    #[track_caller]
    pub fn await_drained(&self, topics: &[&Topic]) {
        for topic in topics {
            for (_, to) in self.links.iter().filter(|(from, _)| *from == topic.client.name) {
                self.progress_towards(topic, to).await_no_lag();
            }
        }
    }

    fn progress_towards(&self, source: &Topic, to: &str) -> Group {
        source.group_named(&format!("twinlog.{}.{}_to_{to}_read.progress", self.name, source.client.name))
    }
}
