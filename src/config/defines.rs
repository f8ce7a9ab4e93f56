//! Where placeholders get their values from, outside the file.

use std::collections::HashMap;

/// The `-D name=value` pairs, and behind them the environment.
#[derive(Clone, Debug, Default)]
pub struct Defines {
    pairs: HashMap<String, String>,
    /// `None` is the process's.
    environment: Option<HashMap<String, String>>,
}

impl Defines {
    /// Of two pairs with the same name, the last holds.
    pub fn new<T: Into<String>>(pairs: impl IntoIterator<Item = (T, T)>) -> Self {
        Self {
            pairs: owned(pairs),
            environment: None,
        }
    }

    /// Puts `variables` in the place of the process's environment.
    #[cfg(any(test, feature = "internals"))]
    pub fn with_environment<T: Into<String>>(
        self,
        variables: impl IntoIterator<Item = (T, T)>,
    ) -> Self {
        Self {
            environment: Some(owned(variables)),
            ..self
        }
    }

    pub(super) fn defined(&self, name: &str) -> Option<String> {
        self.pairs.get(name).cloned()
    }

    pub(super) fn exported(&self, name: &str) -> Option<String> {
        let variable = |name: &str| match &self.environment {
            Some(variables) => variables.get(name).cloned(),
            None => std::env::var(name).ok(),
        };
        variable(name).or_else(|| variable(&shell_name(name)))
    }
}

/// A shell cannot export `amqp.port`, so Spring looks for `AMQP_PORT` too.
pub(super) fn shell_name(name: &str) -> String {
    name.replace(['.', '-'], "_").to_uppercase()
}

fn owned<T: Into<String>>(pairs: impl IntoIterator<Item = (T, T)>) -> HashMap<String, String> {
    let own = |(name, value): (T, T)| (name.into(), value.into());
    pairs.into_iter().map(own).collect()
}
