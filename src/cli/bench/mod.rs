//! `freshmq bench`: load on a topic or a queue, and a check of every delivery.
//! `docs/bench.md` gives the method.

mod amqp;
mod arguments;
mod audit;
mod body;
mod compare;
mod confirms;
mod connection;
mod cpu;
mod given;
mod histogram_log;
mod ledger;
mod load;
mod measure;
mod openwire;
mod outbox;
mod pace;
mod plan;
mod plot;
mod publishers;
mod queue_ledger;
mod replay;
mod report;
mod runs;
mod saved;
mod scenario;
mod setup;
mod stomp;
mod sweep;
mod wire;

use anyhow::{Result, bail};

use arguments::Command;
pub use arguments::{Arguments, Settlement};
pub use confirms::Confirms;
use plan::Plan;
use report::Report;
#[cfg(feature = "internals")]
pub use scenario::keys as scenario_keys;
pub use wire::{Part, Wire};

/// Runs each load in the protocol that its URL names.
pub fn run_by_scheme(arguments: &Arguments) -> Result<()> {
    run_with(arguments, measure_by_scheme)
}

/// Runs the load over `W` and prints its report. A void run is an error, after the report.
#[cfg(feature = "internals")]
pub fn run<W: Wire>(arguments: &Arguments) -> Result<()> {
    run_with(arguments, measure::run::<W>)
}

fn run_with(arguments: &Arguments, measure: runs::Measure) -> Result<()> {
    if let Some(Command::Compare(arguments)) = &arguments.command {
        return compare::run(arguments);
    }
    super::raise_descriptor_limit();
    runs::run(arguments, measure)
}

fn measure_by_scheme(arguments: &Arguments, plan: &Plan) -> Result<Report> {
    let url = arguments.url.as_deref().unwrap_or("amqp:");
    match url.split(':').next() {
        Some("amqp" | "amqps" | "amqp+ssl") => measure::run::<amqp::Amqp>(arguments, plan),
        Some("openwire" | "tcp" | "ssl") => measure::run::<openwire::OpenWire>(arguments, plan),
        Some("stomp" | "stomp+ssl") => measure::run::<stomp::Stomp>(arguments, plan),
        _ => bail!(
            "the URL must start with amqp://, openwire://, tcp:// or stomp://, or for TLS with amqps://, ssl:// or stomp+ssl://"
        ),
    }
}
