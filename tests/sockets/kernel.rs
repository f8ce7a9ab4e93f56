//! What the kernel may do besides the usual: half-closed sockets, urgent bytes, signals and limits.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::process::Command;

use rustix::process::Signal;
use socket2::{Domain, SockRef, Socket, Type};

use crate::broker::{Broker, PATIENCE, field, until};
use crate::client::Client;
use crate::denial::{apart, deny};
use crate::numbered::{drain, padded, send_all};
use crate::store::Store;
use crate::unprivileged::Unprivileged;
use crate::{block_on, on_both_drivers};

on_both_drivers![
    a_client_that_has_half_closed_and_reads_nothing_lets_its_shard_sleep,
    what_follows_an_urgent_byte_is_read,
];

/// A STOMP client with a small receive buffer and no heart-beats.
struct Stomp(BufReader<TcpStream>);

impl Stomp {
    fn connect(broker: &Broker) -> Self {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        socket.set_recv_buffer_size(4096).unwrap();
        socket.set_tcp_nodelay(true).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let address: SocketAddr = broker.address.parse().unwrap();
        socket.connect(&address.into()).unwrap();
        let mut own = Self(BufReader::new(socket.into()));
        own.write("CONNECT\naccept-version:1.2\nhost:x\n\n\0");
        assert!(own.frame().starts_with("CONNECTED"));
        own
    }

    fn write(&mut self, text: &str) {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
    }

    fn send(&mut self, receipt: &str, count: usize) {
        self.write(&format!("SEND\ndestination:/topic/T\nreceipt:{receipt}\n\n\0").repeat(count));
    }

    fn frame(&mut self) -> String {
        let mut frame = Vec::new();
        self.0.read_until(0, &mut frame).unwrap();
        String::from_utf8(frame).unwrap()
    }

    /// What the kernel says of the broker's end: its bytes unsent and unread, and its timer.
    fn far_end(&self) -> Vec<String> {
        let stream = self.0.get_ref();
        let ports = [stream.peer_addr(), stream.local_addr()].map(|own| own.unwrap().port());
        let ends = format!(":{:04X} 0100007F:{:04X} ", ports[0], ports[1]);
        // A row can be missed while other sockets come and go.
        until(|| {
            let table = fs::read_to_string("/proc/net/tcp").unwrap();
            let (_, row) = table.split_once(&ends)?;
            Some((row.split([' ', ':']).skip(1).take(3).map(String::from)).collect())
        })
    }
}

async fn a_client_that_has_half_closed_and_reads_nothing_lets_its_shard_sleep(driver: &str) {
    let broker = Broker::start(driver, "");
    let (mut client, receipt) = (Stomp::connect(&broker), "r".repeat(1000));
    // It is not read once it is owed a mebibyte, so the broker does not come to the stream's end.
    client.send(&receipt, 900);
    loop {
        broker.await_sleep();
        if client.far_end()[1] != "00000000" {
            break;
        }
        client.send(&receipt, 30);
    }
    client.0.get_ref().shutdown(Shutdown::Write).unwrap();
    broker.await_sleep();
    for _ in 0..40 {
        assert!(client.frame().starts_with("RECEIPT"));
    }
}

async fn what_follows_an_urgent_byte_is_read(driver: &str) {
    let broker = Broker::start(driver, "");
    let mut client = Stomp::connect(&broker);
    broker.signal(Signal::STOP);
    broker.await_state('T');
    client.write("\n");
    let socket = SockRef::from(client.0.get_ref());
    socket.send_out_of_band(b"\n").unwrap();
    client.send("after", 1);
    broker.signal(Signal::CONT);
    assert!(client.frame().contains("receipt-id:after"));
}

#[test]
fn the_kernel_probes_a_silent_client() {
    let broker = Broker::start("epoll", "");
    let client = Stomp::connect(&broker);
    // The number of the keep-alive timer.
    until(|| (client.far_end()[2] == "02").then_some(()));
}

/// A program that embeds the broker may not ignore the signal, as the command does.
#[test]
fn no_thread_that_writes_to_a_socket_can_get_sigpipe_and_the_dialer_leaves_its_shards_cpu() {
    let (silent, folder) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let authority = folder.path().join("ca.pem");
    fs::write(&authority, made.cert.pem()).unwrap();
    let address = silent.local_addr().unwrap();
    let config = format!("[[link]]\nname = 'far'\naddress = '{address}'\ntls-ca = {authority:?}");
    let store = Store::new("auto", &config);
    let broker = Broker::spawn(store.serve(1).args(["--admin", "127.0.0.1:0"]));
    let own = fs::read_to_string("/proc/thread-self/status").unwrap();
    for name in ["shard-0", "acceptor", "dialer", "admin"] {
        until(|| {
            let mut threads = broker.threads().into_iter();
            let status = threads.find(|status| field(status, "Name") == name)?;
            let blocked = u64::from_str_radix(field(&status, "SigBlk"), 16).unwrap();
            let is_free = field(&status, "Cpus_allowed") == field(&own, "Cpus_allowed");
            (blocked & 1 << (libc::SIGPIPE - 1) != 0 && (is_free || name == "shard-0"))
                .then_some(())
        });
    }
}

#[test]
fn a_limit_on_the_size_of_files_stops_the_broker_with_a_reason() {
    let store = Store::new("auto", "");
    let mut broker = store.start_after(Command::new("sh"), "ulimit -f 16");
    let mut client = Stomp::connect(&broker);
    client.write("SEND\ndestination:/queue/Q\npersistent:true\nreceipt:r\n\n\0");
    assert!(!client.frame().starts_with("RECEIPT"));
    drop(client);
    let line = broker.await_log("the store has failed");
    assert!(line.contains("File too large"), "{line}");
    assert_eq!(broker.wait().code(), Some(1));
}

#[test]
fn at_the_limit_on_threads_the_journal_still_grows() {
    let user = Unprivileged::new();
    let mut command = user.command(user.binary());
    command.args([
        "serve",
        "--no-admin",
        "--shards",
        "1",
        "--listen",
        "127.0.0.1:0",
    ]);
    let broker = Broker::spawn(&mut command);
    user.forbid_threads(broker.pid());
    block_on(pass_160_kib(&broker));
}

/// As when a copy-on-write file system lacks room for a moment.
#[test]
fn a_page_that_cannot_be_faulted_in_is_written_without_its_mapping() {
    let store = Store::new("auto", "[[queue]]\nmatch = 'q'\nmax-size-bytes = '64KiB'");
    let broker = apart(|| {
        let advice = libc::MADV_POPULATE_WRITE as u64;
        deny(&[(libc::SYS_madvise, Some(advice))], libc::EFAULT);
        store.start(1)
    });
    block_on(pass_160_kib(&broker));
}

/// That is more than the journal's first file takes.
async fn pass_160_kib(broker: &Broker) {
    let mut client = Client::connect(broker, "producer").await;
    let mut sender = client.sender("queue://q").await;
    for number in 0..4 {
        send_all(&mut sender, [padded(number, 40 << 10)]).await;
    }
    assert_eq!(drain(broker, "queue://q").await, [0, 1, 2, 3]);
}
