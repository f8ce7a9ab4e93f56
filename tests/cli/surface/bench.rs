//! The keys of a scenario, and the fields of a saved run. `--json` prints its `report` or `sweep`.

use std::fs;

use super::{Lines, assert_snapshot, fields};
use crate::process::{Broker, Process};

/// Between them, these runs have every field.
const SCENARIO: &str = "
[[run]]
name = 'sweep'
subscribers = 1
replay = 'feed.csv'
sweep = '1ns'
rate = 200
warmup = '0s'
duration = '50ms'

[[run]]
name = 'durable'
queue = 'Q'
durable = true
fill = 1
";

#[test]
fn the_files_of_bench_are_as_promised() {
    let (broker, folder) = (Broker::start(""), tempfile::tempdir().unwrap());
    let [scenario, feed, saved] = ["scenario.toml", "feed.csv", "saved.json"]
        .map(|name| folder.path().join(name).display().to_string());
    fs::write(&scenario, SCENARIO).unwrap();
    fs::write(feed, "at_ms,TICKER\n0,A\n1,B\n").unwrap();
    let files = ["--scenario", &scenario, "--save", &saved];
    Process::start(&[&["bench", "--url", &broker.url], &files[..]].concat()).exits_with(0);

    let saved = serde_json::from_slice(&fs::read(saved).unwrap()).unwrap();
    let mut lines: Lines = fields("--save writes", &saved);
    lines.insert(format!("--save writes format {}", saved["freshmq_bench"]));
    let keys = freshmq::cli::bench::scenario_keys();
    lines.extend(keys.iter().map(|key| format!("a scenario may set {key}")));
    assert_snapshot("bench", &lines);
}
