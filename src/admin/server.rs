//! The admin thread and its listener.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{Semaphore, oneshot};
use tracing::{debug, info, warn};

use super::guard::Guard;
use super::https::Https;
use super::model::State;
use super::routes::routes;
use super::{Admin, READERS_MAX, Shards, history};
use crate::config::{self, AdminAddress, Config};
use crate::runtime::{Order, Runtime, block_write_signals};
use crate::shard::Inquiry;

const THREAD_NAME: &str = "admin";

/// Further connections stay with the kernel meanwhile.
const CONNECTIONS_MAX: usize = 128;
const HEAD_BYTES_MAX: usize = 32 << 10;

/// How long a connection may send no request, or take none of an answer.
const SILENCE_MAX: Duration = Duration::from_secs(20);

/// They hash passwords, wait at desks and join a census.
const HELPER_THREADS_MAX: usize = 8;

/// Its threads share CPUs with the shards, which should seldom wait for them.
const NICENESS: i32 = 10;

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error("cannot serve the admin API on {address}: {cause}; choose another with `admin`")]
    Listen { address: String, cause: io::Error },
    #[error(
        "the admin API on {0} would let whoever can reach it purge and delete; \
         add users, or keep it on loopback"
    )]
    Open(SocketAddr),
    #[error("{0}")]
    Tls(String),
    #[error("cannot start the admin API: {0}")]
    System(#[from] io::Error),
}

/// Dropping it closes the port and every connection.
pub struct Server {
    pub address: SocketAddr,
    admin: Arc<Admin>,
    https: Option<Https>,
    thread: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Server {
    /// As `serve` does it: the default address is tried unless the config says otherwise, and
    /// given up if it is taken.
    pub fn start_by_default(config: &Config) -> Result<Option<Self>, ServerError> {
        let default = match &config.admin.address {
            AdminAddress::At(address) => return Self::start(address, config).map(Some),
            AdminAddress::Off => return Ok(None),
            AdminAddress::Unstated => config::Admin::SERVE_ADDRESS,
        };
        Self::start_if_free(default, config)
    }

    pub fn start_if_free(address: &str, config: &Config) -> Result<Option<Self>, ServerError> {
        match Self::start(address, config) {
            Err(ServerError::Listen { address, cause }) => {
                warn!(
                    "no admin API, since {address} is not free: {cause}; choose another with --admin"
                );
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    /// It is alive at once, and ready after `attach`.
    pub fn start(address: &str, config: &Config) -> Result<Self, ServerError> {
        let https = config.admin.tls().map(Https::new).transpose()?;
        let listener = TcpListener::bind(address).map_err(|cause| ServerError::Listen {
            address: address.to_owned(),
            cause,
        })?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let is_local = address.ip().to_canonical().is_loopback();
        if !is_local && !config.access.is_guarded() {
            return Err(ServerError::Open(address));
        }
        let hosts = &config.admin.hosts;
        let hosts = (is_local || !hosts.is_empty()).then(|| hosts.clone());
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(HELPER_THREADS_MAX)
            .thread_name(THREAD_NAME)
            .build()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        let admin = Arc::new(Admin::new(Arc::new(config.clone()), is_local));
        let ((stop, stopped), shared) = (oneshot::channel(), admin.clone());
        let tls = https.clone();
        let thread = thread::Builder::new().name(THREAD_NAME.to_owned());
        let thread = thread.spawn(move || {
            block_write_signals();
            // On Linux this is the thread's alone, and its helpers inherit it.
            let _ = rustix::process::nice(NICENESS);
            runtime.block_on(async {
                tokio::spawn(accept(listener, tls, routes(&shared, Guard { hosts })));
                tokio::spawn(history::keep(shared));
                let _ = stopped.await;
            });
            runtime.shutdown_background();
        })?;
        let scheme = if https.is_some() { "https" } else { "http" };
        info!("admin API on {scheme}://{address}");
        if https.is_none() && !is_local {
            warn!("passwords reach the admin API in the clear; set `admin-tls-certificate`");
        }
        Ok(Self {
            address,
            admin,
            https,
            thread: Some((stop, thread)),
        })
    }

    /// Whether this thread is one of a server's, where a panic costs only a request.
    pub fn is_own_thread() -> bool {
        thread::current().name() == Some(THREAD_NAME)
    }

    pub fn stand_by(&self) {
        self.admin.change(|own| own.state = State::Standby);
    }

    pub fn attach(&self, runtime: &Runtime) {
        (runtime.desks.iter()).for_each(|desk| desk.send(Order::Ask(Inquiry::Measure)));
        let shards = Shards {
            desks: runtime.desks.clone(),
            cpus: runtime.cpus.clone(),
            placement: runtime.config.clone(),
            readers: Arc::new(Semaphore::new(READERS_MAX)),
        };
        self.admin.counter.begin(&shards);
        self.admin.change(|own| {
            (own.state, own.config) = (State::Ready, runtime.config.clone());
            own.shards = Some(Arc::new(shards));
        });
    }

    /// Reads its files again. If they are bad, the log says so and the old one stays.
    pub fn renew_certificate(&self) {
        self.https.iter().for_each(Https::renew);
    }

    pub fn reload(&self, config: Arc<Config>) {
        self.admin.change(|own| own.config = config);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.thread.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

async fn accept(listener: tokio::net::TcpListener, https: Option<Https>, router: Router) {
    let places = Arc::new(Semaphore::new(CONNECTIONS_MAX));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, peer)) = listener.accept().await else {
            // The process may be out of descriptors.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let _ = SockRef::from(&stream).set_tcp_user_timeout(Some(SILENCE_MAX));
        let (router, https) = (router.clone(), https.clone());
        tokio::spawn(async move {
            match https {
                None => converse(stream, peer, router).await,
                Some(https) => {
                    match tokio::time::timeout(SILENCE_MAX, https.accept(stream)).await {
                        Ok(Ok(stream)) => converse(stream, peer, router).await,
                        Ok(Err(error)) => debug!(%peer, "an admin connection has no TLS: {error}"),
                        Err(_) => {}
                    }
                }
            }
            drop(place);
        });
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, peer: SocketAddr, router: Router) {
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request| {
        request.extensions_mut().insert(ConnectInfo(peer));
        router.call(request)
    });
    let mut http = http1::Builder::new();
    (http.timer(TokioTimer::new()))
        .header_read_timeout(SILENCE_MAX)
        .max_buf_size(HEAD_BYTES_MAX);
    if let Err(error) = http.serve_connection(TokioIo::new(stream), service).await {
        debug!(%peer, "an admin connection has ended: {error}");
    }
}
