//! What whoever is asking may see and do. The rights are the broker's own.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{ConnectInfo, FromRequestParts};
use axum::http::StatusCode;
use axum::http::request::Parts;

use super::login::unauthorized;
use super::model::{self, Destination};
use super::{Admin, Failure};
use crate::config::{Access, Config, Principal, Right};
use crate::message::{Kind, Pattern};

/// Someone who has logged in, or needs no login.
#[derive(Clone)]
pub struct Caller {
    principal: Principal,
    config: Arc<Config>,
    manages_broker: bool,
    pub peer: SocketAddr,
}

impl FromRequestParts<Arc<Admin>> for Caller {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, admin: &Arc<Admin>) -> Result<Self, Failure> {
        let ConnectInfo(peer) = *parts.extensions.get().expect("the server adds it");
        let (config, logins) = (admin.standing().config, &admin.logins);
        let principal = logins.identify(&config, peer, &parts.headers).await?;
        // Anonymous clients may be welcome to send and consume, but not to do this. A reload may
        // also have taken away the users that let the API listen beyond loopback.
        let needs_name = config.access.is_guarded() || !admin.is_local;
        let principal = principal.filter(|own| !(needs_name && own.is_anonymous()));
        let principal = principal.ok_or_else(|| unauthorized("log in with a user and password"))?;
        Ok(Self {
            manages_broker: config.access.manages_broker(&principal),
            principal,
            config,
            peer,
        })
    }
}

impl Caller {
    pub fn user(&self) -> Option<&str> {
        (!self.principal.is_anonymous()).then(|| self.principal.name.as_str())
    }

    pub fn may(&self, right: Right, kind: Kind, name: &Pattern) -> bool {
        self.config
            .access
            .allows(&self.principal, right, kind, name)
    }

    /// `name` is a queue's, or else a topic's or a pattern.
    pub(super) fn sees_name(&self, kind: model::Kind, name: &str) -> bool {
        let kind = match kind {
            model::Kind::Queue => Kind::Queue,
            _ => Kind::Topic,
        };
        self.manages_broker
            || Pattern::new(name).is_ok_and(|own| self.may(Right::Manage, kind, &own))
    }

    pub fn sees(&self, destination: &Destination) -> bool {
        let name = destination.topics.as_ref().unwrap_or(&destination.name);
        self.sees_name(destination.kind, name)
    }

    pub(super) fn manages(&self, kind: model::Kind, name: &str) -> Result<(), Failure> {
        let cause = || {
            format!(
                "you do not have the `manage` right for `{name}`; {}",
                self.remedy()
            )
        };
        (self.sees_name(kind, name).then_some(()))
            .ok_or_else(|| Failure::new(StatusCode::FORBIDDEN, cause()))
    }

    pub fn manages_all(&self) -> Result<(), Failure> {
        let cause = || {
            format!(
                "this needs the `manage` right for every queue and topic; {}",
                self.remedy()
            )
        };
        (self.manages_broker.then_some(()))
            .ok_or_else(|| Failure::new(StatusCode::FORBIDDEN, cause()))
    }

    /// It does not give away which roles a config's grants name.
    fn remedy(&self) -> String {
        let (admins, grants) = (Access::ADMINS, &self.config.access.grants);
        let is_stock = grants.is_empty()
            || grants
                .iter()
                .any(|own| own.manage.iter().any(|role| role == admins));
        match is_stock {
            true => format!(
                "log in as a user with the role `{admins}`, which \
                 `freshmq user add NAME --role {admins}` makes"
            ),
            false => "log in as a user with a role to which the config grants `manage`; \
                      `freshmq explain` shows those"
                .to_owned(),
        }
    }
}
