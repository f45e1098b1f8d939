//! `twinlog completions`: the script that lets a shell complete commands and options.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::Command;
use crate::output::print;

pub fn completions(shell: Shell) -> Result<()> {
    // Not straight to stdout, where a closed pipe would make the generator panic.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "twinlog", &mut script);
    print(String::from_utf8(script)?.trim_end())
}
