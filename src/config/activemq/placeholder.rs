//! Fills in Spring's `${name}` and `${name:default}` from the environment.

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum PlaceholderError {
    #[error(
        "`${{{name}}}` has no value; set the environment variable {}, \
         or give a default as in `${{{name}:value}}`",
        shell_name(name)
    )]
    Unset { name: String },
    #[error("a `${{` is not closed; end the placeholder with `}}`")]
    Unclosed,
    #[error("a Spring expression `#{{…}}` is not evaluated; write its value, or use `${{NAME}}`")]
    Expression,
}

pub(super) fn resolve(
    text: &str,
    environment: &dyn Fn(&str) -> Option<String>,
) -> Result<String, PlaceholderError> {
    if text.contains("#{") {
        return Err(PlaceholderError::Expression);
    }
    let mut resolved = String::new();
    let mut rest = text.to_owned();
    while let Some((before, opened)) = rest.split_once("${") {
        resolved += before;
        let (inside, after) = split_at_closing_brace(opened).ok_or(PlaceholderError::Unclosed)?;
        let (name, default) = match inside.split_once(':') {
            Some((name, default)) => (name, Some(default)),
            None => (inside, None),
        };
        rest = match (
            environment(name).or_else(|| environment(&shell_name(name))),
            default,
        ) {
            (Some(value), _) => {
                resolved += &value;
                after.to_owned()
            }
            // A default may hold placeholders of its own.
            (None, Some(default)) => [default, after].concat(),
            (None, None) => {
                return Err(PlaceholderError::Unset {
                    name: name.to_owned(),
                });
            }
        };
    }
    Ok(resolved + &rest)
}

fn split_at_closing_brace(text: &str) -> Option<(&str, &str)> {
    let mut depth = 1;
    text.split_once(|character| {
        depth += i32::from(character == '{') - i32::from(character == '}');
        depth == 0
    })
}

/// A shell cannot export `amqp.port`, so Spring looks for `AMQP_PORT` too.
fn shell_name(name: &str) -> String {
    name.replace(['.', '-'], "_").to_uppercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolved(text: &str) -> Result<String, PlaceholderError> {
        resolve(text, &|name| {
            (name == "AMQP_PORT").then(|| "5673".to_owned())
        })
    }

    #[test]
    fn the_environment_beats_the_default() {
        assert_eq!(
            resolved("${host:[::1]}:${amqp.port:1}").unwrap(),
            "[::1]:5673"
        );
    }

    #[test]
    fn a_nested_default_is_resolved_only_if_it_is_needed() {
        assert_eq!(resolved("${port:${AMQP_PORT}}/").unwrap(), "5673/");
        assert_eq!(resolved("${AMQP_PORT:${unset}}/").unwrap(), "5673/");
    }

    #[test]
    fn what_cannot_be_resolved_is_an_error() {
        assert!(
            resolved("${feed.key}")
                .unwrap_err()
                .to_string()
                .contains("FEED_KEY")
        );
        assert_eq!(resolved("${port"), Err(PlaceholderError::Unclosed));
        assert_eq!(resolved("#{net.ip}"), Err(PlaceholderError::Expression));
    }
}
