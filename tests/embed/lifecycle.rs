//! Starting and shutting down.

use std::sync::Arc;
use std::{io, thread};

use freshmq::{Io, Next, PublishOptions};

use crate::*;

#[test]
fn after_a_shutdown_every_call_is_an_error() {
    let broker = broker();
    let mut publisher = broker.publisher("plain").unwrap();
    let mut subscriber = broker.subscriber("plain").unwrap();
    let callback = broker.subscribe_on_shard("plain", drop).unwrap();
    publisher.publish(price("A1")).unwrap();
    publisher.flush().unwrap();
    broker.shutdown();
    broker.shutdown();

    assert_eq!(
        kind(publisher.try_publish(price("A2"))),
        ErrorKind::Shutdown
    );
    assert_eq!(kind(publisher.publish(price("A2"))), ErrorKind::Shutdown);
    assert_eq!(
        kind(block_on(publisher.publish_async(price("A2")))),
        ErrorKind::Shutdown
    );
    let errors = [
        publisher.flush().unwrap_err(),
        subscriber.try_recv().unwrap_err(),
        subscriber.recv().unwrap_err(),
        subscriber.recv_timeout(PATIENCE).unwrap_err(),
        block_on(subscriber.recv_async()).unwrap_err(),
        callback.is_running().unwrap_err(),
        broker.publisher("plain").unwrap_err(),
        broker.subscriber("plain").unwrap_err(),
        broker.subscribe_on_shard("plain", drop).unwrap_err(),
        broker
            .publish_on_shard("plain", |_| Next::Done)
            .unwrap_err(),
    ];
    assert!(
        errors
            .iter()
            .all(|error| error.kind() == ErrorKind::Shutdown),
        "{errors:?}"
    );
}

#[test]
fn a_shutdown_ends_every_call_that_is_under_way() {
    for _ in 0..100 {
        let broker = broker();
        let mut publisher = broker
            .publisher(PublishOptions::new("busy").capacity(1))
            .unwrap();
        let mut flusher = broker.publisher("busy").unwrap();
        let [mut blocked, mut awaited] = [(); 2].map(|()| broker.subscriber("quiet").unwrap());
        let mut witness = broker.subscriber("busy").unwrap();
        thread::scope(|scope| {
            scope.spawn(|| while publisher.publish(price("A1")).is_ok() {});
            scope.spawn(|| while flusher.flush().is_ok() {});
            scope.spawn(|| while broker.subscriber("*").is_ok() {});
            scope.spawn(|| assert_eq!(kind(blocked.recv()), ErrorKind::Shutdown));
            scope.spawn(|| assert!(block_on(awaited.recv_async()).is_err()));
            next(&mut witness);
            scope.spawn(|| broker.shutdown());
            broker.shutdown();
            assert!(witness.try_recv().is_err());
        });
    }
}

#[test]
fn several_brokers_in_one_process_share_nothing() {
    let brokers = [broker(), broker()];
    let mut subscribers = brokers
        .each_ref()
        .map(|broker| broker.subscriber("plain").unwrap());
    let [first, second] = brokers;
    first
        .publisher("plain")
        .unwrap()
        .publish(price("A1"))
        .unwrap();
    assert_eq!(next(&mut subscribers[0]), "A1");
    drop(first);
    second
        .publisher("plain")
        .unwrap()
        .publish(price("B1"))
        .unwrap();
    assert_eq!(next(&mut subscribers[1]), "B1");
    assert!(subscribers[0].recv().is_err());
}

#[test]
fn a_shard_that_spins_still_serves_and_stops() {
    for io in [Io::Auto, Io::Epoll] {
        let builder = builder().shards(1).io(io).listen("127.0.0.1:0");
        let broker = builder.spin(Duration::from_secs(1)).start().unwrap();
        let mut subscriber = broker.subscriber("plain").unwrap();
        let _client = std::net::TcpStream::connect(broker.listen_addresses()[0]).unwrap();
        broker
            .publisher("plain")
            .unwrap()
            .publish(price("A1"))
            .unwrap();
        assert_eq!(next(&mut subscriber), "A1");
    }
}

#[test]
fn shards_run_on_the_chosen_cpus() {
    let allowed = rustix::thread::sched_getaffinity(None).unwrap();
    let last = (0..1024).rfind(|&cpu| allowed.is_set(cpu)).unwrap();
    let broker = Broker::builder().cpus([last]).start().unwrap();
    let (sender, cpus) = std::sync::mpsc::channel();
    let _handle = broker.publish_on_shard("plain", move |_| {
        sender
            .send(rustix::thread::sched_getaffinity(None).unwrap())
            .unwrap();
        Next::Done
    });
    let cpus = cpus.recv_timeout(PATIENCE).unwrap();
    assert!(cpus.count() == 1 && cpus.is_set(last));
}

#[test]
fn a_callback_can_shut_its_own_broker_down() {
    let broker = Arc::new(broker());
    let (own, mut bystander) = (broker.clone(), broker.subscriber("quiet").unwrap());
    let _handle = broker
        .subscribe_on_shard("plain", move |_| own.shutdown())
        .unwrap();
    let mut publisher = broker.publisher("plain").unwrap();
    drop(broker);
    publisher.publish(price("A1")).unwrap();
    assert_eq!(kind(bystander.recv_timeout(PATIENCE)), ErrorKind::Shutdown);
}

#[test]
fn a_listener_beyond_loopback_needs_users_or_leave_to_do_without() {
    let refusal = |builder: Builder| builder.start().err().unwrap().to_string();
    assert!(refusal(builder().listen("0.0.0.0:0")).contains("`allow_anonymous`"));
    let nobody = tempfile::NamedTempFile::new().unwrap();
    let guarded = builder().listen("127.0.0.1:0").users_file(&nobody);
    assert!(refusal(guarded.clone()).contains("nobody could log in"));
    let broker = guarded.allow_anonymous(true).start().unwrap();
    assert_eq!(broker.listen_addresses().len(), 1);
}

#[test]
fn what_the_system_refuses_at_the_start_is_the_errors_source() {
    let first = builder().shards(1).listen("127.0.0.1:0").start().unwrap();
    let taken = first.listen_addresses()[0].to_string();
    let error = builder().listen(&taken).start().unwrap_err();
    assert_says(&error, ErrorKind::Start, &taken);
    assert_eq!(source::<io::Error>(&error).kind(), io::ErrorKind::AddrInUse);

    let folder = tempfile::tempdir().unwrap();
    let error = Builder::from_file(folder.path().join("absent.toml")).unwrap_err();
    assert_eq!(source::<io::Error>(&error).kind(), io::ErrorKind::NotFound);
}
