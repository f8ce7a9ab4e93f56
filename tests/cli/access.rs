//! `freshmq user`, and a broker and commands that use its file.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use rustix::process::Signal;

use crate::process::{Process, file, path};

/// Returns all that it printed. `password` is both its input and its `FRESHMQ_PASSWORD`.
#[track_caller]
fn run(arguments: &[&str], password: &str, is_success: bool) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_freshmq"));
    command.args(arguments).env("FRESHMQ_PASSWORD", password);
    let pipe = Stdio::piped;
    let mut child = (command.stdin(pipe()).stdout(pipe()).stderr(pipe()).spawn()).unwrap();
    // One that is refused may have ended without reading.
    let _ = write!(child.stdin.take().unwrap(), "{password}\r\n");
    let output = child.wait_with_output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.success(), is_success, "{text}");
    text
}

#[test]
fn users_are_added_listed_and_removed_and_a_broker_follows_on_sighup() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("users.toml");
    let users = format!("--users-file={}", file.display());
    let user = |arguments: &[&str], password, is_success| {
        run(
            &[&["user", &users], arguments].concat(),
            password,
            is_success,
        )
    };
    user(&["add", "ann", "--role=desk,admins"], "hunter2", true);
    assert!(user(&["add", "ann"], "x", false).contains("--replace"));
    assert!(user(&["add", "admin"], "admin", false).contains("everyone knows"));
    assert!(user(&["add", "bob"], "", false).contains("1 to 1024 bytes"));
    assert!(user(&["remove", "bob"], "", false).contains("no user"));
    assert_eq!(
        fs::metadata(&file).unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert!(!fs::read_to_string(&file).unwrap().contains("hunter2"));

    let serve = [
        "serve",
        "--no-data",
        "--no-admin",
        "--shards=2",
        "--listen=127.0.0.1:0",
        &users,
    ];
    let mut broker = Process::start(&serve);
    let address = broker.await_log("ready on ");
    let publish = |login: &str, password, is_success| {
        let url = format!("--url=amqp://{login}{address}");
        run(&["pub", &url, "queue://a", "1"], password, is_success)
    };
    publish("ann@", "hunter2", true);
    assert!(publish("ann@", "guess", false).contains("password"));
    assert!(publish("", "hunter2", false).contains("give a user name"));
    let mut usual = Command::new(env!("CARGO_BIN_EXE_freshmq"));
    usual.args(["pub", &format!("--url=amqp://{address}"), "queue://a", "1"]);
    usual.envs([("FRESHMQ_USER", "ann"), ("FRESHMQ_PASSWORD", "hunter2")]);
    assert!(usual.output().unwrap().status.success());

    user(&["add", "ann", "--replace"], "another", true);
    assert_eq!(user(&["list"], "", true), "ann  desk, admins\n");
    broker.signal(Signal::HUP);
    broker.await_log_line("reloaded");
    publish("ann@", "hunter2", false);
    for scheme in ["amqp", "openwire", "stomp"] {
        let url = format!("--url={scheme}://ann@{address}");
        run(
            &["bench", &url, "--warmup=0s", "--duration=200ms"],
            "another",
            true,
        );
    }

    user(&["remove", "ann"], "", true);
    broker.signal(Signal::HUP);
    broker.await_log_line("reloaded");
    publish("ann@", "another", false);
    assert!(
        Process::start(&serve)
            .exits_with(1)
            .contains("nobody could log in")
    );
}

#[test]
fn a_refusal_that_repeats_gets_few_lines_and_no_password_gets_any() {
    let config = file("[[access-key]]\nname = 'ann'\nsecret = 'hunter2'");
    let serve = [
        "serve",
        "--no-data",
        "--no-admin",
        "--shards=1",
        "--listen=127.0.0.1:0",
        "--config",
        path(&config),
    ];
    let mut broker = Process::start(&serve);
    let address = broker.await_log("ready on ");
    for login in ["ann:hunter3"; 12].into_iter().chain(["hunter2:ann"]) {
        run(
            &["pub", &format!("--url=amqp://{login}@{address}"), "a", "1"],
            "",
            false,
        );
    }
    broker.signal(Signal::TERM);
    let log = broker.exits_with(0);
    assert_eq!(
        log.matches("wrong password for the user \"ann\"").count(),
        10
    );
    assert!(!log.contains("hunter"), "{log}");
}

#[test]
fn an_open_broker_does_not_listen_beyond_loopback_unless_it_is_told_to() {
    let refusal = run(
        &["serve", "--no-data", "--no-admin", "--listen=0.0.0.0:0"],
        "",
        false,
    );
    assert!(refusal.contains("--users-file") && refusal.contains("--allow-anonymous"));
    assert!(run(&["demo", "--listen=0.0.0.0:0"], "", false).contains("--allow-anonymous"));
    let config = file("\nlisten = '0.0.0.0:5672'");
    assert!(run(&["check", path(&config)], "", false).contains(":2  whoever can reach"));
    run(&["check", path(&config), "--allow-anonymous"], "", true);
}

#[test]
fn explain_says_who_has_each_right() {
    let config = file("[[grant]]\nmatch = 'A.>'\nsend = ['feed', 'desk']\nconsume = '*'");
    let text = run(
        &["explain", path(&config), "queue://A.1", "--values"],
        "",
        true,
    );
    let words: Vec<_> = text.split_whitespace().collect();
    let expected = "may send desk, feed may consume * may create nobody may manage nobody";
    assert!(words.join(" ").ends_with(expected), "{text}");
}
