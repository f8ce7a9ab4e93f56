//! A client of a broker's admin API.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;
use ureq::http::Response;

use crate::process::Process;

#[derive(Clone)]
pub struct Api {
    pub address: String,
    pub headers: Vec<(&'static str, String)>,
}

impl Api {
    pub fn of(process: &mut Process) -> Self {
        let address = process.await_log("admin API on http://");
        let headers = Vec::new();
        Self { address, headers }
    }

    pub fn with(&self, name: &'static str, value: &str) -> Self {
        let mut api = self.clone();
        api.headers.push((name, value.to_owned()));
        api
    }

    pub fn user(&self, login: &str) -> Self {
        self.with(
            "authorization",
            &format!("Basic {}", BASE64_STANDARD.encode(login)),
        )
    }

    pub fn send(&self, method: &str, route: &str, body: String) -> Response<Value> {
        let response = self.send_for_text(method, route, body);
        response.map(|text| serde_json::from_str(&text).unwrap())
    }

    pub fn send_for_text(&self, method: &str, route: &str, body: String) -> Response<String> {
        let url = format!("http://{}{route}", self.address);
        let mut request = ureq::http::Request::builder().method(method).uri(url);
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None);
        let response = config.build().new_agent().run(request.body(body).unwrap());
        response
            .unwrap()
            .map(|mut body| body.read_to_string().unwrap())
    }

    pub fn status(&self, route: &str) -> u16 {
        self.send("GET", route, String::new()).status().as_u16()
    }

    #[track_caller]
    pub fn get(&self, route: &str) -> Value {
        let response = self.send("GET", route, String::new());
        assert_eq!(response.status(), 200, "{response:?}");
        response.into_body()
    }

    /// A job is followed to its end.
    pub fn post(&self, route: &str, body: Value) -> (u16, Value) {
        let api = self.with("content-type", "application/json");
        let response = api.send("POST", route, body.to_string());
        if response.status() != 202 {
            return (response.status().as_u16(), response.into_body());
        }
        let job = format!("/api/jobs/{}", response.body()["id"].as_str().unwrap());
        (200, self.await_that(&job, |job| job["state"] != "running"))
    }

    #[track_caller]
    pub fn await_that(&self, route: &str, holds: impl Fn(&Value) -> bool) -> Value {
        for _ in 0..1200 {
            match self.get(route) {
                answer if holds(&answer) => return answer,
                _ => std::thread::sleep(Duration::from_millis(50)),
            }
        }
        panic!("{}", self.get(route));
    }
}
