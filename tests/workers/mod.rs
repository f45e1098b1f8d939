//! Workers that start, stop, crash and share.

mod a_killed_worker_loses_and_repeats_nothing;
mod sigterm_drains_and_checkpoints;
mod workers_share_the_partitions;
