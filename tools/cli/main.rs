//! The `twinlog` binary: the command line with the built-in operators.

use std::process::ExitCode;

fn main() -> ExitCode {
    twinlog::main(twinlog::operators())
}
