//! From a `destination` header, in the form of either ActiveMQ, to the engine's routes.

use std::borrow::Cow;
use std::collections::BTreeMap;

use smallvec::SmallVec;
use smol_str::SmolStr;

use super::fault::Fault;
use crate::config::Listener;
use crate::engine::{Engine, Owner, Route};
use crate::message::{Kind, Name, NameError, TEMPORARY_PREFIX};
use crate::protocol::address::{self, PARTS_MAX};

#[derive(Clone, Copy)]
enum Scope {
    Shared,
    /// A temporary one, by the name that this connection has for it.
    Own,
    /// A temporary one, by the name that all others have for it.
    Remote,
}

const PREFIXES: [(&str, Kind, Scope); 6] = [
    ("/topic/", Kind::Topic, Scope::Shared),
    ("/queue/", Kind::Queue, Scope::Shared),
    ("/temp-queue/", Kind::Queue, Scope::Own),
    ("/temp-topic/", Kind::Topic, Scope::Own),
    ("/remote-temp-queue/", Kind::Queue, Scope::Remote),
    ("/remote-temp-topic/", Kind::Topic, Scope::Remote),
];

/// One destination of a header, which may list several.
pub struct Part<'a, N> {
    pub written: &'a str,
    pub route: Route<N>,
}

pub type Parts<'a, N> = SmallVec<[Part<'a, N>; 1]>;

/// Why a header leads nowhere.
pub enum Unresolved {
    /// It names a temporary destination for the first time.
    New(Kind, SmolStr),
    Fault(Fault),
}

impl<E: Into<Fault>> From<E> for Unresolved {
    fn from(error: E) -> Self {
        Self::Fault(error.into())
    }
}

/// What names mean on one connection.
pub struct Names {
    listener: Listener,
    /// By what its client writes.
    temporaries: BTreeMap<SmolStr, (Kind, Name)>,
    /// The last SEND's destination and stated kind, and what they came to.
    aim: Option<(SmolStr, Option<Kind>)>,
    routes: SmallVec<[Route<Name>; 1]>,
}

impl Names {
    pub fn new(listener: Listener) -> Self {
        Self {
            listener,
            temporaries: BTreeMap::new(),
            aim: None,
            routes: SmallVec::new(),
        }
    }

    /// Takes a SEND's `destination` header, which is most often the same as before.
    #[inline]
    pub fn aim(
        &mut self,
        engine: &Engine,
        header: &str,
        stated: Option<Kind>,
    ) -> Result<(), Unresolved> {
        if (self.aim.as_ref()).is_none_or(|(own, kind)| own != header || *kind != stated) {
            let (list, _) = address::split_options(header);
            let parts = self.resolve(engine, (list, stated), Name::new)?;
            self.routes = parts.into_iter().map(|part| part.route).collect();
            self.aim = Some((header.into(), stated));
        }
        Ok(())
    }

    pub fn aimed_at(&self) -> &[Route<Name>] {
        &self.routes
    }

    /// A part's own form counts for more than the `stated` kind. One that is named twice counts once.
    pub fn resolve<'a, N: PartialEq>(
        &self,
        engine: &Engine,
        (list, stated): (&'a str, Option<Kind>),
        parse: fn(&str) -> Result<N, NameError>,
    ) -> Result<Parts<'a, N>, Unresolved> {
        let mut parts = Parts::new();
        for (count, written) in list.split(',').map(str::trim).enumerate() {
            if count == PARTS_MAX {
                let text = format_args!("a destination can list at most {PARTS_MAX} others");
                return Err(Fault::new(text).into());
            }
            let (kind, name) = self.find(engine, written)?;
            let (name, kind) = (parse(&name)?, kind.or(stated));
            let route = Route { name, kind };
            if parts.iter().all(|own| own.route != route) {
                parts.push(Part { written, route });
            }
        }
        Ok(parts)
    }

    /// The engine's name for one destination.
    #[inline]
    pub fn find<'a>(
        &'a self,
        engine: &Engine,
        written: &'a str,
    ) -> Result<(Option<Kind>, Cow<'a, str>), Unresolved> {
        let known = (PREFIXES.iter())
            .find_map(|&(prefix, kind, scope)| Some((written.strip_prefix(prefix)?, kind, scope)));
        let Some((name, kind, scope)) = known else {
            let (kind, name) = address::split(engine, &self.listener, written)?;
            return Ok((kind, name.into()));
        };
        let name = match (scope, self.temporaries.get(written)) {
            (Scope::Shared, _) => name.into(),
            (Scope::Remote, _) => [TEMPORARY_PREFIX, name].concat().into(),
            (Scope::Own, Some((_, name))) => name.as_str().into(),
            (Scope::Own, None) => {
                Name::new(name)?;
                return Err(Unresolved::New(kind, written.into()));
            }
        };
        Ok((Some(kind), name))
    }

    pub fn temporary_count(&self) -> usize {
        self.temporaries.len()
    }

    /// Answered by `Opened` or `Closed`. It lasts as long as the connection.
    pub fn create(&mut self, engine: &mut Engine, owner: Owner, kind: Kind, written: SmolStr) {
        let name = engine.temporary_name();
        engine.claim_temporary(owner, kind, name.clone());
        self.temporaries.insert(written, (kind, name));
    }

    pub fn release(&mut self, engine: &mut Engine, owner: Owner) {
        for (kind, name) in std::mem::take(&mut self.temporaries).into_values() {
            engine.release_temporary(owner, kind, name);
        }
    }
}

/// Artemis's `destination-type` or `subscription-type`.
pub fn stated_kind(header: &str, value: Option<&str>) -> Result<Option<Kind>, Fault> {
    match value {
        None => Ok(None),
        Some("ANYCAST") => Ok(Some(Kind::Queue)),
        Some("MULTICAST") => Ok(Some(Kind::Topic)),
        Some(other) => Err(Fault::wrong(header, other, "ANYCAST or MULTICAST")),
    }
}
