//! Reads the values that Spring's placeholder configurers give to placeholders.

use crate::config::Verdict;
use crate::config::xml::{Node, Rank, properties};

/// For each configurer.
const FILES_MAX: usize = 64;

pub(super) fn read(beans: Node) {
    for element in beans.children() {
        let class = element.attributes().find(|own| own.name() == "class");
        let class = class.map_or("", Node::raw);
        if element.name() == "property-placeholder" {
            read_files(
                element.attribute("location").into_iter().collect(),
                Rank::BelowEnvironment,
            );
        } else if element.name() == "bean" && class.ends_with("PlaceholderConfigurer") {
            read_bean(element, class);
        } else {
            continue;
        }
        element.dismiss(
            Verdict::Applied,
            format!("{element} gives values to placeholders"),
        );
    }
}

fn read_bean(bean: Node, class: &str) {
    let named = |names: &'static [&str]| {
        let has_name = move |own: &Node| {
            own.attribute("name")
                .is_some_and(|name| names.contains(&name.raw()))
        };
        bean.children_named("property").filter(has_name)
    };
    let overrides = named(&["systemPropertiesModeName"])
        .flat_map(values)
        .any(|mode| mode.raw().ends_with("OVERRIDE"));
    let rank = if overrides || class.ends_with("SourcesPlaceholderConfigurer") {
        Rank::BelowEnvironment
    } else {
        Rank::AboveEnvironment
    };
    let lists = named(&["properties"]).flat_map(|own| own.children_named("props"));
    for pair in lists.flat_map(|list| list.children_named("prop")) {
        if let Some(key) = pair.required("key", "amqp.port") {
            pair.define(key.raw().to_owned(), pair.raw().to_owned(), rank);
        }
    }
    read_files(
        named(&["location", "locations"]).flat_map(values).collect(),
        rank,
    );
}

/// A property's value is an attribute, a child, or the children of a list.
fn values(property: Node) -> Vec<Node> {
    let inside = property.parts().flat_map(|part| match part.name() {
        "value" => vec![part],
        _ => values(part),
    });
    inside.collect()
}

fn read_files(lists: Vec<Node>, rank: Rank) {
    let locations =
        (lists.iter()).flat_map(|&list| list.raw().split(',').map(move |own| (list, own)));
    for (count, (at, location)) in locations.enumerate() {
        if count == FILES_MAX {
            return at.note(
                Verdict::Refused,
                format!("over {FILES_MAX} properties files are named; name fewer"),
            );
        }
        // Whatever needs a value from a file that is absent is refused in its turn.
        let path = at
            .try_resolve(location)
            .ok()
            .and_then(|own| at.locate(&own));
        let Some(path) = path.filter(|path| path.is_file()) else {
            let text = format!(
                "there is no file `{}`, so it gives no values",
                location.trim()
            );
            at.note(Verdict::Adjusted, text);
            continue;
        };
        match properties::read(&path) {
            Ok(pairs) => {
                (pairs.into_iter()).for_each(|(name, (_, value))| at.define(name, value, rank));
                at.note(Verdict::Applied, format!("{} is read", path.display()));
            }
            Err(cause) => at.note(Verdict::Refused, cause.to_string()),
        }
    }
}
