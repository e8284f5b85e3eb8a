//! `warplift completions`: a shell's script for the subcommands and their options.

use std::io::{self, Write};

use anyhow::Result;
use clap::Command;
use clap_complete::Shell;

pub fn print(shell: Shell, whole: &Command) -> Result<()> {
    // The generators would offer hidden subcommands too.
    let shown = whole.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut command =
        Command::new("warplift").version(env!("CARGO_PKG_VERSION")).subcommands(shown);
    // They would also panic if the reader left early.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "warplift", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
