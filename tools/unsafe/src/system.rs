//! The mappings and the system calls, in a whole broker.

#[path = "../../../src/cli/bench/cpu.rs"]
mod cpu;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use freshmq::{Broker, Io};

const MESSAGES: usize = 300;

/// Of many sizes, so that windows start and end anywhere in a page of memory.
fn body(number: usize) -> String {
    number.to_string().repeat(1 + number * 7)
}

#[test]
fn a_backlog_passes_from_sockets_through_mapped_pages_and_a_restart() {
    for io in [Io::Uring, Io::Epoll] {
        let data = tempfile::tempdir().unwrap();
        let policy = "[[queue]]\nmatch = 'Q'\nmax-size-bytes = '64KiB'\npage-size-bytes = '64KiB'";
        let builder = Broker::builder().shards(2).io(io).listen("127.0.0.1:0");
        let builder = builder.data(data.path()).policies(policy);

        let broker = builder.clone().start().unwrap();
        for first in (0..MESSAGES).step_by(10) {
            let mut stream = TcpStream::connect(broker.listen_addresses()[0]).unwrap();
            write!(stream, "CONNECT\naccept-version:1.2\nhost:x\n\n\0").unwrap();
            for body in (first..first + 10).map(body) {
                let head = "SEND\ndestination:/queue/Q\npersistent:true\nreceipt:r";
                write!(stream, "{head}\n\n{body}\0").unwrap();
            }
            let mut receipts = BufReader::new(stream).split(0).skip(1).take(10);
            assert!(receipts.all(|frame| frame.unwrap().starts_with(b"RECEIPT")));
        }
        drop(broker);
        let mut names = fs::read_dir(&data).unwrap().flatten();
        assert!(names.any(|own| own.file_name().to_string_lossy().starts_with("page")));

        let broker = builder.start().unwrap();
        let mut consumer = broker.consumer("queue://Q").unwrap();
        for number in 0..MESSAGES {
            let delivery = consumer.recv().unwrap();
            assert_eq!(delivery.as_text(), Some(&*body(number)));
            delivery.accept().unwrap();
        }
    }
}

#[test]
fn the_cpu_time_is_that_of_a_process_which_exists() {
    assert!(!cpu::time_of(std::process::id() as i32).unwrap().is_zero());
    // Above the kernel's highest limit on process ids.
    assert!(cpu::time_of(1 << 23).is_err());
}
