//! The metrics of a scrape, with their types and labels.

use super::scene::Scene;
use super::{Lines, assert_snapshot};

/// The values of other labels are the operator's or the clients'.
const LABELS_WITH_FIXED_VALUES: [&str; 3] = ["kind", "cause", "le"];

#[test]
fn the_metrics_are_as_promised() {
    let scene = Scene::new();
    let scrape = scene.api.send_for_text("GET", "/metrics", String::new());
    let mut lines = Lines::new();
    for line in scrape.body().lines() {
        if let Some(typed) = line.strip_prefix("# TYPE ") {
            lines.insert(typed.replace(' ', " is a "));
        } else if let Some((name, rest)) = line.split_once('{').filter(|_| !line.starts_with('#')) {
            let (labels, _) = rest.rsplit_once('}').unwrap();
            for (label, value) in labels.split(',').filter_map(|own| own.split_once('=')) {
                lines.insert(match LABELS_WITH_FIXED_VALUES.contains(&label) {
                    true => format!("{name} has {label}={value}"),
                    false => format!("{name} has {label}"),
                });
            }
        }
    }
    assert_snapshot("metrics", &lines);
}
