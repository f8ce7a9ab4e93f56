//! The demo's text at one moment, as styled lines that fit 80 columns by 24 rows.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use crossterm::style::{StyledContent, Stylize};

use super::book::{Book, Books, Quote};
use super::market::{INSTRUMENTS, KEY};
use super::{LIMITED_INTERVAL, SLOW_READS_PER_SECOND, TOPIC};
use crate::cli::screen::Line;
use crate::cli::text::grouped;

const WIDTH: usize = 78;
const NONE: &str = "-";

pub struct Frame {
    pub books: Books<Book>,
    /// How long the feed has run.
    pub elapsed: Duration,
    /// How long it had run when the late subscriber joined.
    pub joined: Option<Duration>,
    pub address: SocketAddr,
}

impl Frame {
    pub fn tables(&self) -> Vec<Line> {
        let rule = || vec!["─".repeat(WIDTH).dim()];
        let mut lines = vec![self.title(), rule()];
        lines.extend(self.subscribers());
        lines.push(Line::new());
        lines.extend(self.instruments());
        lines.push(rule());
        lines
    }

    pub fn attaching(&self) -> Vec<Line> {
        let mut address = self.address;
        match address {
            _ if !address.ip().is_unspecified() => {}
            SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        }
        let command = format!("freshmq sub --url amqp://{address} {TOPIC} --rate 10 --skips");
        let jms = format!("amqp://{address}, topic {TOPIC}");
        vec![
            vec![
                format!("Attach your own client. The topic keeps the newest per {KEY}.").stylize(),
            ],
            vec![label("  shell  "), command.cyan()],
            vec![label("  JMS    "), jms.cyan()],
        ]
    }

    pub fn hint(&self) -> Line {
        vec![label(
            "Ctrl-C stops the feed and lets the slow subscriber catch up.",
        )]
    }

    pub fn verdict(&self) -> Line {
        let count = INSTRUMENTS.len();
        let verdict = match self.books.have_caught_up() {
            true => {
                format!("All subscribers hold the newest price of all {count} instruments.").green()
            }
            false => "A subscriber has not caught up.".to_owned().red(),
        };
        vec!["Feed stopped. ".to_owned().stylize(), verdict.bold()]
    }

    fn title(&self) -> Line {
        let (name, published) = ("freshmq demo", self.books.feed.received());
        let rate = published as f64 / self.elapsed.as_secs_f64().max(0.001);
        let status = format!(
            "{} prices published · {} a second · {}",
            grouped(published),
            grouped(rate as u64),
            clock(self.elapsed),
        );
        let status = format!("{status:>0$}", WIDTH - name.len());
        vec![name.to_owned().bold(), status.stylize()]
    }

    fn subscribers(&self) -> [Line; 6] {
        let cells = |reads: &str, [received, skipped, median, tail]: [&str; 4]| {
            format!("{reads:<14}{received:>14}{skipped:>14}{median:>12}{tail:>12}")
        };
        let row = |book: &Book, reads: &str| {
            let [received, skipped] = [book.received(), book.skipped()].map(grouped);
            let [median, tail] = [0.5, 0.99].map(|quantile| age(book.age_at(quantile)));
            cells(reads, [&received, &skipped, &median, &tail]).stylize()
        };
        let name = |name: &str| format!("{name:<12}").bold();
        let heads = cells("READS", ["RECEIVED", "SKIPPED", "MEDIAN AGE", "P99 AGE"]);
        let slowly = format!("{SLOW_READS_PER_SECOND} a second");
        let limit = format!("1/key/{} ms", LIMITED_INTERVAL.as_millis());
        let joining = match self.joined {
            None => "has not joined yet".to_owned(),
            Some(time) => format!(
                "joined at {}, and began with a snapshot of {} prices",
                clock(time),
                self.books.late.from_snapshot,
            ),
        };
        [
            vec![name("SUBSCRIBER"), heads.bold()],
            vec![name("fast").green(), row(&self.books.fast, "at once")],
            vec![name("slow").yellow(), row(&self.books.slow, &slowly)],
            vec![name("limited").magenta(), row(&self.books.limited, &limit)],
            vec![name("late").blue(), row(&self.books.late, "at once")],
            vec![name(""), label(&joining)],
        ]
    }

    fn instruments(&self) -> Vec<Line> {
        let cells = |[name, updates, feed, fast, slow, skipped, age]: [&str; 7]| {
            [
                format!("{name:<10}{updates:>12}{feed:>10}"),
                format!("{fast:>10}"),
                format!("{slow:>10}"),
                format!("{skipped:>14}{age:>12}"),
            ]
        };
        let heads = [
            "INSTRUMENT",
            "UPDATES",
            "FEED",
            "FAST",
            "SLOW",
            "SLOW SKIPPED",
            "SLOW AGE",
        ];
        let mut lines = vec![cells(heads).map(Stylize::bold).into()];
        let Books {
            feed, fast, slow, ..
        } = &self.books;
        for (place, instrument) in INSTRUMENTS.iter().enumerate() {
            let [feed, fast, slow] = [feed, fast, slow].map(|book| book.quotes[place]);
            let [left, fast, slow, right] = cells([
                instrument.name,
                &grouped(feed.received),
                &price(feed),
                &price(fast),
                &price(slow),
                &grouped(slow.skipped()),
                &age(slow.last.map(|(_, age)| age)),
            ]);
            lines.push(vec![
                left.stylize(),
                fast.green(),
                slow.yellow(),
                right.stylize(),
            ]);
        }
        lines
    }
}

fn label(text: &str) -> StyledContent<String> {
    text.to_owned().dim()
}

fn clock(time: Duration) -> String {
    format!("{}:{:02}", time.as_secs() / 60, time.as_secs() % 60)
}

fn price(quote: Quote) -> String {
    (quote.last).map_or(NONE.into(), |(tick, _)| format!("{:.2}", tick.price))
}

fn age(age: Option<Duration>) -> String {
    match age.map(|age| age.as_micros()) {
        None => NONE.into(),
        Some(us @ ..1_000) => format!("{us} µs"),
        Some(us @ ..1_000_000) => format!("{:.1} ms", us as f64 / 1e3),
        Some(us) => format!("{:.1} s", us as f64 / 1e6),
    }
}
