//! `twinlog rejoin`: a lost site is back. What it never sent may be hours old, so a person decides where that goes.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::ensure;
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use twinlog_engine::batch::{Codec, Record};
use twinlog_engine::operator::{Partition, Saved};
use twinlog_engine::pipeline::Pipeline;
use twinlog_engine::{Offset, Result};
use twinlog_kafka::{Isolation, Place};

use super::release;
use super::stranded::Search;
use crate::clock;
use crate::mesh::{Mesh, Refusal};
use crate::moves::name_groups;
use crate::moves::rehome::confirm_groups;
use crate::route::Route;
use crate::side_topic::{self, SideTopic};
use crate::source::Cursor;
use crate::state::{View, decode, encode};

/// The topic that diverted records go to, on the cluster that lacks them.
pub const STRANDED: &str = "twinlog.stranded";

const PARTITIONS_AT_ONCE: usize = 64;
/// How many records of a partition `show_data` shows.
const SHOWN: usize = 100;

pub struct Request<'a> {
    pub cluster: &'a str,
    /// [`Action::Show`], [`Action::Copy`] or [`Action::Divert`].
    pub action: Action,
    pub show_data: bool,
    pub dry_run: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Show,
    Copy,
    Divert,
    /// Nothing was stranded, so there was nothing to decide.
    Release,
    /// The cluster does not count as lost.
    None,
}

#[derive(Serialize)]
pub struct Report {
    pub dry_run: bool,
    pub action: Action,
    pub stranded: Vec<Stretch>,
}

/// What one partition has that another cluster lacks.
#[derive(Serialize)]
pub struct Stretch {
    pub to: String,
    pub topic: Arc<str>,
    pub partition: i32,
    pub records: u64,
    pub offsets: Range<Offset>,
    /// By the records' own timestamps.
    pub oldest: Option<String>,
    pub newest: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub data: Vec<Data>,
}

#[derive(Serialize)]
pub struct Data {
    pub offset: Offset,
    pub key: Option<String>,
    pub value: Option<String>,
}

pub async fn rejoin(pipeline: &Pipeline, request: &Request<'_>) -> Result<Report> {
    let (&Request { cluster, dry_run, .. }, mesh) = (request, Mesh::of(pipeline)?);
    let mut held = Vec::new();
    mesh.site(cluster)?;
    for route in mesh.routes_from(cluster) {
        mesh.load_site(&route.link.to).await?;
        if route.link.lost_at()?.is_some() {
            route.link.check_ids().await?;
            held.push(route);
        }
    }
    for route in &held {
        check_transactions_have_ended(route).await?;
    }
    // Looking changes nothing, so it need not wait for the consumers.
    let check_groups =
        async || stream::iter(&held).then(|route| check_groups_have_left(route)).try_collect::<()>().await;
    if request.action != Action::Show {
        check_groups().await?;
    }
    let mut stranded = Vec::new();
    for route in &held {
        stranded.extend(go_through(route, request).await?);
    }
    let action = match request.action {
        _ if held.is_empty() => Action::None,
        _ if stranded.is_empty() => check_groups().await.map(|()| Action::Release)?,
        action => action,
    };
    for route in held.iter().filter(|_| action != Action::Show && !dry_run) {
        confirm_groups(route).await?;
        release(&route.link).await?;
    }
    Ok(Report { dry_run, action, stranded })
}

/// Members decide a group's side, so those that were never stopped would bring their old offsets back.
async fn check_groups_have_left(route: &Route) -> Result<()> {
    let (link, members) = (&route.link, route.link.from.client.groups().await?);
    let id = link.from.client.metadata().await?.cluster_id.clone();
    let running = link.to.state.gather(|view: &View| {
        let moved = view.groups.iter().filter(|(_, record)| record.active != id).map(|(key, _)| key.group.clone());
        moved
            .filter(|group| {
                members.get(&**group) == Some(&true) && route.group_sync().is_some_and(|sync| sync.groups.covers(group))
            })
            .collect()
    });
    match name_groups(running.iter().map(|group| &**group)) {
        Some(groups) => {
            Err(Refusal(format!("the members of {groups} on {} must be stopped first", link.from.name())).into())
        }
        None => Ok(()),
    }
}

/// An open transaction hides all records after it, which would be let through unseen.
async fn check_transactions_have_ended(route: &Route) -> Result<()> {
    let (client, partitions) = (&route.link.from.client, route.partitions().await?);
    let check = async |partition: &Partition| {
        let end = client.offset(partition, Place::End(Isolation::Uncommitted)).await?;
        let visible = client.offset(partition, Place::End(Isolation::Committed)).await?;
        let (cluster, wait) = (client.name(), "wait until it times out, or abort it");
        ensure!(
            visible >= end,
            Refusal(format!("{partition} on {cluster} has an open transaction at offset {visible}; {wait}"))
        );
        Ok(())
    };
    try_join_all(partitions.iter().map(check)).await.map(drop)
}

async fn go_through(route: &Route, request: &Request<'_>) -> Result<Vec<Stretch>> {
    let (search, partitions) = (Search::new(route), route.partitions().await?);
    let is_diverting = request.action == Action::Divert && !request.dry_run;
    let side_topic = if is_diverting { Some(SideTopic::open(&*route.link.to.client, STRANDED).await?) } else { None };
    let reason = format!("stranded on {}", route.link.from.name());

    let go_through_partition = async |partition: &Partition| {
        let saved = search.locate(partition, route.checkpoint(partition).await?).await?;
        let (mut stranded, mut tally) = (search.open(partition, &saved).await?, Tally::default());
        while let Some(mut records) = Some(stranded.next().await?).filter(|records| !records.is_empty()) {
            tally.add(&records, request.show_data);
            if let Some(topic) = &side_topic {
                records.iter_mut().for_each(|record| side_topic::label(record, partition, record.offset(), &reason));
                topic.write(&records, Codec::Lz4).await?;
            }
        }
        if is_diverting && tally.records > 0 {
            let diverted = pass_over(saved, &tally)?;
            route.change_checkpoint(partition, |_| Ok(Some(diverted.clone()))).await?;
        }
        anyhow::Ok(tally.into_stretch(route, partition))
    };
    let stretches: Vec<_> =
        stream::iter(&partitions).map(go_through_partition).buffered(PARTITIONS_AT_ONCE).try_collect().await?;
    Ok(stretches.into_iter().flatten().collect())
}

/// The lane still starts at its checkpoint, to account for the copies that were made after it.
fn pass_over(mut saved: Saved, tally: &Tally) -> Result<Saved> {
    let mut cursor: Cursor = decode(&saved.source)?;
    let is_continued = cursor.diverted.end > saved.offset;
    cursor.diverted = (if is_continued { cursor.diverted.start } else { tally.offsets.start })..tally.offsets.end;
    cursor.counts.skipped += tally.records;
    saved.source = encode(&cursor);
    Ok(saved)
}

#[derive(Default)]
struct Tally {
    records: u64,
    offsets: Range<Offset>,
    times: Option<(u64, u64)>,
    data: Vec<Data>,
}

impl Tally {
    fn add(&mut self, records: &[Record], show_data: bool) {
        for record in records {
            let offset = record.offset();
            self.offsets = (if self.records == 0 { offset } else { self.offsets.start })..offset + 1;
            self.records += 1;
            if let Ok(time) = u64::try_from(record.timestamp) {
                self.times =
                    Some(self.times.map_or((time, time), |(oldest, newest)| (oldest.min(time), newest.max(time))));
            }
            if show_data && self.data.len() < SHOWN {
                let [key, value] = [&record.key, &record.value]
                    .map(|bytes| bytes.as_deref().map(|it| String::from_utf8_lossy(it).into()));
                self.data.push(Data { offset, key, value });
            }
        }
    }

    fn into_stretch(self, route: &Route, partition: &Partition) -> Option<Stretch> {
        let Self { records, offsets, times, data } = self;
        let text = |millis| clock::text(UNIX_EPOCH + Duration::from_millis(millis));
        let (oldest, newest) = times.map(|(oldest, newest)| (text(oldest), text(newest))).unzip();
        let (to, topic) = (route.link.to.name().to_owned(), partition.topic.clone());
        (records > 0).then_some(Stretch {
            to,
            topic,
            partition: partition.index,
            records,
            offsets,
            oldest,
            newest,
            data,
        })
    }
}
