//! Tries each selector on each message with freshmq. `../evaluators.py` describes the exchange.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::{Result, bail};
use freshmq::codec::amqp::{self, Header, Properties, Value};
use freshmq::message::{Message, Storage, UnixMillis};
use freshmq::selector::Selector;

/// The type and the text of each header and property, by its JMS name.
type Fields = BTreeMap<String, (String, String)>;

#[derive(serde::Deserialize)]
struct Request {
    selectors: Vec<String>,
    messages: Vec<Fields>,
}

struct Delivery {
    message: Message,
    failures: u32,
}

fn main() -> Result<()> {
    let request: Request = serde_json::from_reader(io::stdin().lock())?;
    let deliveries: Vec<_> = request
        .messages
        .iter()
        .map(delivery)
        .collect::<Result<_>>()?;
    let mut out = io::BufWriter::new(io::stdout().lock());
    for text in &request.selectors {
        writeln!(out, "{}", verdicts(text, &deliveries)?)?;
    }
    Ok(out.flush()?)
}

fn verdicts(text: &str, deliveries: &[Delivery]) -> Result<String> {
    let Ok(selector) = Selector::parse(text) else {
        return Ok("R".repeat(deliveries.len()));
    };
    // Only its negation tells a false selector from an unknown one.
    let negation = Selector::parse(&format!("NOT ({text})"))?;
    let verdict = |Delivery { message, failures }: &Delivery| match [&selector, &negation]
        .map(|each| each.matches(message, *failures))
    {
        [true, false] => Ok('T'),
        [false, true] => Ok('F'),
        [false, false] => Ok('U'),
        [true, true] => bail!("both {text:?} and its negation match"),
    };
    deliveries.iter().map(verdict).collect()
}

/// Encodes the fields as Qpid JMS would.
fn delivery(fields: &Fields) -> Result<Delivery> {
    let mut header = Header::default();
    let mut standard = Properties::default();
    let mut properties = Vec::new();
    let mut failures = 0;
    for (name, (kind, text)) in fields {
        match name.as_str() {
            "JMSDeliveryMode" => header.durable = text == "PERSISTENT",
            "JMSPriority" => header.priority = text.parse()?,
            "JMSMessageID" => standard.message_id = Value::String(text),
            "JMSCorrelationID" => standard.correlation_id = Value::String(text),
            "JMSTimestamp" => standard.creation_ms = Some(text.parse()?),
            "JMSExpiration" => standard.absolute_expiry_ms = Some(text.parse()?),
            "JMSType" => standard.subject = Some(text),
            "JMSXGroupID" => standard.group_id = Some(text),
            "JMSXGroupSeq" => standard.group_sequence = Some(text.parse::<i32>()?.cast_unsigned()),
            "JMSXUserID" => standard.user_id = Some(text.as_bytes()),
            "JMSXDeliveryCount" => failures = text.parse::<u32>()? - 1,
            "JMSRedelivered" => {}
            name => properties.push((name, value(kind, text)?)),
        }
    }
    let mut encoded = Vec::new();
    let parts = amqp::Message {
        header: Some(header),
        properties: Some(standard),
        application_properties: &properties,
        ..Default::default()
    };
    parts.write(&mut encoded);
    let sections = amqp::scan(&encoded)?;
    let message = Message::from_amqp(encoded.into(), &sections, Storage::Own, UnixMillis(0));
    Ok(Delivery { message, failures })
}

fn value<'t>(kind: &str, text: &'t str) -> Result<Value<'t>> {
    Ok(match kind {
        "boolean" => Value::Bool(text == "True"),
        "byte" => Value::Byte(text.parse()?),
        "short" => Value::Short(text.parse()?),
        "int" => Value::Int(text.parse()?),
        "long" => Value::Long(text.parse()?),
        "float" => Value::Float(text.parse()?),
        "double" => Value::Double(text.parse()?),
        "string" => Value::String(text),
        _ => bail!("no type is called {kind:?}"),
    })
}
