//! The starting and stopping of a broker's threads.

use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};
use std::thread;

use super::{Error, ErrorKind};
#[cfg(feature = "admin")]
use crate::admin::{Server, ServerError};
use crate::config::{AccessError, AdminAddress, Config};
use crate::runtime::{Failure, Runtime, StartError};
use crate::store::StoreError;

pub struct Threads {
    runtime: Mutex<Option<Runtime>>,
    #[cfg(feature = "admin")]
    admin: Mutex<Option<Server>>,
    stopping: Once,
}

impl Threads {
    /// Gives what `keep` makes of the running broker, which a failure may stop at any time after.
    pub fn start<T>(
        config: Config,
        keep: impl FnOnce(&Runtime, Arc<Self>, Arc<Failure>) -> T,
    ) -> Result<T, Error> {
        #[cfg(feature = "admin")]
        let admin = match &config.admin.address {
            AdminAddress::At(address) => {
                Some(Server::start(address, &config).map_err(admin_error)?)
            }
            AdminAddress::Unstated | AdminAddress::Off => None,
        };
        #[cfg(not(feature = "admin"))]
        if let AdminAddress::At(_) = config.admin.address {
            let text = "the config has `admin`, and this build lacks the `admin` feature";
            return Err(Error::invalid(text));
        }
        let threads = Arc::new(Self {
            runtime: Mutex::new(None),
            #[cfg(feature = "admin")]
            admin: Mutex::new(None),
            stopping: Once::new(),
        });
        let weak = Arc::downgrade(&threads);
        let failure = Failure::new(move || weak.upgrade().iter().for_each(Self::stop_soon));
        // An early failure waits for this, and then finds everything in its place.
        let mut place = locked(&threads.runtime);
        let runtime = Runtime::start(config, &failure).map_err(start_error)?;
        #[cfg(feature = "admin")]
        if let Some(admin) = admin {
            admin.attach(&runtime);
            *locked(&threads.admin) = Some(admin);
        }
        Ok(keep(place.insert(runtime), threads.clone(), failure))
    }

    #[cfg(feature = "admin")]
    pub fn admin_address(&self) -> Option<std::net::SocketAddr> {
        locked(&self.admin).as_ref().map(|own| own.address)
    }

    pub fn stop(&self) {
        // Held until the threads have ended, so that a second caller returns no earlier.
        let mut runtime = locked(&self.runtime);
        #[cfg(feature = "admin")]
        drop(locked(&self.admin).take());
        runtime.take().map(Runtime::stop);
    }

    /// For those threads themselves, which cannot wait for their own end.
    pub fn stop_soon(self: &Arc<Self>) {
        let own = self.clone();
        // If there is no thread to be had, dropping the broker stops them.
        (self.stopping).call_once(|| drop(thread::Builder::new().spawn(move || own.stop())));
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn start_error(error: StartError) -> Error {
    let text = error.to_string();
    match error {
        StartError::Pinned { .. } | StartError::Cpu(_) => Error::invalid(text),
        // The runtime's remedies for these two are the command's flags.
        StartError::Access(AccessError::Exposed(address)) => Error::invalid(format!(
            "whoever can reach {address} could publish and subscribe; \
             give the builder `users_file`, or `allow_anonymous`"
        )),
        StartError::Access(AccessError::NoUsers) => Error::invalid(
            "nobody could log in, since the config asks for logins and has no users; \
             give the builder `users_file`",
        ),
        StartError::Store(StoreError::Locked { .. }) => Error::new(ErrorKind::InUse, text),
        StartError::Listen { cause, .. }
        | StartError::Uring(cause)
        | StartError::Identity(cause)
        | StartError::System(cause)
        | StartError::Store(StoreError::Io { cause, .. }) => {
            Error::of_system(ErrorKind::Start, text, cause)
        }
        _ => Error::new(ErrorKind::Start, text),
    }
}

#[cfg(feature = "admin")]
fn admin_error(error: ServerError) -> Error {
    let text = error.to_string();
    match error {
        ServerError::Open(_) => Error::invalid(text),
        ServerError::Listen { cause, .. } | ServerError::System(cause) => {
            Error::of_system(ErrorKind::Start, text, cause)
        }
        _ => Error::new(ErrorKind::Start, text),
    }
}
