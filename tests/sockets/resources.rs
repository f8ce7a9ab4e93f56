//! A broker that is short of descriptors, disk or memory.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use fe2o3_amqp_types::messaging::{Outcome, Properties};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::block_on;
use crate::broker::Broker;
use crate::client::Client;
use crate::numbered::{accept, drain, padded, send_all};
use crate::size::sized;
use crate::store::Store;

const QUEUES_PER_CLIENT: u64 = 200;
/// A producer that waits so long is taken to be held back. A slow disk only costs a test its edge.
const STALL: Duration = Duration::from_secs(1);

/// A shell whose mounts nobody else sees, and which vanish with it.
fn shell_with_own_mounts() -> Command {
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh"]);
    command
}

fn may_mount(store: &Store) -> bool {
    let mut shell = shell_with_own_mounts();
    shell
        .args(["-c", "mount -t tmpfs probe ."])
        .current_dir(store.folder());
    shell.output().is_ok_and(|output| output.status.success())
}

/// More than the broker may have descriptors.
fn queue_count() -> u64 {
    sized(200, 10_000)
}

/// Sends each queue `depth` messages, kills the broker, and reads them all from the next.
/// Returns how many files the store had in between.
async fn fill_and_empty_many_queues(config: &str, depth: u64) -> usize {
    let store = Store::new("auto", config);
    let (queues, descriptors_max) = (queue_count(), sized(128, 1024));
    // One message for each queue makes two megabytes.
    let message_bytes = 2_000_000 / queues as usize;
    // Without -S or -H this sets the hard limit too.
    let start = || store.start_after(Command::new("sh"), &format!("ulimit -n {descriptors_max}"));
    let broker = start();
    let mut client = Client::connect(&broker, "producer").await;
    let mut relay = client.relay().await;
    for first in (0..depth * queues).step_by(QUEUES_PER_CLIENT as usize) {
        let messages = (first..first + QUEUES_PER_CLIENT).map(|number| {
            let mut message = padded(number, message_bytes);
            let to = format!("queue://q.{}", number % queues);
            message.properties = Some(Properties::builder().to(to).build());
            message
        });
        send_all(&mut relay, messages).await;
    }
    drop(broker);
    let files = store.files();

    let (broker, mut clients) = (start(), JoinSet::new());
    for first in (0..queues).step_by(QUEUES_PER_CLIENT as usize) {
        let client = Client::connect(&broker, &format!("consumer {first}")).await;
        clients.spawn(empty_queues(
            client,
            first..first + QUEUES_PER_CLIENT,
            depth,
        ));
    }
    clients.join_all().await;
    files
}

async fn empty_queues(mut client: Client, queues: Range<u64>, depth: u64) {
    for queue in queues {
        let mut receiver = client.receiver(&format!("queue://q.{queue}")).await;
        for round in 0..depth {
            assert_eq!(accept(&mut receiver).await, round * queue_count() + queue);
        }
        receiver.close().await.unwrap();
    }
    client.close().await;
}

#[test]
fn many_durable_queues_need_few_descriptors() {
    block_on(async {
        let files = fill_and_empty_many_queues("", 1).await;
        assert!(files < 100, "queues that do not page have {files} files");
    });
}

#[test]
fn many_paging_queues_need_few_descriptors() {
    block_on(async {
        let files = fill_and_empty_many_queues("[limits]\nmemory-bytes-max = '1MiB'", 2).await;
        assert!(
            files >= queue_count() as usize,
            "{files} files are too few for all to page"
        );
    });
}

/// Sends a quarter more than there is room for. The consumer comes only once the producer has
/// `held_bytes_min` confirmed and is held back.
async fn overfill(broker: &Broker, held_bytes_min: usize, room_bytes: usize) {
    let (total, message_bytes) = (640, room_bytes / 512);
    let confirmed = std::cell::Cell::new(0);
    let mut producer = Client::connect(broker, "producer").await;
    let mut sender = producer.sender("queue://q").await;
    let mut produce = std::pin::pin!(async {
        for number in 0..total {
            send_all(&mut sender, [padded(number, message_bytes)]).await;
            confirmed.set(confirmed.get() + message_bytes);
        }
    });
    loop {
        let before = confirmed.get();
        let is_done = timeout(STALL, &mut produce).await.is_ok();
        assert!(!is_done, "the producer is never held back");
        if confirmed.get() == before && before >= held_bytes_min {
            break;
        }
    }
    println!("held back after {} bytes", confirmed.get());
    let consume = async {
        let mut consumer = Client::connect(broker, "consumer").await;
        let mut receiver = consumer.receiver("queue://q").await;
        for expected in 0..total {
            assert_eq!(accept(&mut receiver).await, expected);
        }
        consumer.close().await;
    };
    tokio::join!(produce, consume);
    assert_eq!(drain(broker, "queue://q").await, [0; 0]);
}

#[test]
fn a_disk_with_no_space_holds_the_producer_back_until_a_consumer_has_made_room() {
    let disk_bytes = sized(8 << 20, 64 << 20);
    let paged = format!(
        "max-size-bytes = {0}\npage-size-bytes = {0}",
        disk_bytes / 64
    );
    for queue in ["", &paged] {
        // At 100 percent the gauge never speaks first, so a write meets ENOSPC.
        let config = format!("[limits]\ndisk-usage-max = 100\n[[queue]]\nmatch = 'q'\n{queue}");
        let store = Store::new("auto", &config);
        if !may_mount(&store) {
            return println!("skipped, since mounting is not allowed");
        }
        let script = format!("mkdir data; mount -t tmpfs -o size={disk_bytes} small data");
        let broker = store.start_after(shell_with_own_mounts(), &script);
        block_on(overfill(&broker, disk_bytes / 8, disk_bytes));
    }
}

#[test]
#[ignore = "the lowest limit allowed is 128 MiB, which takes long to pass"]
fn disk_bytes_max_holds_the_producer_back_until_a_consumer_has_made_room() {
    let store = Store::new("auto", "[limits]\ndisk-bytes-max = '128MiB'");
    block_on(overfill(&store.start(2), 16 << 20, 128 << 20));
}

/// The files that tell of a memory limit, in both versions of cgroups and wherever this process's
/// own could be looked for.
fn imitate_cgroups(root: &Path, limit_bytes: usize) {
    let limit = limit_bytes.to_string();
    let files = [
        ("memory.max", &*limit),
        ("memory.limit_in_bytes", &*limit),
        ("memory.current", "0"),
        ("memory.usage_in_bytes", "0"),
        ("memory.stat", "anon 0\ntotal_rss 0"),
    ];
    let own = fs::read_to_string("/proc/self/cgroup").unwrap();
    let paths = own
        .lines()
        .filter_map(|line| Some(line.split_once(":/")?.1));
    for path in paths
        .filter(|path| !path.contains(".."))
        .flat_map(|path| Path::new(path).ancestors())
    {
        for hierarchy in ["", "memory", "unified"] {
            let folder = root.join(hierarchy).join(path);
            fs::create_dir_all(&folder).unwrap();
            for (name, text) in files {
                fs::write(folder.join(name), format!("{text}\n")).unwrap();
            }
        }
    }
}

/// No real cgroup is touched: the broker alone sees plain files in their place.
#[test]
fn the_default_memory_limit_is_half_of_the_cgroups() {
    const LIMIT_BYTES: usize = 32 << 20;
    const LARGE_BYTES: usize = 128 << 10;
    let store = Store::new("auto", "[[queue]]\nmatch = 'q'\nwhen-full = 'fail'");
    let mounts = fs::read_to_string("/proc/self/mounts").unwrap();
    if !may_mount(&store)
        || !mounts.contains("cgroup /sys/fs/cgroup") && !mounts.contains("cgroup2 /sys/fs/cgroup")
    {
        return println!("skipped, since mounting is not allowed or there are no cgroups");
    }
    imitate_cgroups(&store.folder().join("cgroup"), LIMIT_BYTES);
    let broker = store.start_after(
        shell_with_own_mounts(),
        "mount --bind cgroup /sys/fs/cgroup",
    );
    block_on(async {
        let mut client = Client::connect(&broker, "producer").await;
        let mut sender = client.sender("queue://q").await;
        let mut held_bytes = 0;
        let refusal = loop {
            match sender.send(padded(0, LARGE_BYTES)).await.unwrap() {
                Outcome::Accepted(_) if held_bytes < LIMIT_BYTES => held_bytes += LARGE_BYTES,
                other => break format!("{other:?}"),
            }
        };
        assert!(refusal.contains("ResourceLimitExceeded"), "{refusal}");
        assert!(
            held_bytes.abs_diff(LIMIT_BYTES / 2) < 2 << 20,
            "{held_bytes}"
        );
    });
}
