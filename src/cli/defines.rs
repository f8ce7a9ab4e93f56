//! The `-D` flag of the commands that read a config file.

use crate::config::Defines;

#[derive(clap::Args)]
pub struct DefineFlags {
    /// Gives `${NAME}` in an XML file its value, ahead of the environment; may be repeated
    #[arg(short = 'D', value_name = "NAME=VALUE", value_parser = pair)]
    pairs: Vec<(String, String)>,
}

impl DefineFlags {
    pub fn defines(&self) -> Defines {
        Defines::new(self.pairs.clone())
    }
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), value.to_owned())),
        _ => Err("write NAME=VALUE, such as -Dactivemq.data=/var/lib/activemq"),
    }
}
