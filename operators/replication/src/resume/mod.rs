//! `twinlog resume`: releases held partitions.
//!
//! It changes a checkpoint as a worker does, under a claim of its own, so it is safe beside running workers.

mod dead_letter;

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, ensure};
use futures::future::try_join_all;
use serde::Serialize;
use twinlog_engine::operator::{Partition, Saved, Store};
use twinlog_engine::pipeline::{Pipeline, Unknown};
use twinlog_engine::{Offset, Result};
use twinlog_kafka::Place;

pub use self::dead_letter::DEAD_LETTERS;
use self::dead_letter::DeadLetter;
use crate::mirror::start_over;
use crate::remedy::Remedy;
use crate::route::Route;
use crate::source::Cursor;

pub struct Request<'a> {
    /// `TOPIC` or `TOPIC/PARTITION`.
    pub held: &'a str,
    /// Leaves out the links that read other clusters.
    pub from: Option<&'a str>,
    pub skip_record: bool,
    pub dry_run: bool,
}

/// One partition that was held.
#[derive(Serialize)]
pub struct Outcome {
    pub from: String,
    pub to: String,
    pub topic: Arc<str>,
    pub partition: i32,
    pub offset: Option<Offset>,
    pub reason: String,
    #[serde(flatten)]
    pub action: Action,
}

#[derive(PartialEq, Serialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    Retry,
    TakeOver,
    CopyAgain {
        duplicates: u64,
    },
    Skip {
        offsets: Range<Offset>,
    },
    /// A skip was asked for, and refused.
    NoRecordAtFault,
    /// Copying the source's own records again would leave out those of other origins.
    NeedsRebuild,
}

impl Action {
    /// Whether the partition stays held.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::NoRecordAtFault | Self::NeedsRebuild)
    }
}

pub async fn resume(pipeline: &Pipeline, request: &Request<'_>) -> Result<Vec<Outcome>> {
    let mut routes = Route::all(pipeline)?;
    if let Some(from) = request.from {
        Unknown::check("cluster to read", from, routes.iter().map(|route| route.link.from.name()))?;
        routes.retain(|route| route.link.from.name() == from);
    }
    let metadata = try_join_all(routes.iter().map(|route| route.link.from.client.metadata())).await?;
    let mut partitions = Vec::new();
    for (route, metadata) in routes.iter().zip(&metadata) {
        partitions.extend(route.topics.partitions(metadata).into_iter().map(|partition| (route, partition)));
    }
    let is_one = request.held.contains('/');
    let name = |partition: &Partition| if is_one { partition.to_string() } else { partition.topic.to_string() };
    let names: Vec<_> = partitions.iter().map(|(_, partition)| name(partition)).collect();
    Unknown::check(if is_one { "partition" } else { "topic" }, request.held, names.iter().map(String::as_str))?;

    let named = partitions.iter().filter(|(_, partition)| name(partition) == request.held);
    let outcomes = try_join_all(named.map(|(route, partition)| release(route, partition, request))).await?;
    Ok(outcomes.into_iter().flatten().collect())
}

async fn release(route: &Route, partition: &Partition, request: &Request<'_>) -> Result<Option<Outcome>> {
    let saved = route.store.peek(partition).await?;
    let Some(held) = route.store.held(partition)? else { return Ok(None) };
    let action = match (held.remedy, request.skip_record) {
        // Anything between the checkpoint and the record would be skipped with it.
        (Remedy::Skip(offset), true) if saved.is_some_and(|saved| saved.offset == offset) => {
            let letter = DeadLetter::read(&*route.link.from.client, partition, offset, &held.reason).await?;
            if !request.dry_run {
                letter.write(&*route.link.from.client).await?;
                route.change_checkpoint(partition, |saved| skip(saved, &letter.offsets)).await?;
            }
            Action::Skip { offsets: letter.offsets }
        }
        (_, true) => Action::NoRecordAtFault,
        (Remedy::Wait | Remedy::Retry | Remedy::Skip(_), false) => Action::Retry,
        (Remedy::Rebuild, false) => Action::NeedsRebuild,
        (Remedy::TakeOver, false) => {
            if !request.dry_run {
                route.take_over(partition).await?;
            }
            Action::TakeOver
        }
        (Remedy::CopyAgain(duplicates), false) => {
            if !request.dry_run {
                let start = route.link.from.client.offset(partition, Place::Start).await?;
                route
                    .change_checkpoint(partition, |saved| start_over(saved, partition, start, duplicates).map(Some))
                    .await?;
            }
            Action::CopyAgain { duplicates }
        }
    };
    if !request.dry_run && !action.is_refusal() {
        route.store.set_held(partition, None).await?;
    }
    Ok(Some(Outcome {
        from: route.link.from.name().to_owned(),
        to: route.link.to.name().to_owned(),
        topic: partition.topic.clone(),
        partition: partition.index,
        offset: held.offset,
        reason: held.reason,
        action,
    }))
}

fn skip(saved: Option<Saved>, offsets: &Range<Offset>) -> Result<Option<Saved>> {
    let mut saved = saved.context("the checkpoint has gone")?;
    if saved.offset >= offsets.end {
        return Ok(None);
    }
    ensure!(saved.offset == offsets.start, "the checkpoint has moved to {}, so nothing was skipped", saved.offset);
    Cursor::after_jump(&mut saved, |cursor| cursor.counts.skipped += offsets.end.abs_diff(offsets.start))?;
    saved.offset = offsets.end;
    Ok(Some(saved))
}
