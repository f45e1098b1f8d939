//! A checkpoint, and the source's and the mirror's parts of it.
#![no_main]

use libfuzzer_sys::fuzz_target;
use twinlog_replication::fuzz::{checkpoint, sample_checkpoints};

fuzz_target!(init: twinlog_fuzz::seed("checkpoint", sample_checkpoints()), |input: &[u8]| checkpoint(input));
