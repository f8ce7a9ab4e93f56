//! The routes, with what each takes and answers.

use freshmq::admin::model;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::scene::Scene;
use super::{Lines, assert_snapshot, fields};
use crate::http::Api;

#[test]
fn the_admin_api_is_as_promised() {
    let scene = Scene::new();
    let (api, mut lines) = (&scene.api, Lines::new());
    // So that there is a job, whose id is then the one for `{id}`.
    let (_, job) = api.post("/api/create", json!({"name": "SPARE"}));
    for (route, _) in freshmq::admin::routes() {
        let path = route.replace("{id}", job["id"].as_str().unwrap());
        let refusal = api.send("PUT", &path, String::new());
        let methods = refusal.headers()["allow"].to_str().unwrap();
        lines.extend(fields("error", refusal.body()));
        for method in methods.split(',') {
            let prefix = format!("{method} {route}");
            match (method, route) {
                ("HEAD", _) => continue,
                ("GET", "/metrics") => {}
                ("GET", _) => lines.extend(get(api, &prefix, &path)),
                _ => lines.extend(post(api, &prefix, &path)),
            }
            lines.insert(prefix);
        }
    }
    lines.extend(
        [
            words::<model::State>("the broker's state"),
            words::<model::Kind>("a destination's kind"),
            words::<model::Cause>("a slow consumer's cause"),
            words::<model::LinkState>("a link's state"),
            words::<model::MessageState>("a message's state"),
            words::<model::BodyKind>("a message's body_kind"),
            words::<model::Action>("a job's action"),
            words::<model::JobState>("a job's state"),
        ]
        .concat(),
    );
    assert_snapshot("admin-api", &lines);
}

fn get(api: &Api, prefix: &str, path: &str) -> Lines {
    let needed = match path {
        "/api/history" | "/api/messages" => "name=ORDERS",
        "/api/last-values" => "name=PRICES",
        _ => "",
    };
    let answer = api.get(&format!("{path}?{needed}"));
    let mut lines = fields(&format!("{prefix} answers"), &answer);
    let complaint = |parameter: &str| {
        let answer = api.send("GET", &format!("{path}?{parameter}"), String::new());
        answer.body()["error"].as_str().unwrap_or("").to_owned()
    };
    for name in expected(&complaint("unknown=1")) {
        let value = match &*name {
            "kind" => "queue",
            "slow" => "true",
            _ => "1",
        };
        if !complaint(&format!("{name}={value}")).contains("takes no") {
            lines.insert(format!("{prefix} takes {name}"));
        }
    }
    if let Some((_, keys)) = complaint(&format!("sort=1&{needed}")).split_once("must be one of ") {
        lines.extend((keys.split(", ")).map(|key| format!("{prefix} sorts by {key}")));
    }
    lines
}

fn post(api: &Api, prefix: &str, path: &str) -> Lines {
    let body = match path {
        "/api/login" => json!({"user": "root", "password": "root-secret"}),
        "/api/purge" | "/api/delete" => json!({"name": "SPARE"}),
        "/api/move" => json!({"name": "ORDERS", "to": "DLQ"}),
        "/api/retry" => json!({"name": "DLQ"}),
        "/api/create" => json!({"name": "NEW"}),
        "/api/close" => json!({"client": "stalled"}),
        _ => json!({}),
    };
    let (status, answer) = api.post(path, body);
    assert_eq!(status, 200, "{prefix} needs another body here: {answer}");
    let mut lines = fields(&format!("{prefix} answers"), &answer);
    let (_, refusal) = api.post(path, json!({"unknown": 1}));
    let names = expected(refusal["error"].as_str().unwrap_or(""));
    lines.extend(names.iter().map(|name| format!("{prefix} takes {name}")));
    lines
}

fn words<T: DeserializeOwned>(what: &str) -> Vec<String> {
    let refusal = serde_json::from_value::<T>(Value::from("unknown")).err();
    let words = expected(&refusal.unwrap().to_string()).into_iter();
    words.map(|word| format!("{what} may be {word}")).collect()
}

/// The names that serde lists when it meets one that it does not know.
fn expected(complaint: &str) -> Vec<String> {
    let (_, list) = complaint.split_once("expected").unwrap_or_default();
    let names = list.split('`').skip(1).step_by(2);
    names.map(String::from).collect()
}
