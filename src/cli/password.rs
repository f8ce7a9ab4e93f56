//! Where a command gets a login from.

use std::env::VarError;
use std::io::{self, BufRead, IsTerminal};

use anyhow::{Result, bail};

use crate::config::Password;

/// Who logs in where a URL names nobody. Empty for nobody.
pub fn usual_user() -> Result<String> {
    match std::env::var("FRESHMQ_USER") {
        Err(VarError::NotUnicode(_)) => bail!("FRESHMQ_USER is not UTF-8"),
        user => Ok(user.unwrap_or_default()),
    }
}

/// From the environment or the terminal, since other users of a machine can see a command line.
pub fn password_of(user: &str) -> Result<Option<String>> {
    let has_terminal = io::stdin().is_terminal() || io::stderr().is_terminal();
    match std::env::var("FRESHMQ_PASSWORD") {
        Ok(password) => Ok(Some(password)),
        // Its own error would show the value.
        Err(VarError::NotUnicode(_)) => bail!("FRESHMQ_PASSWORD is not UTF-8"),
        Err(VarError::NotPresent) if has_terminal => {
            let prompt = format!("Password for {user}: ");
            Ok(Some(rpassword::prompt_password(prompt)?))
        }
        Err(VarError::NotPresent) => Ok(None),
    }
}

/// Without its line ending or a byte-order mark.
pub fn first_line(input: impl BufRead) -> io::Result<String> {
    let line = input.take(2 * Password::BYTES_MAX as u64).lines().next();
    let line = line.transpose()?.unwrap_or_default();
    Ok(line.trim_start_matches('\u{feff}').to_owned())
}
