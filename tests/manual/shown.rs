//! Whether a program printed what a page shows.

use std::sync::LazyLock;

use regex::Regex;

#[derive(Clone, Copy)]
pub enum Figures {
    /// They must be those that are shown.
    Exact,
    /// They are times, rates and ports, so any figure will do for any other.
    Measured,
}

/// Each shown line must be a printed one, in the same order. `…` stands for any text. Runs of
/// spaces count as one, since columns are as wide as their figures.
pub fn is_in(shown: &str, printed: &str, figures: Figures) -> bool {
    let mut printed = printed.lines().map(|line| shape(line, figures));
    let mut shown = shown.lines().map(|line| shape(line, figures));
    shown.all(|shown| shown.is_empty() || shown == "…" || printed.any(|own| fits(&shown, &own)))
}

fn shape(line: &str, figures: Figures) -> String {
    static STAMP: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("^[0-9T:.-]+Z  ?(DEBUG|INFO|WARN|ERROR)").unwrap());
    static FIGURE: LazyLock<Regex> = LazyLock::new(|| {
        let unit = r" ?([nµum]?s|([KMGT]i)?B)(?-u:\b)|[mhd]";
        Regex::new(&format!("([0-9]([0-9,.]*[0-9])?({unit})?)+")).unwrap()
    });
    let line = STAMP.replace(line, "$1");
    let line = Vec::from_iter(line.split_whitespace()).join(" ");
    match figures {
        Figures::Exact => line,
        Figures::Measured => FIGURE.replace_all(&line, "0").into_owned(),
    }
}

fn fits(shown: &str, printed: &str) -> bool {
    match shown.split_once('…') {
        None => shown == printed,
        Some((start, end)) => printed.strip_prefix(start).is_some_and(|rest| {
            let mut places = (0..=rest.len()).filter_map(|at| rest.get(at..));
            places.any(|rest| fits(end, rest))
        }),
    }
}

#[test]
fn only_measured_figures_and_what_is_left_out_may_differ() {
    let printed = "CLIENT  LAG  AGE\ndesk    1,204  1m07s\nrisk 3 12ms";
    assert!(is_in("CLIENT …\n…\nrisk  3  12ms", printed, Figures::Exact));
    assert!(is_in("desk 7 2.5s", printed, Figures::Measured));
    assert!(!is_in("desk 7 2.5s", printed, Figures::Exact));
    for wrong in ["desk 7", "CLIENT AGE", "… LAG", "risk …\ndesk …"] {
        assert!(!is_in(wrong, printed, Figures::Measured), "{wrong}");
    }
}
