//! Runs each operator's own checks, and keeps the problems that do not merely follow from earlier ones.

use super::problem::Report;
use super::value::Value;
use super::{Pipeline, Place, Shared};

pub(super) fn settings(pipeline: &Pipeline, is_whole: bool, report: &mut Report) {
    let is_sound = is_whole && pipeline.nodes().all(|node| !node.settings.value.is_damaged());
    let shared = Shared::default();
    let mut sources_by_node = vec![Vec::new(); pipeline.graph.node_count()];
    for flow in &pipeline.flows {
        flow.iter().for_each(|node| sources_by_node[node.index()].push(Some(flow[0])));
    }
    for (index, mut sources) in pipeline.graph.node_indices().zip(sources_by_node) {
        let node = &pipeline.graph[index];
        let Some(config) = &node.config else { continue };
        if sources.is_empty() {
            sources.push(None);
        }
        for source in sources {
            let place = Place::new(pipeline, index, source, &shared);
            for problem in config.check(&place) {
                let quoted = node.settings.value.quoted_by(&problem).and_then(Value::text);
                let names_a_casualty = quoted.is_some_and(|name| pipeline.header.lost_names.contains(name));
                // Among damaged neighbours, trust only a complaint about what the user wrote. A stand-in is empty.
                let is_doubtful = !is_sound && place.has_seen_neighbours();
                let is_guesswork = is_doubtful && (quoted.is_none() || problem.message.contains("``"));
                if !names_a_casualty && !is_guesswork {
                    node.settings.value.report(problem, node.settings.at, report);
                }
            }
        }
    }
}
