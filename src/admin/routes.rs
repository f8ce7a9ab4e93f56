//! Every route.

use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Router, middleware};

use super::guard::{Guard, guard};
use super::{
    Admin, Failure, actions, health, history, jobs, last_values, listings, login, messages, metrics,
};

const BODY_BYTES_MAX: usize = 64 << 10;

/// Called on the admin thread, inside its runtime. A route asks for a login by taking a `Caller`.
pub fn routes(admin: &Arc<Admin>, rules: Guard) -> Router {
    let router = Router::new()
        .route("/health", get(health::alive))
        .route("/ready", get(health::ready))
        .route("/metrics", get(metrics::scrape))
        .route("/api/login", post(login::log_in))
        .route("/api/logout", post(login::log_out))
        .route("/api/session", get(login::session))
        .route("/api/overview", get(listings::overview))
        .route("/api/destinations", get(listings::destinations))
        .route("/api/consumers", get(listings::consumers))
        .route("/api/connections", get(listings::connections))
        .route("/api/links", get(listings::links))
        .route("/api/shards", get(listings::shards))
        .route("/api/history", get(history::show))
        .route("/api/last-values", get(last_values::show))
        .route("/api/messages", get(messages::browse))
        .route("/api/dead-letters", get(messages::dead_letters))
        .route("/api/purge", post(actions::purge))
        .route("/api/move", post(actions::move_to))
        .route("/api/retry", post(actions::retry))
        .route("/api/create", post(actions::create))
        .route("/api/delete", post(actions::delete))
        .route("/api/close", post(actions::close))
        .route("/api/jobs", get(jobs::list))
        .route("/api/jobs/{id}", get(jobs::show))
        .route("/api/jobs/{id}/cancel", post(jobs::cancel));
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
