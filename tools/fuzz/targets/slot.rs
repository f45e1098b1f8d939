//! The entries of the state topic, and the runs that they hold.
#![no_main]

use libfuzzer_sys::fuzz_target;
use twinlog_replication::fuzz::{sample_slot, slot};

fuzz_target!(init: twinlog_fuzz::seed("slot", [sample_slot()]), |input: &[u8]| drop(slot(input)));
