//! `format-1/` is a store as format 1 wrote it. Every later version must open it, so it is never
//! written again: a new format gets a directory of its own.

use std::fs;
use std::path::{Path, PathBuf};

use freshmq::codec::amqp::{self, Body, Header, Properties, Value};
use freshmq::message::{Kind, Message, Pattern, UnixMillis};
use freshmq::store::{Disk, Holder, Intent, Item, Key, Options, RealDisk, SimDisk};
use tempfile::TempDir;

use crate::harness::*;

const TOPIC: Key = Key(2);
const SUBSCRIPTION: Key = Key(3);
const GONE: Key = Key(4);

fn path() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/store/format-1")
}

pub fn copy() -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    for file in fs::read_dir(path()).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), dir.path().join(file.file_name())).unwrap();
    }
    dir
}

fn subscription() -> Holder {
    Holder::Subscription {
        client_id: Some("desk".into()),
        name: "prices".into(),
        pattern: Pattern::new("t.>").unwrap(),
        selector: Some("size > 5".into()),
        not_from: Some(8),
        is_shared: true,
        created: UnixMillis(1_700_000_000_000),
    }
}

/// Between them they have every mark and field.
fn items() -> [Item; 3] {
    let remote = encode(amqp::Message {
        header: Some(Header {
            durable: true,
            priority: 7,
            ttl_ms: Some(60_000),
            ..Header::default()
        }),
        annotations: &[("x-opt-delivery-time", Value::Long(5000))],
        properties: Some(Properties {
            group_id: Some("group"),
            ..Properties::default()
        }),
        application_properties: &[("size", Value::Int(9))],
        body: Some(Body::text("remote")),
    });
    let letter = remote.to_dead_letter(&[("why", Value::String("test"))], None);
    let bare = Message::from(freshmq::Message::text("bare").with_property("TICKER", "ACME"));
    [remote, letter, bare].map(|message| Item {
        message,
        source: Some(name("t.a")),
        origin: 11,
        due_at: Some(UnixMillis(5000)),
        deliveries: 2,
        attempts: 1,
    })
}

fn intents() -> [Intent; 3] {
    let message = item("promised").message;
    [
        Intent::Send {
            kind: Kind::Topic,
            name: name("t0"),
            origin: 12,
            message: message.clone(),
        },
        Intent::Feed {
            key: SUBSCRIPTION,
            topic: name("t.b"),
            message,
        },
        Intent::Settle {
            key: Q0,
            sequence: 2,
            rejects: true,
        },
    ]
}

/// Leaves a snapshot, a journal file and two pages, with every kind of record.
fn fill(disk: &impl Disk) {
    let options = Options {
        journal_file_bytes: 256,
        ..small()
    };
    let mut shard = open(disk, options, 1).unwrap().remove(0);
    shard.log.declare(Q0, &queue(Q0));
    shard.log.declare(TOPIC, &Holder::Topic(name("t0")));
    shard.log.declare(SUBSCRIPTION, &subscription());
    for (sequence, item) in (1..).zip(&items()) {
        shard.log.put(SUBSCRIPTION, sequence, item);
        shard.log.put(Q0, sequence, item);
        shard.log.page_out(SUBSCRIPTION, 512, item, true);
        shard.log.page_out(SUBSCRIPTION, 512, item, false);
    }
    shard.log.handed(Q0, 3);
    shard.sync();
    let number = shard.log.promise(0, &intents()[2..]);
    shard.log.done(number);
    shard.log.promise(0, &intents());
    shard.sync();

    let mut shard = open(disk, small(), 1).unwrap().remove(0);
    shard.log.declare(GONE, &queue(GONE));
    shard.log.delete(GONE);
    shard.log.settle(Q0, 1);
    shard.log.tried(Q0, 2, 5, 4, Some(UnixMillis(9000)));
    shard.log.moved(Q0, 3, 30);
    shard.try_work().unwrap();
    shard.log.sync();
    shard.try_work().unwrap();
}

fn assert_filled(disk: &impl Disk, shards: usize) {
    let shard = &mut open(disk, small(), shards).unwrap()[0];
    let holders = Vec::from_iter(shard.recovered.holders.iter().map(|it| it.holder.clone()));
    assert_eq!(
        holders,
        [queue(Q0), Holder::Topic(name("t0")), subscription()]
    );
    let expected = Vec::from_iter((1..).zip(items()));
    assert_eq!(
        format!("{:?}", shard.held(SUBSCRIPTION).items),
        format!("{expected:?}")
    );

    let counts = shard.held(Q0).items.iter();
    let counts = counts.map(|(sequence, it)| (*sequence, it.deliveries, it.attempts, it.due_at));
    assert_eq!(
        Vec::from_iter(counts),
        [(2, 5, 4, Some(UnixMillis(9000))), (30, 3, 1, None)]
    );
    let [(_, _, promised)] = &shard.recovered.promised[..] else {
        panic!("one promise is pending");
    };
    assert_eq!(format!("{promised:?}"), format!("{:?}", intents()));

    let paged = shard
        .page_in(SUBSCRIPTION, 1 << 20)
        .into_iter()
        .map(|item| Item {
            message: item.message.into_detached(),
            ..item
        });
    assert_eq!(
        format!("{:?}", Vec::from_iter(paged)),
        format!("{:?}", items())
    );
}

#[test]
fn every_field_of_every_record_comes_back() {
    let disk = SimDisk::new(1);
    fill(&disk);
    disk.cut_power();
    assert_filled(&disk, 1);
}

#[test]
fn a_store_of_format_1_opens_with_any_number_of_shards() {
    for shards in [1, 3] {
        let dir = copy();
        assert_filled(&RealDisk::new(dir.path()).unwrap(), shards);
    }
}

#[test]
#[ignore = "writes the fixture of a new format"]
fn write_fixture() {
    fs::create_dir(path()).expect("a released format's fixture is never replaced");
    let disk = RealDisk::new(&path()).unwrap();
    fill(&disk);
    for name in [files(&disk, "ballast"), files(&disk, "draft")].concat() {
        disk.remove(&name).unwrap();
    }
    assert_eq!(files(&disk, "snapshot").len(), 1);
}
