//! NATS's client protocol, in the form that costs the server least: no `+OK` answers, no headers,
//! no reply subjects, and one subject. NATS has no use for keys, so they are not sent.

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use freshmq::cli::bench::{Arguments, Part, Settlement, Wire};
use freshmq::cli::broker_url::BrokerUrl;
use serde_json::json;

const LINE_END: &[u8] = b"\r\n";

pub struct Nats {
    subject: String,
    body_bytes: usize,
    /// The lines before a body of the usual size, which therefore need no formatting or parsing.
    pub_line: Vec<u8>,
    msg_line: Vec<u8>,
    /// What to say once the server has introduced itself.
    greeting: Vec<u8>,
    ready: bool,
    output: Vec<u8>,
}

impl Wire for Nats {
    const DEFAULT_URL: &str = "nats://127.0.0.1:4222";

    fn url(text: &str) -> Result<BrokerUrl> {
        BrokerUrl::parse(text, "nats", 4222)
    }

    fn new(url: &BrokerUrl, arguments: &Arguments, part: Part, _: Duration) -> Result<Self> {
        ensure!(
            arguments.queue.is_none(),
            "core NATS keeps no queues; leave --queue out"
        );
        ensure!(
            arguments.settle == Settlement::Presettled,
            "core NATS has no acknowledgements; use --settle presettled"
        );
        ensure!(
            arguments.credit.is_none(),
            "core NATS has no credit; leave --credit out"
        );
        let (subject, body_bytes) = (arguments.topic.clone(), arguments.body_bytes);
        ensure!(
            !subject.is_empty() && !subject.contains(char::is_whitespace),
            "{subject:?} is not a NATS subject"
        );

        let mut options =
            json!({ "verbose": false, "pedantic": false, "headers": false, "name": "nats-load" });
        if let Some(credentials) = &url.credentials {
            options["user"] = json!(credentials.user);
            options["pass"] = json!(credentials.password);
        }
        let mut greeting = format!("CONNECT {options}\r\n").into_bytes();
        if part != Part::Publisher {
            write!(greeting, "SUB {subject} 1\r\n")?;
        }
        // The answer shows that the server has dealt with the lines before.
        greeting.extend(b"PING\r\n");
        Ok(Self {
            pub_line: format!("PUB {subject} {body_bytes}\r\n").into_bytes(),
            msg_line: format!("MSG {subject} 1 {body_bytes}\r\n").into_bytes(),
            subject,
            body_bytes,
            greeting,
            ready: false,
            output: Vec::new(),
        })
    }

    fn is_ready(&self) -> bool {
        self.ready
    }

    #[inline]
    fn handle_bytes(
        &mut self,
        _: Duration,
        input: &[u8],
        mut on_body: impl FnMut(&[u8]),
    ) -> Result<usize> {
        let mut rest = input;
        loop {
            let (body_bytes, after_line) = match rest.strip_prefix(&self.msg_line[..]) {
                Some(after_line) => (self.body_bytes, after_line),
                None => {
                    let Some(end) = memchr::memchr(b'\n', rest) else {
                        break;
                    };
                    let (line, after_line) = rest.split_at(end + 1);
                    let Some(body_bytes) = self.handle_line(line)? else {
                        rest = after_line;
                        continue;
                    };
                    (body_bytes, after_line)
                }
            };
            let Some((body, [first, second, after @ ..])) = after_line.split_at_checked(body_bytes)
            else {
                break;
            };
            ensure!(
                [*first, *second] == LINE_END,
                "a message is longer than the server said"
            );
            on_body(body);
            rest = after;
        }
        Ok(input.len() - rest.len())
    }

    /// The server asks for signs of life itself, with `PING`. A stalled subscriber misses those.
    fn keep_alive(&mut self, _: Duration) -> Result<()> {
        Ok(())
    }

    #[inline]
    fn publish(&mut self, _: Option<&str>, body: &[u8]) -> Result<bool> {
        if body.len() == self.body_bytes {
            self.output.extend_from_slice(&self.pub_line);
        } else {
            write!(self.output, "PUB {} {}\r\n", self.subject, body.len())?;
        }
        self.output.extend_from_slice(body);
        self.output.extend_from_slice(LINE_END);
        Ok(true)
    }

    fn unconfirmed(&self) -> usize {
        0
    }

    /// A message is its body alone.
    fn message_bytes(&self) -> Option<usize> {
        Some(self.body_bytes)
    }

    /// NATS has no farewell.
    fn close(&mut self) {}

    fn is_closed(&self) -> bool {
        false
    }

    fn poll_transmit(&mut self) -> &[u8] {
        &self.output
    }

    fn transmitted(&mut self, _: Duration, bytes: usize) {
        self.output.drain(..bytes);
    }
}

impl Nats {
    /// Returns the size of the body that follows, if the line starts a message.
    #[cold]
    fn handle_line(&mut self, line: &[u8]) -> Result<Option<usize>> {
        let line = String::from_utf8_lossy(line);
        let mut words = line.split_ascii_whitespace();
        match words.next() {
            Some("MSG") => {
                let size = words.next_back().and_then(|size| size.parse().ok());
                return size
                    .map(Some)
                    .with_context(|| format!("the line {line:?} has no size"));
            }
            Some("INFO") => self.output.append(&mut self.greeting),
            Some("PING") => self.output.extend(b"PONG\r\n"),
            Some("PONG") => self.ready = true,
            _ => bail!("the server said {:?}", line.trim_end()),
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    fn subscriber() -> Nats {
        let arguments =
            crate::Command::parse_from(["nats-load", "--topic", "t", "--body-bytes", "8"]);
        let url = Nats::url(Nats::DEFAULT_URL).unwrap();
        Nats::new(&url, &arguments.load, Part::Subscriber, Duration::ZERO).unwrap()
    }

    #[test]
    fn a_conversation_is_understood_wherever_it_is_cut() {
        let input =
            b"INFO {}\r\nPONG\r\nMSG t 1 8\r\nPING\r\n78\r\nPING\r\nMSG t 1 reply 2\r\nab\r\n";
        for cut in 0..input.len() {
            let (mut nats, mut bodies, mut start) = (subscriber(), Vec::new(), 0);
            for end in [cut, input.len()] {
                start += nats
                    .handle_bytes(Duration::ZERO, &input[start..end], |body| {
                        bodies.push(body.to_vec())
                    })
                    .unwrap();
            }
            assert_eq!(bodies, [&b"PING\r\n78"[..], b"ab"]);
            assert!(nats.is_ready());
            assert!(
                nats.poll_transmit()
                    .ends_with(b"}\r\nSUB t 1\r\nPING\r\nPONG\r\n")
            );
        }
    }

    #[test]
    fn the_servers_error_is_passed_on() {
        let error = subscriber()
            .handle_bytes(Duration::ZERO, b"-ERR 'Slow Consumer'\r\n", |_| ())
            .unwrap_err();
        assert_eq!(
            error.to_string(),
            r#"the server said "-ERR 'Slow Consumer'""#
        );
    }
}
