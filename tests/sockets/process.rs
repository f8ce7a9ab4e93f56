//! Starting and stopping.

use std::fs;
use std::net::TcpStream;

use crate::broker::{BINARY, Broker, field, refusal, serve};
use crate::client::Client;
use crate::denial::{apart, deny};
use crate::on_both_drivers;
use crate::unprivileged::Unprivileged;

on_both_drivers![
    sigterm_closes_clients_with_a_reason_and_accounts_for_every_message,
    the_port_can_be_bound_again_at_once_after_a_kill,
    each_shard_is_pinned_to_one_cpu,
    it_starts_without_root_under_a_memlock_limit_of_8_mib,
];

async fn sigterm_closes_clients_with_a_reason_and_accounts_for_every_message(driver: &str) {
    let mut broker = Broker::start(driver, "[[topic]]\nmatch = '>'\npending-limit = 2");
    let mut client = Client::connect(&broker, "client").await;
    let _stalled = client.subscriber("topic://T", 0).await;
    let mut sender = client.sender("topic://T").await;
    for _ in 0..5 {
        sender.send("x").await.unwrap();
    }
    let _never_logs_in = TcpStream::connect(&broker.address).unwrap();
    broker.terminate();
    let error = client.connection.on_close().await.unwrap_err();
    assert!(
        format!("{error:?}").contains("ConnectionForced"),
        "{error:?}"
    );
    let last = broker.await_log("stopped");
    for figure in ["published=5", "evicted=3", "discarded=2", "memory_bytes=0"] {
        assert!(last.contains(figure), "{last}");
    }
    assert!(broker.wait().success());
}

async fn the_port_can_be_bound_again_at_once_after_a_kill(driver: &str) {
    let first = Broker::start(driver, "");
    let address = first.address.clone();
    assert!(refusal(&mut serve(BINARY, &address)).contains("cannot listen on"));
    let _client = Client::connect(&first, "client").await;
    drop(first);
    let second = Broker::spawn(serve(BINARY, &address).args(["--io", driver]));
    Client::connect(&second, "client")
        .await
        .sender("topic://T")
        .await;
}

async fn each_shard_is_pinned_to_one_cpu(driver: &str) {
    let broker = Broker::start(driver, "");
    let mut cpus = std::collections::BTreeMap::new();
    for status in broker.threads() {
        if let Some(shard) = field(&status, "Name").strip_prefix("shard-") {
            let cpu: usize = field(&status, "Cpus_allowed_list").parse().unwrap();
            cpus.insert(shard.to_owned(), cpu);
        }
    }
    let cpus: Vec<_> = cpus.into_values().collect();
    assert!(broker.ready_line.contains(&format!("cpus={cpus:?}")));
}

async fn it_starts_without_root_under_a_memlock_limit_of_8_mib(driver: &str) {
    let user = Unprivileged::new();
    let mut command = user.command("sh");
    command
        .args(["-c", r#"ulimit -S -l 8192; exec "$0" "$@""#])
        .arg(user.binary());
    command.args([
        "serve",
        "--no-admin",
        "--no-data",
        "--shards",
        "4",
        "--listen",
        "127.0.0.1:0",
        "--io",
        driver,
    ]);
    let broker = Broker::spawn(&mut command);
    let mut client = Client::connect(&broker, "client").await;
    let outcome = client.sender("topic://T").await.send("x").await;
    assert!(outcome.unwrap().is_accepted());
}

#[test]
fn where_io_uring_is_denied_auto_uses_epoll_and_uring_refuses_to_start() {
    apart(|| {
        // As Docker's default profile does.
        deny(&[(libc::SYS_io_uring_setup, None)], libc::EPERM);
        let broker = Broker::spawn(&mut serve(BINARY, "127.0.0.1:0"));
        assert!(broker.ready_line.contains("io=epoll"));
        let error = refusal(serve(BINARY, "127.0.0.1:0").args(["--io", "uring"]));
        assert!(error.contains("cannot use io_uring"), "{error}");
    });
}

#[test]
fn a_config_mistake_stops_start_up_and_names_its_place() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("freshmq.toml");
    for (text, words) in [
        ("\nshard = 2", "freshmq.toml:2"),
        ("[[topic]]\nmatch = 'A'\nshard = 2", "shard 2"),
    ] {
        fs::write(&path, text).unwrap();
        let error = refusal(serve(BINARY, "127.0.0.1:0").arg("--config").arg(&path));
        assert!(error.contains(words), "{error}");
    }
}
