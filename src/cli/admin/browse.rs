//! `freshmq browse` and `freshmq dead-letters`: messages that wait, a line for each.

use anyhow::Result;

use super::api::Api;
use super::figures::size;
use super::output::Output;
use super::stat::look_up;
use super::table::Cell;
use crate::admin::model::{BodyKind, Browse, Kind, Message, MessageState, Messages};
use crate::cli::printable::{value_word, word};
use crate::cli::screen::Line;
use crate::cli::text::{counted, grouped, instant};

/// The most that the API puts in one answer.
const PAGE_MESSAGES_MAX: usize = 500;

#[derive(clap::Args)]
pub struct Arguments {
    /// Only messages that match, such as "region = 'EU'"
    #[arg(long, value_name = "EXPRESSION")]
    selector: Option<String>,
    /// At most so many messages
    #[arg(long, value_name = "N", default_value_t = 100, conflicts_with = "all")]
    limit: usize,
    /// Every message
    #[arg(long)]
    all: bool,
    /// How much of each body to show
    #[arg(long, value_name = "N", default_value_t = 1024)]
    body_bytes_max: usize,
}

impl Arguments {
    pub fn run(
        self,
        api: &Api,
        output: Output,
        path: &str,
        source: Option<(Kind, String)>,
    ) -> Result<()> {
        let limit = if self.all { usize::MAX } else { self.limit };
        let (kind, name) = source.unzip();
        let mut browse = Browse {
            kind: kind.unwrap_or_default(),
            name,
            selector: self.selector,
            body_bytes_max: Some(self.body_bytes_max),
            ..Browse::default()
        };
        let mut shown = 0;
        while shown < limit {
            browse.limit = Some((limit - shown).min(PAGE_MESSAGES_MAX));
            let messages: Messages = api.get(path, &browse)?;
            for message in &messages.items {
                output.show(message, |_| vec![line(message)])?;
            }
            shown += messages.items.len();
            browse.after = messages.next;
            if browse.after.is_none() {
                eprintln!("{}{}", counted(shown, "message"), held(api, &browse)?);
                return Ok(());
            }
        }
        eprintln!(
            "the first {}; --all shows any others",
            grouped(shown as u64)
        );
        Ok(())
    }
}

/// A remark on the messages that are out with consumers, if there are any.
fn held(api: &Api, browse: &Browse) -> Result<String> {
    let Some(name) = &browse.name else {
        return Ok(String::new());
    };
    let destination = look_up(api, browse.kind, name)?;
    Ok(match destination.map_or(0, |own| own.messages.in_flight) {
        0 => String::new(),
        count => format!(
            ", not counting {} held by consumers; `freshmq stat consumers` shows which",
            grouped(count)
        ),
    })
}

/// As `freshmq sub` prints one, after the id that `--id` takes.
fn line(message: &Message) -> Line {
    let content = &message.content;
    let mut marks = vec![word(&message.destination)];
    marks.extend((content.message_id.as_ref()).map(|id| format!("#{}", word(id))));
    if message.state != MessageState::Waiting {
        marks.push(format!("({:?})", message.state).to_lowercase());
    }
    marks.extend((content.priority != 4).then(|| format!("(priority {})", content.priority)));
    marks.extend((content.expires_at_ms).map(|ms| format!("(expires {})", instant(ms as i64))));
    marks.extend(content.is_persistent.then(|| "(persistent)".to_owned()));
    marks.extend((content.group.as_ref()).map(|group| format!("(group {})", word(group))));
    marks.extend(
        (message.failures > 0).then(|| format!("({})", counted(message.failures, "failure"))),
    );
    let cause = message.dead_letter.as_ref().map(|own| {
        let separator = if own.description.is_empty() { "" } else { ": " };
        format!(
            " (from {}, {}{separator}{})",
            own.origin, own.reason, own.description
        )
    });
    let mut rest: String = (content.properties.iter())
        .filter(|(name, _)| cause.is_none() || !name.starts_with("DeadLetter"))
        .map(|(name, value)| format!(" {}={}", word(name), value_word(value)))
        .collect();
    match content.body_kind {
        BodyKind::None => {}
        BodyKind::Base64 => rest += &format!(" (base64) | {}", content.body),
        BodyKind::Text | BodyKind::Json => rest += &format!(" | {}", content.body),
    }
    let cut = (content.is_body_cut).then(|| format!("… ({} in all)", size(content.body_bytes)));
    vec![
        Cell::from(message.id.as_deref().unwrap_or("-"))
            .heading()
            .span(),
        Cell::from(format!(" {}", marks.join(" "))).span(),
        Cell::from(cause.unwrap_or_default()).warning().span(),
        Cell::from(rest).span(),
        Cell::from(cut.unwrap_or_default()).faint().span(),
    ]
}
