//! The `twinlog` binary: the command line with the built-in operators.

use std::process::ExitCode;

/// The system's allocator hands large buffers back to the kernel, which must then map and zero them for each fetch.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    twinlog::main(twinlog::operators())
}
