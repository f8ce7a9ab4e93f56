//! `freshmq bench` for a NATS server, so that the same code measures both.

mod nats;

use std::process::ExitCode;

use clap::Parser;
use freshmq::cli::bench;

/// Measures fan-out on a NATS server, with the flags and output of `freshmq bench`.
#[derive(Parser)]
struct Command {
    #[command(flatten)]
    load: bench::Arguments,
}

fn main() -> ExitCode {
    match bench::run::<nats::Nats>(&Command::parse().load) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
