use std::cell::RefCell;
use std::collections::VecDeque;
use std::fs;
use std::io::{self, ErrorKind, Read, Write};
use std::path::PathBuf;
use std::rc::Rc;

use rcgen::{CertifiedKey, KeyPair, generate_simple_self_signed};
use rustls::{ClientConnection, ServerConnection};
use tempfile::TempDir;

use super::settings::client_config;
use super::{Session, server_config};
use crate::config::{ClientTls, ServerTls};

const RECORD_BYTES: usize = 1 << 14;

type Wire = Rc<RefCell<VecDeque<u8>>>;

/// A session on a socket that holds up to `room` bytes, and gives up to `bite` at a time.
struct End {
    session: Box<Session>,
    socket: Socket,
}

struct Socket {
    input: Wire,
    output: Wire,
    room: usize,
    bite: usize,
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut input = self.input.borrow_mut();
        let count = input.len().min(buffer.len()).min(self.bite);
        input.read_exact(&mut buffer[..count])?;
        (count > 0)
            .then_some(count)
            .ok_or(ErrorKind::WouldBlock.into())
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut output = self.output.borrow_mut();
        match bytes.len().min(self.room.saturating_sub(output.len())) {
            0 => Err(ErrorKind::WouldBlock.into()),
            count => output.write(&bytes[..count]),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl End {
    /// Returns how much counts as written before the socket refuses.
    fn write(&mut self, bytes: &[u8]) -> usize {
        let mut sent = 0;
        while sent < bytes.len() {
            match self.session.write(&mut self.socket, &bytes[sent..]) {
                Ok(count) => sent += count,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => panic!("{error}"),
            }
        }
        sent
    }

    /// All that has come, and how the reading has ended: `None` is the end of the stream.
    fn read(&mut self) -> (Vec<u8>, Option<ErrorKind>) {
        let (mut all, mut buffer) = (Vec::new(), vec![0; 40 << 10]);
        loop {
            match self.session.read(&mut self.socket, &mut buffer) {
                Ok(count @ 1..) => all.extend(&buffer[..count]),
                end => return (all, end.err().map(|error| error.kind())),
            }
        }
    }
}

fn identity() -> (String, String) {
    let made: CertifiedKey<KeyPair> = generate_simple_self_signed(["mq".to_owned()]).unwrap();
    (made.cert.pem(), made.signing_key.serialize_pem())
}

fn save(folder: &TempDir, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.path().join(name);
    fs::write(&path, bytes).unwrap();
    path
}

fn server(certificate: PathBuf) -> Result<super::Server, String> {
    let settings = ServerTls {
        certificate,
        ..ServerTls::default()
    };
    server_config(&settings).map_err(|error| error.to_string())
}

/// The client's end and the server's.
fn connected() -> [End; 2] {
    let (folder, (certificate, key)) = (TempDir::new().unwrap(), identity());
    let settings = ClientTls {
        ca: Some(save(&folder, "ca.pem", &certificate)),
        ..ClientTls::default()
    };
    let near = ClientConnection::new(client_config(&settings).unwrap(), "mq".try_into().unwrap());
    let far = ServerConnection::new(server(save(&folder, "mq.pem", certificate + &key)).unwrap());
    let wires = [Wire::default(), Wire::default()];
    let end = |connection, side: usize| End {
        session: Session::new(connection),
        socket: Socket {
            input: wires[side].clone(),
            output: wires[1 - side].clone(),
            room: 100,
            bite: usize::MAX,
        },
    };
    let mut ends = [end(near.unwrap().into(), 0), end(far.unwrap().into(), 1)];
    let step = |end: &mut End| end.session.shake_hands(&mut end.socket).unwrap();
    while ends.each_mut().map(step) != [true; 2] {
        if step(&mut ends[0]) {
            // The server's tickets.
            ends[0].read();
        }
    }
    ends.iter_mut().for_each(|end| end.socket.room = usize::MAX);
    ends
}

#[test]
fn what_counts_as_written_has_left_and_arrives_whole_however_the_socket_cuts_it() {
    let mut random = fastrand::Rng::with_seed(7);
    let [mut near, mut far] = connected();
    let bytes: Vec<_> = (0..3 << 20).map(|_| random.u8(..)).collect();
    let (mut sent, mut offered, mut received) = (0, 0, Vec::new());
    while received.len() < bytes.len() {
        let mut size = || 1 << random.u32(..18) | random.usize(..64);
        (far.socket.room, near.socket.bite) = (size(), size());
        offered = bytes.len().min(offered.max(sent + size()));
        sent += far.write(&bytes[sent..offered]);
        received.extend(near.read().0);
        assert_eq!(received.len(), sent);
    }
    assert!(received == bytes);
}

#[test]
fn a_full_socket_leaves_no_more_than_one_record_in_the_session() {
    let [mut near, mut far] = connected();
    far.socket.room = 0;
    let bytes = vec![1; 1 << 20];
    assert_eq!([far.write(&bytes), far.write(&bytes)], [0, 0]);

    far.socket.room = usize::MAX;
    far.session.close(&mut far.socket);
    assert_eq!(near.read(), (vec![1; RECORD_BYTES], None));
}

#[test]
fn what_came_before_a_forged_record_is_read_and_then_the_failure() {
    let [mut near, mut far] = connected();
    near.write(b"good");
    near.write(b"bad");
    *near.socket.output.borrow_mut().back_mut().unwrap() ^= 1;
    assert_eq!(far.read(), (b"good".into(), Some(ErrorKind::InvalidData)));
}

#[test]
fn tiny_records_count_for_what_they_took_of_the_socket() {
    let [mut near, mut far] = connected();
    (0..1000).for_each(|_| assert_eq!(near.write(b"x"), 1));
    let on_wire = near.socket.output.borrow().len();
    assert_eq!(
        far.read().0.len() + far.session.take_overhead_bytes(),
        on_wire
    );
}

#[test]
fn a_pem_file_is_read_however_it_was_saved_or_joined() {
    let (folder, (certificate, key), (other, _)) =
        (TempDir::new().unwrap(), identity(), identity());
    let whole = format!("{certificate}{key}");
    let windows = format!("\u{feff}{whole}").replace('\n', " \r\n  ");
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [
        windows.into_bytes(),
        utf16,
        format!("Bag Attributes\n{key}\n{other}subject=mq\n{certificate}").into_bytes(),
        format!("{}{}", certificate.trim(), key.trim()).into_bytes(),
    ] {
        assert_eq!(server(save(&folder, "mq.pem", bytes)).err(), None);
    }
}

#[test]
fn a_bad_file_is_named_with_its_fault_and_none_of_its_key() {
    let (folder, (certificate, key), (_, other)) =
        (TempDir::new().unwrap(), identity(), identity());
    let secret = key.lines().nth(1).unwrap();
    for (text, words) in [
        (String::new(), "has no `-----BEGIN CERTIFICATE"),
        (certificate.clone(), "has no `-----BEGIN PRIVATE KEY"),
        (
            format!("{certificate}{other}"),
            "no certificate for the key",
        ),
        (format!("{certificate}{key}{other}"), "several private keys"),
        (format!("{certificate}{}", &key[..100]), "cut short"),
        (format!("{certificate}{}", key.replace('\n', " ")), "mq.pem"),
        (
            format!("{certificate}{}", key.replace(secret, "AAAA")),
            "damaged",
        ),
    ] {
        let error = server(save(&folder, "mq.pem", text)).unwrap_err();
        assert!(error.contains(words) && !error.contains(secret), "{error}");
    }
    assert!(
        server(folder.path().into())
            .unwrap_err()
            .contains("not a regular file")
    );
    let absent = server("/no such/it's.jks".into()).unwrap_err();
    assert!(
        absent.contains(r"-srckeystore '/no such/it'\''s.jks' "),
        "{absent}"
    );
}

#[test]
fn a_trusted_namesake_of_the_issuer_with_another_type_of_key_is_no_trust() {
    let why = rustls::CertificateError::UnsupportedSignatureAlgorithmForPublicKeyContext {
        signature_algorithm_id: Vec::new(),
        public_key_algorithm_id: Vec::new(),
    };
    let failure = super::causes::Failure::of(&why.into());
    assert_eq!(
        failure.to_string(),
        "its certificate is not from a CA that is trusted here"
    );
}
