//! Audits one partition record by record.

use twinlog_engine::{Offset, Result};
use twinlog_kafka::Place;

use super::compare::{Comparison, Cuts, Log, Rules};
use super::log::Side;
use super::plan::{Bounds, Plan, timestamp_before};
use super::report::{Kind, Span, Tally};

const WINDOW: usize = 16_384;

pub(super) async fn compare(
    plan: &Plan<'_>,
    [source, target]: [&Side<'_>; 2],
    bounds: Bounds,
    watcher: &dyn Fn(Offset),
) -> Result<Tally> {
    let (since, restamps) = (plan.since, bounds.policy.target_restamps);
    let place = since.map_or(Place::Start, Place::Time);
    let offsets = async {
        tokio::try_join!(source.offset(place), target.offset(place), target.offset(Place::Start), target.end())
    };
    let (offsets, taken_over_at) = tokio::join!(offsets, plan.taken_over_at(&source.partition));
    let (source_start, target_start, oldest_on_target, target_end) = offsets?;
    let taken_over_at = taken_over_at.unwrap_or(0).min(bounds.source_end);
    let not_ours = source_start..taken_over_at.max(source_start);
    let has_expired = oldest_on_target > 0 && oldest_on_target == target_start;

    let (carries, wrote) = (|header: &_| plan.carries(header), |header: &_| plan.wrote(header));
    let mut records = source.read(not_ours.end..bounds.source_end, &carries).watched_by(watcher);
    if let Some(since) = since {
        records.begin_at_time(since).await?;
    }
    // Where the target restamps, a time does not name the same record on both sides.
    let copies_are_cut = has_expired || plan.begins_late() || since.is_some() && restamps;
    let cuts = Cuts { source: source_start > 0 || since.is_some(), copies: copies_are_cut };
    let rules = Rules { cuts, with_timestamps: !restamps, due_below: bounds.target_end, window: WINDOW };
    let mut comparison = Comparison::new(records, target.read(target_start..target_end, &wrote), rules);
    let mut wait = plan.wait();
    while !comparison.advance().await? && wait.goes_on(comparison.matched()).await {
        comparison.copies().extend().await?;
    }
    let mut tally = comparison.finish().await?;
    if !not_ours.is_empty() {
        let count = not_ours.end.abs_diff(not_ours.start);
        tally.add(Kind::OlderOnSource, Span { first: not_ours.start, last: not_ours.end - 1, count });
    }

    // With no copy to go by, only the records' age can tell that none is due.
    let last_uncopied = tally.findings.get(&Kind::NotYetCopied).and_then(|finding| finding.offsets.last());
    if let Some(&Span { last, .. }) = last_uncopied.filter(|_| tally.compared == 0) {
        let kept_from = bounds.policy.target_retention.filter(|_| has_expired).map(timestamp_before);
        if let Some(due_from) = kept_from.max(plan.start_time())
            && source.offset(Place::Time(due_from)).await? > last
        {
            tally.refile(Kind::NotYetCopied, Kind::OlderOnSource);
        }
    }
    Ok(tally)
}

/// For a partition that the target does not have.
pub(super) async fn count_as_missing(plan: &Plan<'_>, source: &Side<'_>, bounds: Bounds) -> Result<Tally> {
    let (carries, mut lost) = (|header: &_| plan.carries(header), Span::default());
    let start = source.offset(Place::Start).await?;
    let mut records = source.read(start..bounds.source_end, &carries);
    while let Some(chunk) = records.next().await? {
        let (first, last) = (chunk.header().base_offset.max(start), chunk.header().end_offset - 1);
        lost.join(Span { first, last, count: chunk.len() as u64 });
    }
    let note = format!("{} has no such partition, or twinlog is not authorized to see it", plan.route.link.to.name());
    let mut tally = Tally { compared: lost.count, note: Some(note), ..Tally::default() };
    tally.add(Kind::Missing, lost);
    Ok(tally)
}
