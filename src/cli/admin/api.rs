//! The client of a broker's admin API.

use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::http::{Request, StatusCode, header};
use url::Url;

use crate::admin::model::{Listing, Page, Problem};
use crate::cli::exit::Status;
use crate::cli::password::{first_line, password_of};
use crate::cli::text::without_controls;
use crate::config::is_loopback_host;

/// Longer than the API gives itself, so that its own reason arrives.
const TIMEOUT: Duration = Duration::from_secs(15);
const ANSWER_BYTES_MAX: u64 = 1 << 30;
/// The most that the API puts in one page.
pub const PAGE_ROWS_MAX: usize = 10_000;

#[derive(clap::Args)]
#[command(next_help_heading = "The broker")]
pub struct ApiFlags {
    /// Its admin API, as HOST:PORT or an http or https URL
    #[arg(
        long,
        global = true,
        value_name = "URL",
        env = "FRESHMQ_ADMIN",
        hide_env_values = true,
        default_value = "127.0.0.1:8672"
    )]
    admin: String,
    /// Log in. The password is in --password-file or FRESHMQ_PASSWORD, or is asked for
    #[arg(long, global = true, value_name = "NAME", env = "FRESHMQ_USER")]
    user: Option<String>,
    /// A file that holds only the password
    #[arg(long, global = true, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// With https, trust these PEM certificates instead of the system's
    #[arg(long, global = true, value_name = "FILE", env = "FRESHMQ_CA")]
    ca: Option<PathBuf>,
}

pub struct Api {
    agent: ureq::Agent,
    /// Without a slash at its end.
    pub base: String,
    authorization: Option<String>,
}

impl ApiFlags {
    pub fn api(&self) -> Result<Api> {
        let url = parse(&self.admin).map_err(|error| Status::Usage.of(error))?;
        // A proxy of the environment's, or a redirect, would be handed the password.
        let config = ureq::Agent::config_builder().proxy(None).max_redirects(0);
        let config = (config.http_status_as_error(false)).timeout_global(Some(TIMEOUT));
        let config = match url.scheme() {
            #[cfg(feature = "tls")]
            "https" => config.tls_config(super::https::trusting(self.ca.as_deref())?),
            #[cfg(not(feature = "tls"))]
            "https" => anyhow::bail!("this freshmq was built without the feature `tls`"),
            _ => config,
        };
        let login = |user: &String| -> Result<String> {
            if url.scheme() == "http" && !url.host_str().is_some_and(is_loopback_host) {
                eprintln!("warning: without https, the password crosses the network as it is");
            }
            let pair = format!("{user}:{}", self.password(user)?);
            Ok(format!("Basic {}", BASE64_STANDARD.encode(pair)))
        };
        Ok(Api {
            agent: config.build().into(),
            base: url.as_str().trim_end_matches('/').to_owned(),
            authorization: self.user.as_ref().map(login).transpose()?,
        })
    }

    fn password(&self, user: &str) -> Result<String> {
        if let Some(path) = &self.password_file {
            let line = File::open(path).map(BufReader::new).and_then(first_line);
            let line = line.with_context(|| format!("cannot read the password from {path:?}"))?;
            ensure!(!line.is_empty(), "the first line of {path:?} is empty");
            if line != line.trim() {
                eprintln!("warning: the password in {path:?} starts or ends with white space");
            }
            return Ok(line);
        }
        let remedy = "--user needs --password-file or FRESHMQ_PASSWORD, or a terminal";
        password_of(user)?.ok_or_else(|| Status::Usage.of(anyhow!(remedy)))
    }
}

/// Its errors never show the text, which may have a password.
fn parse(text: &str) -> Result<Url> {
    const FORM: &str = "--admin must be HOST:PORT, or an http or https URL";
    let scheme = if text.contains("://") { "" } else { "http://" };
    let url = Url::parse(&format!("{scheme}{}", text.trim())).context(FORM)?;
    ensure!(
        matches!(url.scheme(), "http" | "https"),
        "{FORM}; the broker's log has it, after `admin API on`"
    );
    ensure!(
        url.username().is_empty() && url.password().is_none(),
        "--admin takes no login, since other users can see a command line; pass --user"
    );
    ensure!(url.query().is_none() && url.fragment().is_none(), FORM);
    Ok(url)
}

impl Api {
    pub fn get<T: DeserializeOwned>(&self, path: &str, parameters: &impl Serialize) -> Result<T> {
        self.read(self.ask(&with_query(path, parameters)?, None)?)
    }

    pub fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.read(self.ask(path, Some(serde_json::to_string(body)?))?)
    }

    /// Rows up to the listing's limit, or all without one, in as many requests as that takes.
    pub fn list<T: DeserializeOwned>(&self, path: &str, listing: &Listing) -> Result<Page<T>> {
        let mut items = Vec::new();
        loop {
            let wanted = listing.limit.unwrap_or(usize::MAX) - items.len();
            let part = Listing {
                offset: items.len(),
                limit: Some(wanted.min(PAGE_ROWS_MAX)),
                ..listing.clone()
            };
            let page: Page<T> = self.get(path, &part)?;
            let is_last = page.items.len() < PAGE_ROWS_MAX || page.items.len() >= wanted;
            items.extend(page.items);
            if is_last {
                return Ok(Page { items, ..page });
            }
        }
    }

    /// With a body it is a `POST`.
    pub fn ask(&self, path: &str, body: Option<String>) -> Result<(StatusCode, String)> {
        let mut request = Request::get(format!("{}{path}", self.base));
        if let Some(authorization) = &self.authorization {
            request = request.header(header::AUTHORIZATION, authorization);
        }
        let answer = match body {
            None => self.agent.run(request.body(())?),
            Some(body) => {
                let request = request.header(header::CONTENT_TYPE, "application/json");
                self.agent.run(request.method("POST").body(body)?)
            }
        };
        let answer = answer.and_then(|mut answer| {
            let body = answer.body_mut().with_config().limit(ANSWER_BYTES_MAX);
            let body = body.lossy_utf8(true).read_to_string()?;
            Ok((answer.status(), body))
        });
        answer.map_err(|error| {
            let cause = match error {
                #[cfg(feature = "tls")]
                ureq::Error::Io(cause) => super::https::explain(cause),
                #[cfg(not(feature = "tls"))]
                ureq::Error::Io(cause) => cause.to_string(),
                other => other.to_string(),
            };
            let remedy = match cause.contains("certificate") {
                true => "name the host as its certificate does, and who signed that with --ca",
                false => "--admin must be what the broker's log has after `admin API on`",
            };
            Status::Unreachable.of(anyhow!("cannot ask {}: {cause}; {remedy}", self.base))
        })
    }

    pub fn read<T: DeserializeOwned>(&self, (status, body): (StatusCode, String)) -> Result<T> {
        let foreign = |cause| {
            let (base, version) = (&self.base, env!("CARGO_PKG_VERSION"));
            let text = format!("{base} answers {status}, but not as freshmq {version} would");
            Status::Unreachable.of(anyhow::Error::new(cause).context(text))
        };
        if status.is_success() {
            return serde_json::from_str(&body).map_err(foreign);
        }
        let problem: Problem = serde_json::from_str(&body).map_err(foreign)?;
        let error = anyhow!("{}", without_controls(&problem.error));
        Err(match status.as_u16() {
            401 if self.authorization.is_none() => {
                Status::Denied.of(anyhow!("the broker needs a login; pass --user"))
            }
            401 | 403 => Status::Denied.of(error),
            400 | 422 => Status::Usage.of(error),
            404 => Status::NotFound.of(error),
            503 => Status::Unreachable.of(error),
            _ => error,
        })
    }
}

fn with_query(path: &str, parameters: &impl Serialize) -> Result<String> {
    let query = serde_urlencoded::to_string(parameters)?;
    Ok(format!("{path}?{query}"))
}
