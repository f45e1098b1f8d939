//! Workers that start, stop, crash and share.

mod a_duplicate_instance_id_is_named;
mod a_former_owner_is_fenced;
mod a_killed_worker_loses_and_repeats_nothing;
mod a_spare_worker_stands_by_and_takes_over;
mod each_site_can_run_its_own_direction;
mod every_assignor_gives_a_partition_one_reader;
mod sigterm_drains_and_checkpoints;
mod workers_share_the_partitions;
