//! `twinlog translate`: for consumers that keep their own offsets.

use std::sync::Arc;

use anyhow::Context;
use serde::Serialize;
use twinlog_engine::operator::slot_of;
use twinlog_engine::pipeline::{Pipeline, Unknown};
use twinlog_engine::{Offset, Result};
use twinlog_kafka::{Isolation, Place};

use crate::mesh::Mesh;
use crate::offset_sync::{Placing, Survey};
use crate::state::PIPELINE_SLOT;

pub struct Request<'a> {
    /// `TOPIC/PARTITION`.
    pub partition: &'a str,
    /// The next offset to read on `from`.
    pub offset: Offset,
    pub from: &'a str,
    pub to: &'a str,
}

#[derive(Serialize)]
pub struct Translation<'a> {
    pub topic: Arc<str>,
    pub partition: i32,
    pub from: &'a str,
    pub to: &'a str,
    pub offset: Offset,
    pub translated: Offset,
    pub replay: Offset,
    /// How many unread records `to` does not have.
    pub skip: Offset,
}

pub async fn translate<'a>(pipeline: &Pipeline, request: &Request<'a>) -> Result<Translation<'a>> {
    let &Request { offset, from, to, .. } = request;
    let (mesh, mut candidates) = (Mesh::of(pipeline)?, Vec::new());
    for route in mesh.routes_between(from, to)? {
        candidates
            .extend(route.partitions().await?.into_iter().map(|partition| (partition.to_string(), partition, route)));
    }
    Unknown::check("partition", request.partition, candidates.iter().map(|(name, ..)| &**name))?;
    let (name, source, route) = candidates.iter().find(|(name, ..)| name == request.partition).expect("it is known");
    let no_sync = || Unknown::because(format!("no `offset_sync` records where {name} lands on {to}"));
    let (sync, link) = (route.sync.as_ref().ok_or_else(no_sync)?, &route.link);
    let end = link.from.client.offset(source, Place::End(Isolation::Uncommitted)).await?;
    if !(0..=end).contains(&offset) {
        return Err(Unknown::because(format!("{name} on {from} ends at {end}, so it has no offset {offset}")).into());
    }

    link.check_ids().await?;
    let (mut here, mut there) = tokio::try_join!(Survey::list(&link.from), Survey::list(&link.to))?;
    let slots = [PIPELINE_SLOT, slot_of(&source.topic, source.index)].into();
    // State that cannot be read only moves the result back, but then it is of little use.
    tokio::join!(here.read_state(&slots), there.read_state(&slots));
    there.unread_slots.drain().next().map_or(Ok(()), |(_, error)| Err(error))?;
    let placing = Placing::find(sync, source, &here, &there).await?;
    let mut placing = placing.with_context(|| format!("another pipeline copies {name} to {to}"))?;
    placing.find_source_starts(sync, source, offset).await?;
    let translated = placing.translate(offset);
    let replay = placing.routes.replay(offset, translated);
    Ok(Translation {
        topic: source.topic.clone(),
        partition: source.index,
        from,
        to,
        offset,
        translated,
        replay,
        skip: placing.skipped(offset),
    })
}
