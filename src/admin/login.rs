//! Who is asking: passwords and tokens. The users are the broker's own.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::{ConnectInfo, State};
use axum::http::{HeaderMap, StatusCode, header};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine as _};
use serde::de::IgnoredAny;
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;
use tracing::warn;

use super::failure::Body;
use super::model::{Login, Session};
use super::{Admin, Caller, Failure};
use crate::config::{Config, Glance, Principal};

const TOKEN_LIFETIME: Duration = Duration::from_hours(12);

/// The oldest gives way.
const TOKENS_MAX: usize = 1024;

/// Passwords that are being hashed or wait for that. One is hashed at a time, which also bounds guessing.
const VERIFICATIONS_MAX: usize = 16;

pub struct Logins {
    /// By their hashes, so that the time of a look-up tells nothing of one.
    tokens: Mutex<HashMap<[u8; 32], (Principal, Instant)>>,
    waiting: Semaphore,
    hashing: Arc<Semaphore>,
}

impl Default for Logins {
    fn default() -> Self {
        Self {
            tokens: Mutex::default(),
            waiting: Semaphore::new(VERIFICATIONS_MAX),
            hashing: Arc::new(Semaphore::new(1)),
        }
    }
}

fn digest(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}

pub fn unauthorized(cause: &str) -> Failure {
    Failure::new(StatusCode::UNAUTHORIZED, cause)
}

/// What follows this scheme in `Authorization`.
fn credentials<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let header = headers.get(header::AUTHORIZATION)?.to_str().ok()?;
    let (own, rest) = header.split_once(' ')?;
    own.eq_ignore_ascii_case(scheme).then(|| rest.trim())
}

impl Logins {
    fn tokens(&self) -> MutexGuard<'_, HashMap<[u8; 32], (Principal, Instant)>> {
        self.tokens.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` if the request has no login, or a token that is void.
    pub async fn identify(
        &self,
        config: &Arc<Config>,
        peer: SocketAddr,
        headers: &HeaderMap,
    ) -> Result<Option<Principal>, Failure> {
        if !config.access.is_guarded() {
            return Ok(config.access.anonymous());
        }
        if let Some(token) = credentials(headers, "Bearer") {
            return Ok(self.redeem(config, token));
        }
        let Some(encoded) = credentials(headers, "Basic") else {
            return Ok(None);
        };
        let decoded = BASE64_STANDARD.decode(encoded).unwrap_or_default();
        let pair = str::from_utf8(&decoded).unwrap_or_default().split_once(':');
        let (user, password) = pair.ok_or_else(|| unauthorized("the login is malformed"))?;
        let (user, password) = (user.to_owned(), password.to_owned());
        let login = Login { user, password };
        self.verify(config, peer, login).await.map(Some)
    }

    async fn verify(
        &self,
        config: &Arc<Config>,
        peer: SocketAddr,
        Login { user, password }: Login,
    ) -> Result<Principal, Failure> {
        let found = match config.access.glance(&user, &password) {
            Glance::Admitted(principal) => Some(principal),
            Glance::Refused => None,
            Glance::Unsure => {
                let _waiting = self.waiting.try_acquire().map_err(|_| {
                    Failure::new(StatusCode::TOO_MANY_REQUESTS, "too many logins; try again")
                })?;
                let (turn, config) = (self.hashing.clone().acquire_owned().await, config.clone());
                let verify = move || {
                    let found = config.access.verify(&user, &password);
                    if found.is_none() {
                        // A name that is nobody's may be a password in the wrong field.
                        let user =
                            Some(user).filter(|own| config.access.users.contains_key(&**own));
                        warn!(user, %peer, "refusing a login to the admin API");
                    }
                    drop(turn);
                    found
                };
                (tokio::task::spawn_blocking(verify).await).map_err(|_| Failure::stopping())?
            }
        };
        found.ok_or_else(|| unauthorized("the user or the password is wrong"))
    }

    fn issue(&self, principal: Principal) -> Result<String, Failure> {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret)
            .map_err(|error| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
        let (token, mut tokens) = (BASE64_URL_SAFE_NO_PAD.encode(secret), self.tokens());
        if tokens.len() >= TOKENS_MAX {
            let oldest = tokens.values().map(|(_, issued)| *issued).min();
            tokens.retain(|_, (_, issued)| Some(*issued) > oldest);
        }
        tokens.insert(digest(&token), (principal, Instant::now()));
        Ok(token)
    }

    /// A reload that removes the user, or changes the password, voids it.
    fn redeem(&self, config: &Config, token: &str) -> Option<Principal> {
        let (principal, issued) = self.tokens().get(&digest(token))?.clone();
        (config.access.renew(&principal)).filter(|_| issued.elapsed() < TOKEN_LIFETIME)
    }
}

pub async fn log_in(
    State(admin): State<Arc<Admin>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    Body(login): Body<Login>,
) -> Result<Json<Session>, Failure> {
    let config = admin.standing().config;
    let principal = admin.logins.verify(&config, peer, login).await?;
    if principal.is_anonymous() && config.access.is_guarded() {
        return Err(unauthorized("log in with a user and password"));
    }
    Ok(Json(Session {
        user: (!principal.is_anonymous()).then(|| principal.name.to_string()),
        token: Some(admin.logins.issue(principal)?),
    }))
}

pub async fn log_out(
    State(admin): State<Arc<Admin>>,
    headers: HeaderMap,
    _: Body<IgnoredAny>,
) -> Json<Session> {
    credentials(&headers, "Bearer").map(|token| admin.logins.tokens().remove(&digest(token)));
    Json(Session {
        user: None,
        token: None,
    })
}

pub async fn session(caller: Caller) -> Json<Session> {
    Json(Session {
        user: caller.user().map(String::from),
        token: None,
    })
}
