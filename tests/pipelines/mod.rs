//! Pipelines as users write them.

mod active_active_mirrors_records_and_moves_a_group;
mod hand_written_operators_do_what_replicate_does;
