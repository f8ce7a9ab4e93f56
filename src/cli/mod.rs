//! The `freshmq` command.

use std::process::ExitCode;

use clap::Parser;

/// A thread-per-core message broker for price feeds.
#[derive(Parser)]
#[command(name = "freshmq", version)]
struct Arguments {}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    Arguments::parse();
    ExitCode::SUCCESS
}
