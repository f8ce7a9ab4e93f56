//! `check`, `explain` and `migrate`, and `-D`.

use std::process::Command;

use crate::process::{Process, file, path};

const ACTIVEMQ: &str = r#"<broker>
  <destinationPolicy><policyMap><policyEntries>
    <policyEntry topic="PRICES.>" prioritisedMessages="true">
      <pendingMessageLimitStrategy>
        <constantPendingMessageLimitStrategy limit="${limit}"/>
      </pendingMessageLimitStrategy>
    </policyEntry>
    <policyEntry queue="ORDERS" prioritizedMessages="true"/>
  </policyEntries></policyMap></destinationPolicy>
  <destinations><queue physicalName="AUDIT"/></destinations>
  <transportConnectors><transportConnector uri="amqp://0.0.0.0:5673"/></transportConnectors>
</broker>"#;

const TOML: &str = r#"[[queue]]
match = ["ORDERS", "Consumer.>"]
attempts-max = 3

[[forward]]
from = "queue://ORDERS"
to = ["AUDIT"]

[[virtual-topic]]
"#;

struct Output {
    is_success: bool,
    out: String,
    log: String,
}

impl Output {
    /// The first line that starts with `start`, with single spaces between its columns.
    #[track_caller]
    fn line(&self, start: &str) -> String {
        let squeezed = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
        let line = (self.out.lines().map(squeezed)).find(|line| line.starts_with(start));
        line.unwrap_or_else(|| panic!("no {start:?} in:\n{}{}", self.out, self.log))
    }
}

/// Runs a command on a file named `conf`.
fn run(command: &str, text: &str, arguments: &[&str]) -> Output {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("conf");
    std::fs::write(&file, text).unwrap();
    let mut process = Command::new(env!("CARGO_BIN_EXE_freshmq"));
    process.env_clear().arg(command).arg(file).args(arguments);
    let output = process.output().unwrap();
    Output {
        is_success: output.status.success(),
        out: String::from_utf8(output.stdout).unwrap(),
        log: String::from_utf8(output.stderr).unwrap(),
    }
}

#[test]
fn check_passes_a_file_with_unsupported_parts_and_says_where_it_listens() {
    let report = run("check", ACTIVEMQ, &["-Dlimit=5", "--allow-anonymous"]);
    assert!(report.is_success, "{}", report.out);
    assert!(report.line("applied conf:5 ").contains("`pending-limit`"));
    assert!(
        report
            .line("UNSUPPORTED conf:3 ")
            .contains("prioritisedMessages")
    );
    assert_eq!(report.line("listens:"), "listens: 0.0.0.0:5673");
}

#[test]
fn check_fails_with_every_mistake_of_a_file() {
    let report = run(
        "check",
        "shards = 2\nspin = 5\n[[queue]]\nmatch = 'A'\nshard = 2",
        &[],
    );
    assert!(!report.is_success);
    assert_eq!(report.line("applied"), "applied conf:1 `shards` is 2");
    assert!(report.line("REFUSED conf:2 ").contains("with its unit"));
    assert!(report.line("REFUSED conf:5 ").contains("from 0 to 1"));
    assert!(report.line("settings:").contains(" 2 refused"));

    let report = run("check", ACTIVEMQ, &[]);
    assert!(!report.is_success && report.line("REFUSED conf:5 ").contains("limit"));
    let report = run("check", "[[queue", &[]);
    assert!(!report.is_success && report.log.contains("conf:1: this is not valid TOML"));
}

#[test]
fn check_fails_for_a_pin_beyond_the_shards_that_the_cpus_give() {
    let allowed = rustix::thread::sched_getaffinity(None).unwrap();
    let cpu = (0..1024).find(|&cpu| allowed.is_set(cpu)).unwrap();
    let pinned = |shard| format!("cpus = [{cpu}]\n[[topic]]\nmatch = 'A'\nshard = {shard}");
    assert!(run("check", &pinned(0), &[]).is_success);
    let report = run("check", &pinned(1), &[]);
    assert!(!report.is_success && report.line("REFUSED conf:4 ").contains("pinned to shard 1"));
}

#[test]
fn explain_gives_the_line_behind_each_value() {
    let policy = run("explain", ACTIVEMQ, &["topic://PRICES.A", "-D", "limit=5"]);
    assert_eq!(
        policy.line("pending-limit"),
        "pending-limit 5 conf:5 constantPendingMessageLimitStrategy"
    );
    assert_eq!(
        policy.line("attempts-max"),
        "attempts-max 7 default under activemq.xml"
    );
    assert_eq!(policy.line("socket-grace"), "socket-grace \"1s\" default");
    assert!(!policy.out.contains("queue://"));
}

#[test]
fn explain_shows_both_kinds_of_a_bare_name_with_their_routing() {
    let both = run("explain", TOML, &["ORDERS"]);
    assert_eq!(both.line("declared"), "declared true conf:2 match");
    assert_eq!(
        both.line("forward"),
        r#"forward { from = "queue://ORDERS", to = "AUDIT", exclusive = false } conf:5 forward"#
    );
    let (_, topic) = both.out.split_once("topic://ORDERS\n").unwrap();
    assert!(topic.contains("no entry applies") && !topic.contains("forward"));

    let queue = run("explain", TOML, &["queue://Consumer.A.VirtualTopic.B"]);
    assert!(
        queue
            .line("fed by")
            .starts_with("fed by topic://VirtualTopic.B conf:9")
    );
    assert_eq!(queue.line("declared"), "declared false");
    let topic = run("explain", TOML, &["topic://VirtualTopic.B"]);
    assert!(topic.line("virtual-topic").contains("Consumer.*"));

    let wrong = run("explain", TOML, &["A.>.B"]);
    assert!(!wrong.is_success && wrong.log.contains("last word"));
    let qualified = run("explain", TOML, &["A::ORDERS"]);
    assert!(!qualified.is_success && qualified.log.contains("ask for queue://ORDERS"));
}

#[test]
fn a_migrated_file_explains_as_its_original_does() {
    for original in [ACTIVEMQ, TOML] {
        let migrated = run("migrate", original, &["-Dlimit=5"]);
        assert!(
            migrated.is_success && migrated.log.is_empty(),
            "{}",
            migrated.log
        );
        assert!(run("check", &migrated.out, &["--allow-anonymous"]).is_success);
        for name in [
            "ORDERS",
            "AUDIT",
            "PRICES.A",
            "Consumer.A.VirtualTopic.B",
            "$temp.1",
        ] {
            let values = |text| run("explain", text, &[name, "--values", "-Dlimit=5"]).out;
            assert!(values(original).contains("attempts-max"));
            assert_eq!(values(&migrated.out), values(original));
        }
    }
    let migrated = run("migrate", ACTIVEMQ, &["-Dlimit=5"]);
    assert_eq!(
        migrated.line("pending-limit = 5"),
        "pending-limit = 5 # line 5: constantPendingMessageLimitStrategy"
    );
    assert!(migrated.line("# line 3:").contains("prioritisedMessages"));
}

#[test]
fn a_secured_file_migrates_with_a_warning_and_without_its_open_listeners() {
    let plugin = "<plugins><jaasDualAuthenticationPlugin/></plugins></broker>";
    let secured = ACTIVEMQ.replace("</broker>", plugin);
    let report = run("check", &secured, &["-Dlimit=5"]);
    assert!(!report.is_success && report.line("SECURITY conf:12 ").contains("jaas"));

    let policy = run("explain", &secured, &["ORDERS", "-Dlimit=5"]);
    assert!(policy.is_success && policy.log.contains("would refuse"));
    let migrated = run("migrate", &secured, &["-Dlimit=5"]);
    assert!(migrated.is_success && migrated.log.contains("would refuse"));
    assert!(migrated.out.starts_with("# WARNING"));
    let listens = run("check", &migrated.out, &[]).line("listens:");
    assert!(listens.starts_with("listens: 127.0.0.1:5672,"), "{listens}");
}

#[test]
fn migrate_fails_if_a_contradiction_survives_it() {
    let migrated = run(
        "migrate",
        "[[queue]]\nmatch = 'A'\nring-size = 1\nlast-value-key = 'K'",
        &[],
    );
    assert!(!migrated.is_success && migrated.log.contains("needs editing"));
    assert!(
        migrated
            .line("ring-size")
            .starts_with("ring-size = 1 # line 3")
    );
}

#[test]
fn serve_takes_the_value_of_a_placeholder_from_the_command_line() {
    let config = file(&ACTIVEMQ.replace("0.0.0.0:5673", "127.0.0.1:${the.port}"));
    let serve = [
        "serve",
        "--no-admin",
        "--no-data",
        "--shards=1",
        "--config",
        path(&config),
        "-Dlimit=5",
    ];
    assert!(Process::start(&serve).exits_with(1).contains("the.port"));
    let mut broker = Process::start(&[&serve[..], &["-D", "the.port=0"]].concat());
    assert!(broker.await_log("ready on ").starts_with("127.0.0.1:"));
    let log = Process::start(&[&serve[..], &["-Dthe.port"]].concat()).exits_with(2);
    assert!(log.contains("write NAME=VALUE"));
}

const LINKED: &str = r#"<broker persistent="false">
  <networkConnectors>
    <networkConnector name="east" uri="static:(amqp://127.0.0.1:1)" duplex="true"
        userName="bridge" password="s3cret" expiryThreshold="adaptive">
      <excludedDestinations><queue physicalName="LOCAL.>"/></excludedDestinations>
      <staticallyIncludedDestinations><topic physicalName="PRICES.>"/></staticallyIncludedDestinations>
    </networkConnector>
  </networkConnectors>
  <transportConnectors><transportConnector uri="tcp://127.0.0.1:2" expiryThreshold="300"/></transportConnectors>
</broker>"#;

#[test]
fn links_are_summed_up_and_explained_and_only_migrate_shows_a_password() {
    let report = run("check", LINKED, &[]);
    assert_eq!(
        report.line("link:"),
        "link: east/127.0.0.1:1 to 127.0.0.1:1; on demand both ways `>`; sends `topic://PRICES.>`; \
         receives `topic://PRICES.>`; excludes `queue://LOCAL.>`; expiry threshold adaptive"
    );
    assert_eq!(
        report.line("threshold:"),
        "threshold: 300ms for links that connect to 127.0.0.1:2"
    );
    assert!(report.line("data:").starts_with("data: none"));

    let explain = |name| run("explain", LINKED, &[name]);
    assert_eq!(
        explain("topic://PRICES.A").line("link "),
        "link east/127.0.0.1:1 sends always, receives always conf:3 networkConnector"
    );
    let on_demand = explain("queue://PRICES.A");
    assert!(
        on_demand
            .line("link ")
            .contains("sends on demand, receives on demand")
    );
    assert!(!explain("queue://LOCAL.A").out.contains("east"));
    assert!(!(report.out + &on_demand.out).contains("s3cret"));

    let migrated = run("migrate", LINKED, &[]);
    assert!(migrated.is_success && migrated.line("password").contains("\"s3cret\""));
    assert!(migrated.line("# It has").contains("passwords"));
}

#[test]
fn serve_says_what_its_flags_override() {
    let config =
        file("data = false\n[[listener]]\naddress = '127.0.0.1:2'\nexpiry-threshold = '1s'");
    let serve = [
        "serve",
        "--no-admin",
        "--shards=1",
        "--listen=127.0.0.1:0",
        "--config",
        path(&config),
    ];
    let mut broker = Process::start(&serve);
    broker.await_log("set for 127.0.0.1:2 has no effect");
    broker.await_log("there is no data directory");

    let log = Process::start(&[&serve[..], &["--standby"]].concat()).exits_with(1);
    assert!(log.contains("pass --data"), "{log}");

    let data = tempfile::tempdir().unwrap();
    let flag = ["--data", data.path().to_str().unwrap()];
    let mut broker = Process::start(&[&serve[..], &flag].concat());
    broker.await_log("ready on ");
    assert!(data.path().join("identity").exists());
}

#[test]
fn the_flag_for_spinning_has_the_bound_of_its_key() {
    let serve = ["serve", "--no-data", "--no-admin", "--listen=127.0.0.1:0"];
    let refusal = Process::start(&[&serve[..], &["--spin=1001ms"]].concat()).exits_with(2);
    assert!(refusal.contains("1s or less"), "{refusal}");
}

#[test]
fn check_judges_a_file_as_the_flags_of_serve_leave_it() {
    let xml = "<broker dataDirectory='${activemq.data}'><transportConnectors>\
               <transportConnector uri='amqp://0.0.0.0:5673'/></transportConnectors></broker>";
    let plain = run("check", xml, &[]);
    assert!(!plain.is_success && plain.out.contains("pass `--data`"));
    let trial = run("check", xml, &["--listen=127.0.0.1:5674", "--data=trial"]);
    assert!(trial.is_success && !trial.out.contains("pass `--data`"));
    assert_eq!(trial.line("listens:"), "listens: 127.0.0.1:5674");
    assert_eq!(trial.line("data:"), "data: \"trial\"");
    assert!(plain.out.contains("speaks:") && !trial.out.contains("speaks:"));

    let xml = file(xml);
    let flags = [
        "--listen=127.0.0.1:0",
        "--no-admin",
        "--no-data",
        "--shards=1",
    ];
    let mut broker = Process::start(&[&["serve", "--config", path(&xml)][..], &flags].concat());
    let first = broker.await_log_line("WARN");
    assert!(!first.contains("pass `--data`"), "{first}");
}

#[test]
fn a_port_alone_is_no_address_to_listen_on() {
    for arguments in [
        ["serve", "--listen=38612"],
        ["serve", "--admin=38612"],
        ["demo", "--listen=38612"],
    ] {
        let log = Process::start(&arguments).exits_with(2);
        assert!(log.contains("write HOST:PORT"), "{log}");
    }
}

#[test]
fn a_migrated_keyed_topic_draws_no_warning() {
    let xml = "<broker><destinationPolicy><policyMap><policyEntries><policyEntry topic='P'>\
               <pendingMessageLimitStrategy><constantPendingMessageLimitStrategy limit='5'/>\
               </pendingMessageLimitStrategy><messageEvictionStrategy>\
               <uniquePropertyMessageEvictionStrategy propertyName='K'/></messageEvictionStrategy>\
               </policyEntry></policyEntries></policyMap></destinationPolicy></broker>";
    let toml = run("migrate", xml, &[]).out;
    assert!(toml.contains("key = \"K\""), "{toml}");
    let settings = run("check", &toml, &[]).line("settings:");
    assert!(settings.contains(" 0 adjusted"), "{settings}");
}
