//! A broker that has one of everything, so that no answer leaves a part out.

use rustix::process::Signal;
use tempfile::TempDir;

use crate::http::Api;
use crate::process::{Broker, Process, file, path};

const CONFIG: &str = "
allow-anonymous = true

[limits]
disk-bytes-max = '1TiB'
disk-usage-max = 100

[[access-key]]
name = 'root'
secret = 'root-secret'
roles = 'admins'

[[topic]]
match = 'PRICES'
key = 'TICKER'
retain = true

[[queue]]
match = 'ORDERS'
counter-history-days = 1

[[link]]
name = 'far'
on-demand = []
send = 'queue://AWAY'
";

/// The fields are dropped in this order.
pub struct Scene {
    pub api: Api,
    _clients: Vec<Process>,
    _brokers: [Broker; 2],
    _data: TempDir,
}

impl Scene {
    pub fn new() -> Self {
        let (far, data) = (Broker::start(""), tempfile::tempdir().unwrap());
        let address = far.url.trim_start_matches("amqp://");
        let config = file(&format!("{CONFIG}address = '{address}'"));
        let mut process = Process::start(&[
            "serve",
            "--listen=127.0.0.1:0",
            "--admin=127.0.0.1:0",
            "--shards=1",
            &format!("--data={}", data.path().display()),
            &format!("--config={}", path(&config)),
        ]);
        let api = Api::of(&mut process).user("root:root-secret");
        let url = format!("amqp://{}", process.await_log("ready on "));
        let broker = Broker { process, url };

        let clients = vec![
            broker.subscribe(&["PRICES", "--client-id=stalled", "--credit=1"]),
            broker.subscribe(&["NEWS.>"]),
            broker.subscribe(&["NEWS", "--shared=desk"]),
        ];
        clients[0].signal(Signal::STOP);
        (broker.publish(&["PRICES", "1", "2", "3", "--property=TICKER=A"])).exits_with(0);
        broker.publish(&["queue://ORDERS", "a", "b"]).exits_with(0);
        broker.read(&["queue://ORDERS", "--count=1", "--outcome=reject"]);
        api.await_that("/api/consumers?slow=true", |page| page["total"] == 1);
        api.await_that("/api/dead-letters", |page| page["items"][0].is_object());
        api.await_that("/api/links", |page| page["items"][0]["state"] == "up");
        Self {
            api,
            _clients: clients,
            _brokers: [broker, far],
            _data: data,
        }
    }
}
