//! `stagelog completions`: the script with which a shell completes this command.

use std::io::{self, Write};

use clap::CommandFactory;
use clap_complete::{Generator, Shell};

const EXAMPLES: &str = "\
Examples:
  eval \"$(stagelog completions bash)\"          In ~/.bashrc
  stagelog completions zsh > _stagelog         For a folder in $fpath
  stagelog completions fish > stagelog.fish    For ~/.config/fish/completions";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The shell that will read the script
    shell: Shell,
}

pub fn run(Arguments { shell }: &Arguments, out: &mut impl Write) -> io::Result<()> {
    let mut command = crate::Cli::command().bin_name("stagelog");
    command.build();
    shell.try_generate(&command, out)
}
