//! Turns a request to act into a job for the engine, which has the rules.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use tracing::info;

use super::census::parse_connection_id;
use super::failure::Body;
use super::jobs::{Order, Started};
use super::model::{Action, Close, Closed, Kind, Target, Transfer};
use super::{Admin, Caller, Failure};
use crate::config::Right;
use crate::engine::{Choice, Subject, Task, home_of};
use crate::message::{self, Name};
use crate::selector::Selector;
use crate::shard::Inquiry;

impl Admin {
    /// Its home, and its name in the engine, if the caller manages it.
    pub(super) async fn locate(
        &self,
        caller: &Caller,
        kind: Kind,
        name: &str,
    ) -> Result<(usize, Subject), Failure> {
        let shards = self.shards()?;
        let (engine_kind, subject): (_, fn(_) -> _) = match kind {
            Kind::Queue => (message::Kind::Queue, Subject::Queue),
            Kind::Topic => (message::Kind::Topic, Subject::Topic),
            Kind::Subscription => return self.locate_subscription(caller, name).await,
            Kind::Wildcard => return Err(Failure::bad("a wildcard holds no messages")),
        };
        let name = parse_name(name)?;
        caller.manages(kind, name.as_str())?;
        let home = home_of(
            Some(engine_kind),
            &name,
            &shards.placement,
            shards.desks.len(),
        );
        Ok((home.index(), subject(name)))
    }

    async fn locate_subscription(
        &self,
        caller: &Caller,
        name: &str,
    ) -> Result<(usize, Subject), Failure> {
        // Whoever has just made it expects it to be found, with the topics that it has now.
        self.outdate_census();
        let census = self.census().await?;
        let all = census.subscriptions.get(name).into_iter().flatten();
        let mut seen = all.filter(|own| caller.sees_name(Kind::Subscription, own.topics.as_str()));
        match (seen.next(), seen.next()) {
            (Some(own), None) => Ok((own.home, Subject::Subscription((*own.name).clone()))),
            (Some(_), Some(_)) => Err(Failure::new(
                StatusCode::CONFLICT,
                format!("more than one subscription is shown as `{name}`; close one's consumers"),
            )),
            (None, _) => Err(Failure::missing(format!(
                "there is no subscription `{name}`; write NAME or CLIENT-ID:NAME"
            ))),
        }
    }
}

fn parse_name(text: &str) -> Result<Name, Failure> {
    if let (Some(kind), name) = message::Kind::split(text) {
        let cause = format!("write the name as `{name}`, and `kind` as `{kind}`");
        return Err(Failure::bad(cause));
    }
    Name::new(text).map_err(|error| Failure::bad(format!("that is no destination's name: {error}")))
}

pub fn parse_selector(text: Option<&str>) -> Result<Option<Arc<Selector>>, Failure> {
    let selector = text.map(Selector::parse).transpose();
    let selector = selector.map_err(|error| Failure::bad(format!("bad `selector`: {error}")))?;
    Ok(selector.map(Arc::new))
}

fn choice(request: &Transfer) -> Result<Choice, Failure> {
    let sequence = |id: &String| {
        (id.parse()).map_err(|_| Failure::bad("each of `ids` must be the `id` of a message"))
    };
    let sequences = (request.ids.as_ref()).map(|ids| ids.iter().map(sequence).collect());
    Ok(Choice {
        sequences: sequences.transpose()?,
        selector: parse_selector(request.selector.as_deref())?,
        limit: request.limit,
    })
}

async fn transfer(
    admin: Arc<Admin>,
    caller: Caller,
    (action, request): (Action, Transfer),
    task: Task,
) -> Started {
    if request.to.is_some() && action != Action::Move {
        return Err(Failure::bad("only a move takes `to`"));
    }
    let Transfer { kind, name, to, .. } = request;
    let order = Order {
        action,
        kind,
        name,
        to,
    };
    admin.start(&caller, order, task).await
}

pub async fn purge(
    State(admin): State<Arc<Admin>>,
    caller: Caller,
    Body(request): Body<Transfer>,
) -> Started {
    let task = Task::Purge(choice(&request)?);
    transfer(admin, caller, (Action::Purge, request), task).await
}

/// Whoever manages a destination may put messages there.
fn may_send(caller: &Caller, kind: message::Kind, name: &Name) -> bool {
    caller.may(Right::Manage, kind, name) || caller.may(Right::Send, kind, name)
}

pub async fn move_to(
    State(admin): State<Arc<Admin>>,
    caller: Caller,
    Body(request): Body<Transfer>,
) -> Started {
    let to = request.to.as_deref();
    let to = parse_name(to.ok_or_else(|| Failure::bad("`to` must say which queue"))?)?;
    if !may_send(&caller, message::Kind::Queue, &to) {
        let cause = format!("you may not send to queue `{to}`");
        return Err(Failure::new(StatusCode::FORBIDDEN, cause));
    }
    let task = Task::Move(choice(&request)?, to);
    transfer(admin, caller, (Action::Move, request), task).await
}

pub async fn retry(
    State(admin): State<Arc<Admin>>,
    caller: Caller,
    Body(request): Body<Transfer>,
) -> Started {
    let sender = caller.clone();
    let permission = Box::new(move |kind, name: &Name| may_send(&sender, kind, name));
    let task = Task::Retry(choice(&request)?, permission);
    transfer(admin, caller, (Action::Retry, request), task).await
}

fn order(action: Action, Target { kind, name, .. }: Target) -> Order {
    let to = None;
    Order {
        action,
        kind,
        name,
        to,
    }
}

pub async fn create(
    State(admin): State<Arc<Admin>>,
    caller: Caller,
    Body(target): Body<Target>,
) -> Started {
    if target.force {
        return Err(Failure::bad("only a delete takes `force`"));
    }
    if target.kind == Kind::Subscription {
        return Err(Failure::bad(crate::engine::JobError::IsSubscription));
    }
    (admin.start(&caller, order(Action::Create, target), Task::Create)).await
}

pub async fn delete(
    State(admin): State<Arc<Admin>>,
    caller: Caller,
    Body(target): Body<Target>,
) -> Started {
    let force = target.force;
    (admin.start(
        &caller,
        order(Action::Delete, target),
        Task::Delete { force },
    ))
    .await
}

pub async fn close(
    State(admin): State<Arc<Admin>>,
    caller: Caller,
    Body(close): Body<Close>,
) -> Result<Json<Closed>, Failure> {
    caller.manages_all()?;
    if close.connection.is_some() == close.client.is_some() {
        return Err(Failure::bad("give either `connection` or `client`"));
    }
    admin.outdate_census();
    let (shards, census, mut connections) = (admin.shards()?, admin.census().await?, Vec::new());
    for row in census
        .connections
        .iter()
        .filter(|row| match &close.connection {
            Some(id) => row.id == *id,
            None => row.client == close.client,
        })
    {
        let (shard, id) = parse_connection_id(&row.id).expect("the census made it");
        if shards
            .ask(shard, |reply| Inquiry::Dismiss(id, reply))
            .await?
        {
            info!(
                by = caller.user(),
                from = %caller.peer,
                client = row.client,
                address = %row.address,
                "an operator has closed a connection",
            );
            connections.push(row.clone());
        }
    }
    admin.outdate_census();
    match connections.is_empty() {
        true => Err(Failure::missing("there is no such connection")),
        false => Ok(Json(Closed { connections })),
    }
}
