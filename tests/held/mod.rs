//! Held partitions, and `twinlog resume`.

mod a_skipped_record_goes_to_the_dead_letters;
mod oversized;
mod resume_cuts_the_back_off_short;
mod resume_leaves_alone_what_is_not_held;
mod resume_takes_the_decision_that_a_hold_waits_for;
mod the_reason_outlives_the_worker;
