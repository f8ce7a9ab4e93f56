//! `kill -9` under load, round after round on one store. `FRESHMQ_KILL_ROUNDS` says how many.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

use fe2o3_amqp::transaction::{
    Controller, Transaction, TransactionDischarge, TransactionPosting, TransactionRetirement,
};
use tokio::time::sleep;

use crate::block_on;
use crate::broker::{Broker, has_uring};
use crate::client::Client;
use crate::numbered::{drain, message, number, send_all, subscribe};
use crate::size::sized;
use crate::store::Store;
use crate::tap::Settlements;

/// Each round has numbers of its own, so that a message from an earlier one is recognised.
const NUMBERS_PER_ROUND: u64 = 1_000_000_000;
const BATCH: u64 = 25;
/// The kill waits until every client has got this far.
const PROGRESS_MIN: usize = 5;

const CONFIG: &str = r#"
[[queue]]
match = ["plain", "inbox", "left"]
shard = 0

[[queue]]
match = "right"
shard = 1

[[queue]]
match = ["paged", "kept"]
shard = 1
max-size-messages = 10
page-size-bytes = "64KiB"
"#;
const NEWS: &str = "topic://news";
const CONSUMED: [&str; 3] = ["queue://plain", "queue://paged", NEWS];
/// A transaction takes a message from the inbox, and puts a copy in each outbox.
const INBOX: &str = "queue://inbox";
const OUTBOXES: [&str; 2] = ["queue://left", "queue://right"];
/// Nobody reads this until the last round is over.
const KEPT: &str = "queue://kept";

/// What the clients of one destination have done in a round, and what the broker has told them.
#[derive(Default)]
struct Ledger {
    sent: Range<u64>,
    confirmed: BTreeSet<u64>,
    /// Accepted by the consumer, by delivery id. The broker may not have heard of it.
    accepted: BTreeMap<u32, u64>,
    settlements: Settlements,
    committed: BTreeSet<u64>,
}

impl Ledger {
    fn new(round: u64) -> RefCell<Self> {
        let first = round * NUMBERS_PER_ROUND;
        RefCell::new(Self {
            sent: first..first,
            ..Self::default()
        })
    }

    /// The messages that the broker has said are gone.
    fn gone(&self) -> BTreeSet<u64> {
        let ids = self.settlements.lock().unwrap();
        let settled = ids.iter().filter_map(|id| self.accepted.get(id));
        settled.chain(&self.committed).copied().collect()
    }

    /// Returns what was `found` after the restart, as a set.
    fn check(&self, address: &str, found: &[u64]) -> BTreeSet<u64> {
        let in_order = found.is_sorted_by(|before, after| before < after);
        assert!(in_order, "{address} repeats or reorders: {found:?}");
        let found: BTreeSet<_> = found.iter().copied().collect();
        let accepted: BTreeSet<_> = self.accepted.values().copied().collect();
        let strangers = found.iter().filter(|each| !self.sent.contains(each));
        assert_none(address, "are not of this round", strangers);
        let owed = &self.confirmed - &accepted;
        assert_none(address, "are lost", owed.difference(&found));
        assert_none(address, "have come back", self.gone().intersection(&found));
        found
    }
}

fn assert_none<'a>(address: &str, fault: &str, numbers: impl Iterator<Item = &'a u64>) {
    let numbers: Vec<_> = numbers.collect();
    assert!(numbers.is_empty(), "in {address}, {numbers:?} {fault}");
}

#[test]
fn no_kill_loses_a_message_or_a_settlement_or_splits_a_transaction() {
    let rounds = std::env::var("FRESHMQ_KILL_ROUNDS");
    let rounds = rounds.map_or(sized(2, 4), |text| text.parse().unwrap());
    let mut store = Store::new("epoll", CONFIG);
    let mut broker = store.start(2);
    block_on(subscribe(&broker, NEWS));
    for round in 0..rounds {
        let ledgers = [(); 4].map(|()| Ledger::new(round));
        block_on(async {
            let mut client = Client::connect(&broker, "keeper").await;
            client.send(KEPT, round * BATCH..(round + 1) * BATCH).await;
            load_until_killed(&broker, &ledgers).await;
        });
        broker.wait();
        let uring = round % 2 == 0 && has_uring();
        store.driver = if uring { "uring" } else { "epoll" }.to_owned();
        broker = store.start(if round % 3 == 1 { 3 } else { 2 });
        println!("checking round {round}");
        block_on(check(&broker, &ledgers.map(RefCell::into_inner)));
    }
    block_on(async {
        assert_eq!(
            drain(&broker, KEPT).await,
            Vec::from_iter(0..rounds * BATCH)
        );
    });
}

async fn load_until_killed(broker: &Broker, ledgers: &[RefCell<Ledger>; 4]) {
    let [first, second, third, inbox] = ledgers;
    let lane = async |address, ledger| {
        tokio::join!(
            produce(broker, address, ledger),
            consume(broker, address, ledger)
        )
    };
    let load = async {
        tokio::join!(
            lane(CONSUMED[0], first),
            lane(CONSUMED[1], second),
            lane(CONSUMED[2], third),
            produce(broker, INBOX, inbox),
            transact(broker, inbox),
        )
    };
    let kill = async {
        while (ledgers.iter()).any(|each| each.borrow().gone().len() < PROGRESS_MIN) {
            sleep(Duration::from_millis(10)).await;
        }
        sleep(Duration::from_millis(fastrand::u64(..300))).await;
        broker.kill();
    };
    tokio::select! {
        _ = load => unreachable!("the clients never end"),
        () = kill => {}
    }
}

async fn produce(broker: &Broker, address: &str, ledger: &RefCell<Ledger>) {
    let mut client = Client::connect(broker, "producer").await;
    let mut sender = client.sender(address).await;
    loop {
        let first = ledger.borrow().sent.end;
        let batch = first..first + fastrand::u64(1..=BATCH);
        ledger.borrow_mut().sent.end = batch.end;
        send_all(&mut sender, batch.clone().map(message)).await;
        ledger.borrow_mut().confirmed.extend(batch);
    }
}

async fn consume(broker: &Broker, address: &str, ledger: &RefCell<Ledger>) {
    let mut client = Client::connect(broker, address).await;
    ledger.borrow_mut().settlements = client.settlements.clone();
    let mut receiver = client.receiver(address).await;
    loop {
        let delivery = receiver.recv().await.unwrap();
        // What is left unsettled must all be there after the kill. The paged queue is spared
        // this, since it would soon have no room.
        if address != CONSUMED[1] && number(&delivery) % 16 == 15 {
            continue;
        }
        let id = *delivery.delivery_id();
        ledger.borrow_mut().accepted.insert(id, number(&delivery));
        receiver.accept(&delivery).await.unwrap();
    }
}

async fn transact(broker: &Broker, ledger: &RefCell<Ledger>) {
    let mut client = Client::connect(broker, "transactor").await;
    let mut inbox = client.receiver(INBOX).await;
    let mut outboxes = [
        client.sender(OUTBOXES[0]).await,
        client.sender(OUTBOXES[1]).await,
    ];
    let controller = Controller::attach(&mut client.session, "controller");
    let controller = controller.await.unwrap();
    loop {
        let delivery = inbox.recv().await.unwrap();
        let (id, number) = (*delivery.delivery_id(), number(&delivery));
        let mut transaction = Transaction::declare(&controller, None).await.unwrap();
        transaction.set_rollback_on_drop_trials(0);
        for outbox in &mut outboxes {
            transaction.post(outbox, message(number)).await.unwrap();
        }
        transaction.accept(&mut inbox, &delivery).await.unwrap();
        ledger.borrow_mut().accepted.insert(id, number);
        transaction.commit().await.unwrap();
        ledger.borrow_mut().committed.insert(number);
    }
}

async fn check(broker: &Broker, ledgers: &[Ledger; 4]) {
    for (address, ledger) in CONSUMED.iter().zip(ledgers) {
        ledger.check(address, &drain(broker, address).await);
    }
    let ledger = &ledgers[3];
    let waiting = ledger.check(INBOX, &drain(broker, INBOX).await);
    let accepted = ledger.accepted.values().copied();
    let moved: Vec<_> = accepted.filter(|each| !waiting.contains(each)).collect();
    for outbox in OUTBOXES {
        assert_eq!(
            drain(broker, outbox).await,
            moved,
            "{outbox} has half a transaction"
        );
    }
    let [confirmed, gone] = [
        |each: &Ledger| each.confirmed.len(),
        |each: &Ledger| each.gone().len(),
    ]
    .map(|count| ledgers.iter().map(count).sum::<usize>());
    println!(
        "confirmed={confirmed} settled={gone} transactions={}",
        moved.len()
    );
}
