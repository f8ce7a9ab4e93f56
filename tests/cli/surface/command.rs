//! The commands, with their arguments, variables and exit statuses.

use clap::{Arg, ArgAction, Command};

use super::{Lines, assert_snapshot};
use crate::http::Api;
use crate::process::{Process, file, path};

#[test]
fn the_commands_are_as_promised() {
    let (mut command, mut lines) = (freshmq::cli::command(), statuses());
    command.build();
    describe("freshmq", &command, None, &mut lines);
    assert_snapshot("command", &lines);
}

fn describe(name: &str, command: &Command, parent: Option<&Command>, lines: &mut Lines) {
    lines.insert(name.to_owned());
    for argument in command.get_arguments() {
        let mut above = parent.into_iter().flat_map(Command::get_arguments);
        if !above.any(|own| own.get_id() == argument.get_id() && is_passed_down(own)) {
            lines.extend(promises(name, argument));
        }
    }
    for own in (command.get_subcommands()).filter(|own| own.get_name() != "help") {
        let name = format!("{name} {}", own.get_name());
        describe(&name, own, Some(command), lines);
    }
}

fn is_passed_down(argument: &Arg) -> bool {
    argument.is_global_set() || argument.get_id() == "help"
}

fn promises(command: &str, argument: &Arg) -> Vec<String> {
    let name = match (argument.get_long(), argument.get_short()) {
        (Some(long), _) => format!("--{long}"),
        (None, Some(short)) => format!("-{short}"),
        (None, None) => format!("argument {}", argument.get_index().unwrap()),
    };
    let mut facts = Vec::new();
    if argument.get_action().takes_values() {
        let count = argument.get_num_args().unwrap();
        facts.push(match (argument.get_action(), count.min_values()) {
            (ArgAction::Append, _) => "takes values".to_owned(),
            (_, 0) => "may take a value".to_owned(),
            _ => "takes a value".to_owned(),
        });
        let words = argument.get_possible_values().into_iter();
        facts.extend(words.map(|word| format!("may be {}", word.get_name())));
        let defaults = argument.get_default_values().iter();
        facts.extend(defaults.map(|value| format!("defaults to {}", value.display())));
    } else {
        facts.push("is a switch".to_owned());
    }
    facts[0] += match (argument.is_required_set(), argument.is_global_set()) {
        (true, _) => ", and is required",
        (_, true) => ", also after a subcommand",
        _ => "",
    };
    let short = argument.get_long().and(argument.get_short());
    facts.extend(short.map(|short| format!("is also -{short}")));
    facts.extend((argument.get_env()).map(|variable| format!("reads {}", variable.display())));
    let line = |fact| format!("{command} {name} {fact}");
    facts.iter().map(line).collect()
}

fn statuses() -> Lines {
    let config = file("[[access-key]]\nname = 'root'\nsecret = 'root-secret'\nroles = 'admins'");
    let mut broker = Process::start(&[
        "serve",
        "--listen=127.0.0.1:0",
        "--admin=127.0.0.1:0",
        "--shards=1",
        "--no-data",
        &format!("--config={}", path(&config)),
    ]);
    let api = Api::of(&mut broker).address;
    let no_api = broker.await_log("ready on ");
    let refused = file("shards = 0");
    let cases: [(&str, &str, &[&str]); 6] = [
        (
            "success, with FRESHMQ_PASSWORD",
            &api,
            &["stat", "--user=root"],
        ),
        ("a config that is refused", &api, &["check", path(&refused)]),
        ("a bad argument", &api, &["stat", "nothing"]),
        ("a broker out of reach", &no_api, &["health"]),
        ("no login", &api, &["stat"]),
        (
            "no such destination",
            &api,
            &["stat", "queue", "Q", "--user=root"],
        ),
    ];
    let status = |(case, address, arguments): (&str, &str, &[&str])| {
        let output = std::process::Command::new(env!("CARGO_BIN_EXE_freshmq"))
            .args(arguments)
            .env_clear()
            .envs([
                ("FRESHMQ_ADMIN", address),
                ("FRESHMQ_PASSWORD", "root-secret"),
            ])
            .output();
        let status = output.unwrap().status.code().unwrap();
        format!("exit status {status} is for {case}")
    };
    cases.into_iter().map(status).collect()
}
