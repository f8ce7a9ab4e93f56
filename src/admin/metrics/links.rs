//! The metrics of each link. Another broker chooses the name of one that it dials.

use std::fmt::Result;

use super::labels::Labels;
use super::sheet::Sheet;
use crate::admin::growth::Tallies;
use crate::admin::model::{Link, LinkState};

const NAMES_MAX: usize = 256;

#[derive(Default)]
pub struct Links {
    labels: Labels<(), Sums>,
    tallies: Tallies<3>,
}

#[derive(Default)]
struct Sums {
    /// Sent, received and skipped.
    counters: [u64; 3],
    is_down: bool,
    delay_ms: Option<f64>,
}

impl Links {
    pub fn follow(&mut self, rows: &[Link]) {
        let weights = (rows.iter()).map(|own| ((), own.name.as_str(), own.is_dialled.into()));
        self.labels.admit(weights, NAMES_MAX);
        (self.labels).for_each(|sums| (sums.is_down, sums.delay_ms) = (false, None));
        let earlier = std::mem::take(&mut self.tallies);
        for row in rows {
            let counters = [row.sent, row.received, row.skipped];
            let grown = self
                .tallies
                .grow(&earlier, (&row.name, row.is_dialled), counters);
            let sums = self.labels.series((), &row.name);
            (sums.counters.iter_mut().zip(grown)).for_each(|(sum, more)| *sum += more);
            sums.is_down |= row.state != LinkState::Up;
            sums.delay_ms = sums
                .delay_ms
                .into_iter()
                .chain(row.delay_ms)
                .reduce(f64::max);
        }
    }

    pub fn write(&self, sheet: &mut Sheet) -> Result {
        let all = || (self.labels.iter()).map(|((), label, sums)| ([("link", label)], sums));
        let counters = [
            ("link_messages_sent", "Messages sent over the link."),
            ("link_messages_received", "Messages received over it."),
            (
                "link_messages_skipped",
                "Messages not sent, for being too near their expiry.",
            ),
        ];
        for (place, metric) in counters.into_iter().enumerate() {
            sheet.counter(
                metric,
                all().map(|(labels, sums)| (labels, sums.counters[place])),
            )?;
        }
        sheet.gauge(
            ("link_up", "1 while the link is up."),
            all().map(|(labels, sums)| (labels, u64::from(!sums.is_down))),
        )?;
        sheet.gauge(
            (
                "link_delay_seconds",
                "How long a message that is sent now takes to cross.",
            ),
            all().filter_map(|(labels, sums)| Some((labels, sums.delay_ms? / 1e3))),
        )
    }
}
