//! What arrives on the target when nothing goes wrong.

mod a_batch_too_big_for_the_target_is_split;
mod a_copy_is_never_copied_back;
mod awkward_batches_are_copied_faithfully;
mod batches_cross_unopened;
mod copying_begins_where_start_says;
mod foreign_copies_wait_for_a_decision;
mod null_and_empty_stay_distinct;
mod only_committed_records_are_copied;
mod producer_ids_stay_at_home;
mod records_on_both_sides_wait_for_start;
mod three_sites_each_hold_every_record_once;
mod tiny_batches_are_merged;
