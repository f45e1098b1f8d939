//! The `twinlog` binary: the command line with the built-in operators.

use std::process::ExitCode;

/// With thousands of partitions, the system's allocator takes over a third of a worker's CPU time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    twinlog::main(twinlog::operators())
}
