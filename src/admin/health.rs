//! Whether the broker is alive, and whether it takes clients.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use axum::{Json, extract};

use super::model::{Health, State};
use super::{Admin, Failure};
use crate::shard::Inquiry;

/// A shard that does not answer in this time is stuck.
const PING_TIME_MAX: Duration = Duration::from_secs(5);

type Verdict = (StatusCode, Json<Health>);

pub async fn alive(extract::State(admin): extract::State<Arc<Admin>>) -> Verdict {
    let (is_alive, state) = examine(&admin).await;
    verdict(is_alive, state)
}

pub async fn ready(extract::State(admin): extract::State<Arc<Admin>>) -> Verdict {
    let (is_alive, state) = examine(&admin).await;
    verdict(is_alive && state == State::Ready, state)
}

fn verdict(is_well: bool, state: State) -> Verdict {
    match is_well {
        true => (StatusCode::OK, Json(Health { state })),
        false => (StatusCode::SERVICE_UNAVAILABLE, Json(Health { state })),
    }
}

/// Whether every shard that has started still answers.
async fn examine(admin: &Admin) -> (bool, State) {
    let standing = admin.standing();
    let Some(shards) = standing.shards else {
        return (true, standing.state);
    };
    let ping = async {
        for shard in 0..shards.desks.len() {
            shards.ask(shard, Inquiry::Ping).await?;
        }
        Ok::<_, Failure>(())
    };
    match tokio::time::timeout(PING_TIME_MAX, ping).await {
        Ok(Ok(())) => (true, State::Ready),
        Ok(Err(_)) => (false, State::Stopping),
        Err(_) => (false, State::Ready),
    }
}
