//! Whether a broker may listen as its config says.

use std::net::IpAddr;

use super::{Access, Right};
use crate::config::Config;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AccessError {
    #[error(
        "whoever can reach {0} could publish and subscribe, since there are no users; \
         add one with `freshmq user add` and pass --users-file, or pass --allow-anonymous"
    )]
    Exposed(String),
    #[error(
        "nobody could log in, since the config asks for logins and has no users; \
         add one with `freshmq user add` and pass --users-file"
    )]
    NoUsers,
}

impl Config {
    /// For a broker that is about to start.
    pub fn check_access(&self) -> Result<(), AccessError> {
        let access = &self.access;
        let is_shut = access.is_guarded() && access.users.is_empty() && !access.allows_anonymous;
        match is_shut && !self.listen.is_empty() {
            true => Err(AccessError::NoUsers),
            false => self.check_exposure(),
        }
    }

    /// A reload may remove the last user, but must not open the broker by that.
    pub fn check_exposure(&self) -> Result<(), AccessError> {
        let is_meant = self.access.is_guarded() || self.access.allows_anonymous;
        match self
            .listen
            .iter()
            .find(|own| !is_meant && !is_loopback(own))
        {
            Some(address) => Err(AccessError::Exposed(address.clone())),
            None => Ok(()),
        }
    }
}

impl Access {
    /// A warning for those who are let in, but to whom no grant gives anything.
    pub fn idle_users(&self) -> impl Iterator<Item = String> {
        let is_idle = |roles: &[smol_str::SmolStr]| {
            let mut named = (self.grants.iter())
                .flat_map(|own| Right::ALL.map(|right| own.roles(right)))
                .flatten();
            !self.grants.is_empty()
                && !named.any(|own| own == Self::EVERYONE || roles.contains(own))
        };
        let users = self.users.values().filter(move |own| is_idle(&own.roles));
        let anonymous = self.allows_anonymous && is_idle(&self.anonymous_roles);
        (users.map(|own| format!("the user {:?}", own.name)))
            .chain(anonymous.then(|| "an anonymous client".to_owned()))
            .map(|who| format!("{who} has no role that a grant names, and so no rights"))
    }
}

/// Of `HOST:PORT`.
pub fn is_loopback(address: &str) -> bool {
    (address.rsplit_once(':')).is_some_and(|(host, _)| is_loopback_host(host))
}

/// Of a host as a URL has it. No name is looked up, so `localhost` is the only one that counts.
pub fn is_loopback_host(host: &str) -> bool {
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback(),
        Err(_) => host.eq_ignore_ascii_case("localhost"),
    }
}
