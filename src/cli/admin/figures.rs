//! Counts, rates, times and sizes, as an operator reads them.

use super::table::Cell;
use crate::cli::text::grouped;

/// Zeros are faint, so that the eye finds the rest.
pub fn count(number: u64) -> Cell {
    match number {
        0 => Cell::from("0").faint(),
        _ => grouped(number).into(),
    }
}

pub fn rate(per_second: f64) -> String {
    match per_second {
        0.05..9.95 => format!("{per_second:.1}"),
        _ => grouped(per_second.round() as u64),
    }
}

pub fn time(ms: u64) -> String {
    let (seconds, minutes, hours) = (ms / 1000, ms / 60_000, ms / 3_600_000);
    match seconds {
        0 => format!("{ms}ms"),
        1..10 => format!("{seconds}.{}s", ms % 1000 / 100),
        10..60 => format!("{seconds}s"),
        60..3600 => format!("{minutes}m{:02}s", seconds % 60),
        3600..86_400 => format!("{hours}h{:02}m", minutes % 60),
        _ => format!("{}d{:02}h", hours / 24, hours % 24),
    }
}

pub fn short_time(us: f64) -> String {
    match us {
        ..1e3 => format!("{us:.0}µs"),
        ..1e4 => format!("{:.1}ms", us / 1e3),
        _ => time((us / 1e3) as u64),
    }
}

pub fn size(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string()
}

/// `3 evicted, 1 expired`, without those that are zero.
pub fn listed(counts: &[(u64, &str)]) -> String {
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    let parts = counts.map(|(count, word)| format!("{} {word}", grouped(*count)));
    parts.collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_has_its_two_greatest_units() {
        assert_eq!(
            [999, 1050, 59_999, 61_000, 3_660_000, 90_000_000].map(time),
            ["999ms", "1.0s", "59s", "1m01s", "1h01m", "1d01h"]
        );
    }
}
