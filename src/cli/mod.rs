//! The `freshmq` command.

mod access;
mod admin;
pub mod bench;
pub mod broker_url;
mod config;
mod defines;
mod demo;
mod exit;
mod feed;
mod overrides;
mod password;
mod printable;
mod publish;
mod remote;
mod screen;
mod serve;
mod store;
mod subscribe;
mod text;
mod text_file;
mod tls_flags;
mod user;
mod waker;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use rustix::process::{Resource, getrlimit, setrlimit};

/// A thread-per-core message broker for price feeds.
#[derive(Parser)]
#[command(name = "freshmq", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the broker
    Serve(serve::Arguments),
    #[command(flatten)]
    Admin(admin::Command),
    /// Report what becomes of every setting in a config file
    Check(config::check::Arguments),
    /// Show the policy that a config file gives a queue or a topic
    Explain(config::explain::Arguments),
    /// Print a config file as TOML that gives the same policies
    Migrate(config::Input),
    /// Watch a fast and a slow subscriber share a generated price feed
    Demo(demo::Arguments),
    /// Send messages to a topic or a queue on any AMQP 1.0 broker
    Pub(publish::Arguments),
    /// Print the messages of a topic or a queue on any AMQP 1.0 broker
    Sub(subscribe::Arguments),
    /// Measure throughput and latency on any broker, over AMQP 1.0, OpenWire or STOMP
    Bench(bench::Arguments),
    /// Add, remove and list the users who may log in
    User(user::Arguments),
    /// Check or repair a data directory
    Store(store::Arguments),
    /// Print the script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let result = match Arguments::parse().command {
        Command::Serve(arguments) => serve::run(arguments),
        Command::Admin(command) => admin::run(command),
        Command::Check(arguments) => config::check::run(&arguments),
        Command::Explain(arguments) => config::explain::run(&arguments),
        Command::Migrate(input) => config::migrate::run(&input),
        Command::Demo(arguments) => demo::run(arguments),
        Command::Pub(arguments) => publish::run(arguments),
        Command::Sub(arguments) => subscribe::run(arguments),
        Command::Bench(arguments) => bench::run_by_scheme(&arguments),
        Command::User(arguments) => user::run(arguments),
        Command::Store(arguments) => store::run(arguments),
        Command::Completions { shell } => print_completions(shell),
    };
    result.map_or_else(|error| exit::report(&error), |()| ExitCode::SUCCESS)
}

pub fn command() -> clap::Command {
    Arguments::command()
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "freshmq", &mut script);
    Ok(exit::unless_unread(io::stdout().write_all(&script))?)
}

/// The usual soft limit of 1,024 descriptors is for programs that use `select`.
fn raise_descriptor_limit() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    // Running out under the old limit is reported where it happens.
    let _ = setrlimit(Resource::Nofile, limit);
}
