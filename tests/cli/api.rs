//! The admin API of a real broker, over HTTP.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::http::Api;
use crate::process::{Broker, Process, file, path};

const ANY_PORT: &str = "127.0.0.1:0";

const USERS: &str = "
[[access-key]]
name = 'root'
secret = 'root-secret'
roles = 'admins'

[[access-key]]
name = 'ann'
secret = 'ann-secret'
roles = 'orders'

[[grant]]
match = '>'
manage = 'admins'

[[grant]]
match = 'ORDERS.>'
manage = ['admins', 'orders']
";

fn serve(config: &NamedTempFile, more: &[&str]) -> Process {
    let usual = [
        "serve",
        "--listen",
        ANY_PORT,
        "--admin",
        ANY_PORT,
        "--shards=2",
        "--config",
    ];
    Process::start(&[&usual, &[path(config)][..], more].concat())
}

fn start(config: &NamedTempFile) -> (Broker, Api) {
    let mut process = serve(config, &["--no-data"]);
    let api = Api::of(&mut process);
    let url = format!("amqp://{}", process.await_log("ready on "));
    (Broker { process, url }, api)
}

fn column(page: &Value, pointer: &str) -> Value {
    let rows = page["items"].as_array().unwrap().iter();
    rows.map(|row| row.pointer(pointer).unwrap().clone())
        .collect()
}

#[test]
fn destinations_are_sorted_filtered_and_paged_and_their_messages_shown() {
    let config = file("[[topic]]\nmatch = 'P'\nkey = 'TICKER'\nretain = true");
    let (broker, api) = start(&config);
    (broker.publish(&["queue://a", "<b>\u{1b}x", "--property=n=1"])).exits_with(0);
    broker.publish(&["queue://b", "x", "y", "z"]).exits_with(0);
    (broker.publish(&["P", "1", "2", "--property=TICKER=ACME"])).exits_with(0);

    let page = api.get("/api/destinations?sort=-pending&kind=queue");
    assert_eq!(column(&page, "/name"), json!(["b", "a"]));
    assert_eq!(column(&page, "/messages/pending"), json!([3, 1]));
    let page = api.get("/api/destinations?offset=1&limit=1");
    assert_eq!(
        (&page["total"], column(&page, "/name")),
        (&json!(3), json!(["a"]))
    );
    let page = api.get("/api/destinations?search=p");
    assert_eq!(column(&page, "/topic/unrouted"), json!([2]));
    assert_eq!(api.get("/api/overview")["queue_messages"]["pending"], 4);
    assert_eq!(column(&api.get("/api/shards"), "/shard"), json!([0, 1]));

    let content = &api.get("/api/messages?name=a")["items"][0]["content"];
    assert_eq!(
        (&content["body"], &content["properties"]["n"]),
        (&json!("<b>\u{1b}x"), &json!("1"))
    );
    let first = api.get("/api/messages?name=b&limit=2");
    let rest = api.get(&format!(
        "/api/messages?name=b&after={}",
        first["next"].as_str().unwrap()
    ));
    assert_eq!(
        (column(&rest, "/content/body"), &rest["next"]),
        (json!(["z"]), &Value::Null)
    );
    let values = api.get("/api/last-values?name=P");
    assert_eq!(
        [column(&values, "/key"), column(&values, "/content/body")],
        [json!(["ACME"]), json!(["2"])]
    );

    for (route, status) in [
        ("/api/destinations?sort=colour", 400),
        ("/api/destinations?limti=1", 400),
        ("/api/destinations?limit=10001", 400),
        ("/api/destinations?slow=true", 400),
        ("/api/connections?name=a", 400),
        ("/api/shards?search=0", 400),
        ("/api/messages?name=b&selector=(", 400),
        ("/api/messages?name=b&after=x", 400),
        ("/api/messages?name=b&after=18446744073709551615:b", 200),
        ("/api/messages?name=c", 404),
        ("/api/last-values?name=c", 404),
        ("/api/jobs/7", 404),
        ("/api/nothing", 404),
    ] {
        assert_eq!(api.status(route), status, "{route}");
    }
}

#[test]
fn a_dead_letter_shows_its_reason_and_is_retried_moved_and_purged() {
    let config = file("[[queue]]\nmatch = 'Q'\nexpiry-address = 'DLQ'");
    let (mut broker, api) = start(&config);
    (broker.publish(&["queue://Q", "a", "b", "c", "--ttl=1ms"])).exits_with(0);
    let letters = api.await_that("/api/dead-letters", |page| !page["items"][2].is_null());
    let letter = &letters["items"][1];
    assert_eq!(letter["dead_letter"]["reason"], "TTLExpiredException");
    assert_eq!(letter["dead_letter"]["origin"], "queue://Q");

    let one = json!({"name": "DLQ", "ids": [letter["id"]]});
    assert_eq!(api.post("/api/retry", one.clone()).1["done"], 1);
    assert!(
        (broker.process.await_log_line("an operator asks to retry")).contains("from=127.0.0.1:")
    );
    assert_eq!(broker.read(&["queue://Q", "--count=1"]), ["Q #2 | b"]);
    assert_eq!(api.post("/api/retry", one).0, 404);

    let to_new = json!({"name": "DLQ", "to": "new", "limit": 1});
    assert_eq!(api.post("/api/move", to_new.clone()).0, 404);
    let forced = json!({"name": "new", "force": true});
    assert_eq!(api.post("/api/create", forced).0, 400);
    assert_eq!(api.post("/api/create", json!({"name": "new"})).0, 200);
    assert_eq!(api.post("/api/move", to_new).1["done"], 1);
    assert_eq!(
        api.post("/api/purge", json!({"name": "DLQ", "selctor": "a"}))
            .0,
        422
    );
    assert_eq!(api.post("/api/purge", json!({"name": "DLQ"})).1["done"], 1);
    assert_eq!(api.post("/api/delete", json!({"name": "new"})).0, 409);
    assert_eq!(
        api.post("/api/delete", json!({"name": "new", "force": true}))
            .1["done"],
        1
    );
    assert_eq!(
        column(&api.get("/api/destinations"), "/name"),
        json!(["DLQ", "Q"])
    );
    assert_eq!(api.get("/api/jobs")["items"][0]["action"], "delete");
}

#[test]
fn a_stalled_client_is_named_in_the_log_and_the_api_also_once_it_is_closed() {
    let (mut broker, api) = start(&file(""));
    let _healthy = broker.subscribe(&["P", "--client-id=desk-1"]);
    let stalled = broker.subscribe(&["P", "--client-id=desk-7", "--credit=2"]);
    stalled.signal(Signal::STOP);
    broker.publish(&["P", "x", "--count=9"]).exits_with(0);
    let line = broker
        .process
        .await_log_line("a consumer is falling behind");
    assert!(line.contains("desk-7"), "{line}");
    let slow = api.get("/api/consumers?slow=true");
    assert_eq!(column(&slow, "/client"), json!(["desk-7"]));
    // It may have been stopped before it gave its credit.
    let delivered = slow["items"][0]["delivered"].as_u64().unwrap();
    assert_eq!(slow["items"][0]["pending"], 9 - delivered);

    let (_, closed) = api.post("/api/close", json!({"client": "desk-7"}));
    assert_eq!(closed["connections"][0]["protocol"], "amqp");
    assert!((broker.process.await_log_line("falling behind has left")).contains("desk-7"));
    let first = &api.get("/api/consumers")["items"][0];
    assert!(
        first["client"] == "desk-7" && first["gone_ms"].is_u64(),
        "{first}"
    );
    let messages = &api.get("/api/destinations?name=P")["items"][0]["messages"];
    assert_eq!(messages["entered"], 18);
    let overview = api.get("/api/overview");
    assert_eq!(overview["subscription_messages"]["entered"], 18);
    assert_eq!(
        overview["topic_time_in_broker"]["all"]["count"],
        9 + delivered
    );
    assert_eq!(api.post("/api/close", json!({"client": "nobody"})).0, 404);
}

#[test]
fn another_sites_page_can_neither_read_nor_act() {
    let (_broker, api) = start(&file("admin-hosts = 'mq.example'"));
    let (own_origin, create) = (format!("http://{}", api.address), || json!({"name": "Q"}));
    for (name, value) in [
        ("host", "rebound.example:8672"),
        ("host", "localhost.example"),
        ("origin", "http://other.example"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
    ] {
        let foreign = api.with(name, value);
        assert_eq!(foreign.status("/api/destinations"), 403, "{value}");
        assert_eq!(foreign.post("/api/create", create()).0, 403, "{value}");
    }
    let form = api.with("content-type", "text/plain");
    assert_eq!(
        form.send("POST", "/api/create", create().to_string())
            .status(),
        415
    );
    assert_eq!(api.status("/api/create?name=Q"), 405);
    assert_eq!(api.get("/api/destinations")["total"], 0);

    for (name, value) in [
        ("host", "MQ.example"),
        ("host", "[::1]:1"),
        ("origin", &own_origin),
    ] {
        let response = api
            .with(name, value)
            .send("GET", "/api/shards", String::new());
        assert_eq!(response.status(), 200, "{value}");
        let policy = response.headers()["content-security-policy"]
            .to_str()
            .unwrap();
        assert!(policy.contains("frame-ancestors 'none'"));
        assert!(
            !response
                .headers()
                .contains_key("access-control-allow-origin")
        );
    }
}

#[test]
fn an_oversized_request_is_refused() {
    let (_broker, api) = start(&file(""));
    assert_eq!(
        api.post("/api/create", json!({"name": "x".repeat(65 << 10)}))
            .0,
        413
    );
    let mut socket = TcpStream::connect(&api.address).unwrap();
    let head = format!("GET /health HTTP/1.1\r\nx: {}", "x".repeat(32 << 10));
    socket.write_all(&head.as_bytes()[..32 << 10]).unwrap();
    let mut status = [0; 12];
    socket.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 431");
}

#[test]
fn users_see_and_act_by_their_rights_until_a_reload_removes_them() {
    let config = file(USERS);
    let (mut broker, api) = start(&config);
    assert_eq!([api.status("/health"), api.status("/ready")], [200, 200]);
    let challenge = |api: &Api| {
        let response = api.send("GET", "/api/session", String::new());
        (
            response.status().as_u16(),
            response.headers().contains_key("www-authenticate"),
        )
    };
    assert_eq!(challenge(&api.user("ann:wrong")), (401, true));
    assert_eq!(challenge(&api.user(":")), (401, true));
    assert_eq!(challenge(&api.with("x-freshmq-console", "1")), (401, false));

    let root = api.user("root:root-secret");
    assert_eq!(root.post("/api/create", json!({"name": "PAY"})).0, 200);
    let log_in = || {
        let (_, session) = api.post(
            "/api/login",
            json!({"user": "ann", "password": "ann-secret"}),
        );
        api.with(
            "authorization",
            &format!("Bearer {}", session["token"].as_str().unwrap()),
        )
    };
    let ann = log_in();
    assert_eq!(ann.post("/api/create", json!({"name": "ORDERS.EU"})).0, 200);
    assert!((broker.process.await_log_line("create queue `ORDERS.EU`")).contains("by=\"ann\""));
    assert_eq!(
        column(&ann.get("/api/destinations"), "/name"),
        json!(["ORDERS.EU"])
    );
    assert_eq!(
        [&ann, &root].map(|own| own.get("/api/jobs")["total"].clone()),
        [1, 2]
    );
    for route in [
        "/api/overview",
        "/api/connections",
        "/api/messages?name=PAY",
    ] {
        assert_eq!(
            [ann.status(route), root.status(route)],
            [403, 200],
            "{route}"
        );
    }
    assert_eq!(ann.post("/api/purge", json!({"name": "PAY"})).0, 403);
    assert_eq!(
        ann.post("/api/move", json!({"name": "ORDERS.EU", "to": "PAY"}))
            .0,
        403
    );
    assert_eq!(ann.post("/api/close", json!({"client": "x"})).0, 403);
    ann.post("/api/logout", json!({}));
    assert_eq!(ann.status("/api/session"), 401);

    let ann = log_in();
    std::fs::write(config.path(), USERS.replace("ann-secret", "new-secret")).unwrap();
    broker.process.signal(Signal::HUP);
    broker.process.await_log_line("reloaded the policies");
    assert_eq!(ann.status("/api/session"), 401);
    assert_eq!(
        api.user("ann:new-secret").get("/api/session")["user"],
        "ann"
    );
}

#[test]
fn a_standby_is_alive_and_ready_only_once_it_has_taken_over() {
    let (config, data) = (file(""), tempfile::tempdir().unwrap());
    let data = ["--data", data.path().to_str().unwrap(), "--standby"];
    let mut live = serve(&config, &data);
    live.await_log("ready on ");
    let mut standby = serve(&config, &data);
    let api = Api::of(&mut standby);
    api.await_that("/health", |health| health["state"] == "standby");
    assert_eq!(
        [api.status("/ready"), api.status("/api/overview")],
        [503, 503]
    );
    drop(live);
    standby.await_log("ready on ");
    assert!(api.get("/api/overview")["disk"]["size_bytes"].as_u64() > Some(0));
    assert_eq!(api.get("/ready")["state"], "ready");

    let mut heir = serve(&config, &[&data[..], &["--admin", &api.address]].concat());
    heir.await_log("standing by");
    standby.signal(Signal::TERM);
    assert_eq!(Api::of(&mut heir).address, api.address);
}

#[test]
fn a_taken_port_stops_only_a_broker_that_asked_for_it() {
    let holder = TcpListener::bind(ANY_PORT).unwrap();
    let taken = holder.local_addr().unwrap().to_string();
    let config = file("");
    let log = serve(&config, &["--no-data", "--admin", &taken]).exits_with(1);
    assert!(
        log.contains(&format!("cannot serve the admin API on {taken}")),
        "{log}"
    );
    let unasked = freshmq::admin::Server::start_if_free(&taken, &Default::default());
    assert!(unasked.unwrap().is_none());
}

#[test]
fn an_embedded_broker_has_an_api_only_on_request() {
    let builder = || freshmq::Broker::builder().shards(1);
    assert_eq!(builder().start().unwrap().admin_address(), None);
    let broker = builder().admin(ANY_PORT).start().unwrap();
    let _subscriber = broker.subscriber("P").unwrap();
    let (address, headers) = (broker.admin_address().unwrap().to_string(), Vec::new());
    let consumers = Api { address, headers }.get("/api/consumers");
    assert_eq!(column(&consumers, "/client"), json!(["embedded"]));

    let error = builder().admin("0.0.0.0:0").start().unwrap_err();
    assert!(error.to_string().contains("add users"), "{error}");
}

#[test]
fn a_link_is_shown_at_both_ends_and_with_its_cause_once_it_is_down() {
    let (far, far_api) = start(&file(""));
    let address = far.url.trim_start_matches("amqp://");
    let config = format!("[[link]]\nname = 'up'\naddress = '{address}'\nretry-delay = '20s'");
    let (near, api) = start(&file(&config));
    near.publish(&["queue://Q", "a"]).exits_with(0);
    assert_eq!(far.read(&["queue://Q", "--count=1"]), ["Q #1 | a"]);
    let link = &api.get("/api/links")["items"][0];
    assert!(
        link["state"] == "up" && link["sent"] == 1 && link["delay_ms"].is_f64(),
        "{link}"
    );
    let link = &far_api.get("/api/links")["items"][0];
    assert!(
        link["is_dialled"] == false && link["received"] == 1,
        "{link}"
    );
    drop(far);
    let links = api.await_that("/api/links", |page| page["items"][0]["state"] == "down");
    let link = &links["items"][0];
    assert!(link["error"].is_string() && link["sent"] == 1, "{link}");
}

#[cfg(feature = "admin-tls")]
#[test]
#[allow(deprecated, reason = "ring is the provider that the broker uses")]
fn with_a_certificate_it_speaks_https_and_takes_up_a_new_one_on_sighup() {
    let pem = file("");
    let issue = || {
        let own = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        std::fs::write(
            pem.path(),
            own.cert.pem() + &own.signing_key.serialize_pem(),
        )
        .unwrap();
        let mut roots = rustls::RootCertStore::empty();
        roots.add(own.cert.der().clone()).unwrap();
        rustls::ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth()
    };
    let first = issue();
    let config = file(&format!("admin-tls-certificate = '{}'", path(&pem)));
    let mut process = serve(&config, &["--no-data"]);
    let address = process.await_log("admin API on https://");
    let status = |trust: rustls::ClientConfig| {
        let client = rustls::ClientConnection::new(trust.into(), "localhost".try_into().unwrap());
        let mut stream = rustls::StreamOwned::new(client.unwrap(), TcpStream::connect(&address)?);
        stream.write_all(b"GET /health HTTP/1.1\r\nhost: localhost\r\n\r\n")?;
        let mut status = [0; 12];
        stream.read_exact(&mut status).map(|()| status)
    };
    assert_eq!(&status(first.clone()).unwrap(), b"HTTP/1.1 200");
    process.await_log("ready on ");
    let second = issue();
    process.signal(Signal::HUP);
    process.await_log_line("reloaded the policies");
    assert_eq!(&status(second).unwrap(), b"HTTP/1.1 200");
    assert!(status(first).is_err());
}

/// What an admin command says on its standard error.
fn remarks(api: &Api, arguments: &[&str]) -> String {
    Process::start(&[arguments, &["--admin", &api.address]].concat()).exits_with(0)
}

#[test]
fn an_empty_listing_says_where_the_messages_are() {
    let config = file("[[topic]]\nmatch = 'P'\nkey = 'TIKCER'\nretain = true");
    let (broker, api) = start(&config);
    (broker.publish(&["P", "1", "--property=TICKER=ACME"])).exits_with(0);
    let log = remarks(&api, &["stat", "last-values", "P"]);
    assert!(log.contains("has had the key \"TIKCER\""), "{log}");

    (broker.publish(&["queue://Q", "x", "--count=5"])).exits_with(0);
    let holder = broker.subscribe(&["queue://Q", "--read-rate=0.001", "--credit=100"]);
    api.await_that("/api/destinations?name=Q", |page| {
        page["items"][0]["messages"]["pending"] == 0
    });
    let log = remarks(&api, &["browse", "Q"]);
    assert!(log.starts_with("0 messages, not counting "), "{log}");
    drop(holder);
}

#[test]
fn recovered_messages_count_in_no_rate() {
    let (config, data) = (file(""), tempfile::tempdir().unwrap());
    let data = ["--data", data.path().to_str().unwrap()];
    let mut process = serve(&config, &data);
    let url = format!("amqp://{}", process.await_log("ready on "));
    let broker = Broker { process, url };
    (broker.publish(&["queue://Q", "x", "--count=50", "--persistent"])).exits_with(0);
    drop(broker);

    let mut process = serve(&config, &data);
    let api = Api::of(&mut process);
    process.await_log("ready on ");
    let queue = &api.get("/api/destinations?name=Q")["items"][0];
    assert_eq!(queue["messages"]["entered"], 50);
    assert_eq!(queue["rates"]["incoming"], 0.0);
}

#[test]
fn a_user_who_may_not_manage_is_told_who_may() {
    let config = file("[[access-key]]\nname = 'ann'\nsecret = 'ann-secret'");
    let (_broker, api) = start(&config);
    for route in ["/api/overview", "/api/messages?name=Q"] {
        let answer = (api.user("ann:ann-secret")).send("GET", route, String::new());
        let error = answer.body()["error"].to_string();
        assert!(error.contains("--role admins"), "{error}");
    }
}

#[test]
fn a_queue_that_has_just_been_made_is_found_by_its_name() {
    let config = file("[[queue]]\nmatch = '>'\ncounter-history-days = 1");
    let (broker, api) = start(&config);
    api.get("/api/overview");
    broker.publish(&["queue://A", "x"]).exits_with(0);
    assert_eq!(api.get("/api/destinations?name=A")["total"], 1);
    broker.publish(&["queue://B", "x"]).exits_with(0);
    assert_eq!(api.status("/api/history?kind=queue&name=B"), 200);
}
