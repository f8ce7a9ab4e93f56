//! `freshmq bench`: load on a topic or a queue, and a check of every delivery.
//! `docs/bench.md` gives the method.

mod amqp;
mod arguments;
mod audit;
mod body;
mod confirms;
mod connection;
mod cpu;
mod ledger;
mod load;
mod measure;
mod pace;
mod publishers;
mod queue_ledger;
mod report;
mod setup;
mod wire;

use std::io::{Write, stdout};

use anyhow::{Result, bail};

pub use amqp::Amqp;
pub use arguments::{Arguments, Settlement};
pub use confirms::Confirms;
pub use wire::{Part, Wire};

/// Runs the load over `W` and prints its report. A void run is an error, after the report.
pub fn run<W: Wire>(arguments: &Arguments) -> Result<()> {
    super::raise_descriptor_limit();
    let report = measure::run::<W>(arguments)?;
    if arguments.json {
        writeln!(stdout(), "{}", serde_json::to_string(&report)?)?;
    } else {
        write!(stdout(), "{report}")?;
    }
    if let Some(reason) = report.void_reason {
        bail!("the run is void: {reason}");
    }
    Ok(())
}
