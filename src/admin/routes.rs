//! Every route.

use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::routing::{MethodRouter, get, post};
use axum::{Router, middleware};

use super::guard::{Guard, guard};
use super::{
    Admin, Failure, actions, health, history, jobs, last_values, listings, login, messages, metrics,
};

const BODY_BYTES_MAX: usize = 64 << 10;

/// A route asks for a login by taking a `Caller`.
pub fn table() -> Vec<(&'static str, MethodRouter<Arc<Admin>>)> {
    vec![
        ("/health", get(health::alive)),
        ("/ready", get(health::ready)),
        ("/metrics", get(metrics::scrape)),
        ("/api/login", post(login::log_in)),
        ("/api/logout", post(login::log_out)),
        ("/api/session", get(login::session)),
        ("/api/overview", get(listings::overview)),
        ("/api/destinations", get(listings::destinations)),
        ("/api/consumers", get(listings::consumers)),
        ("/api/connections", get(listings::connections)),
        ("/api/links", get(listings::links)),
        ("/api/shards", get(listings::shards)),
        ("/api/history", get(history::show)),
        ("/api/last-values", get(last_values::show)),
        ("/api/messages", get(messages::browse)),
        ("/api/dead-letters", get(messages::dead_letters)),
        ("/api/purge", post(actions::purge)),
        ("/api/move", post(actions::move_to)),
        ("/api/retry", post(actions::retry)),
        ("/api/create", post(actions::create)),
        ("/api/delete", post(actions::delete)),
        ("/api/close", post(actions::close)),
        ("/api/jobs", get(jobs::list)),
        ("/api/jobs/{id}", get(jobs::show)),
        ("/api/jobs/{id}/cancel", post(jobs::cancel)),
    ]
}

/// Called on the admin thread, inside its runtime.
pub fn routes(admin: &Arc<Admin>, rules: Guard) -> Router {
    let routes = table().into_iter();
    let router = routes.fold(Router::new(), |router, (path, own)| router.route(path, own));
    #[cfg(feature = "console")]
    let router = router.merge(super::console::routes());
    router
        .fallback(async || Failure::missing("there is no such route"))
        .method_not_allowed_fallback(async || {
            let cause = "an action needs POST, and everything else GET";
            Failure::new(StatusCode::METHOD_NOT_ALLOWED, cause)
        })
        .layer(DefaultBodyLimit::max(BODY_BYTES_MAX))
        .layer(middleware::from_fn_with_state(Arc::new(rules), guard))
        .with_state(admin.clone())
}
