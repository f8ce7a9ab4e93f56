//! Reads users, access keys and grants, and reads and writes a file of users.

use std::path::Path;

use super::keys::{ACCESS_KEY, GRANT, Place, USER};
use super::setting::Setting;
use super::table::Table;
use crate::config::entries::Entries;
use crate::config::source::{Source, read_file};
use crate::config::{Access, ConfigError, Grant, Note, Origin, User, Verdict};

pub(super) fn read_access(top: &mut Table, entries: &mut Entries) {
    for table in top.tables("user", Place::User) {
        read_user(table, Place::User, entries);
    }
    for table in top.tables("access-key", Place::AccessKey) {
        read_user(table, Place::AccessKey, entries);
    }
    for table in top.tables("grant", Place::Grant) {
        read_grant(table, entries);
    }
    if let Some((path, at)) =
        (entries.config.access.users_file.take()).zip(top.values.get("users-file"))
    {
        let path = at.file.parent().unwrap_or(Path::new("")).join(path);
        entries.add_users_file(at, &path);
    }
}

fn read_user(mut table: Table, place: Place, entries: &mut Entries) {
    let (keys, lack) = match place {
        Place::AccessKey => (ACCESS_KEY, "an access key needs a `name` and a `secret`"),
        _ => (
            USER,
            "a user needs a `name` and a `password-hash`; `freshmq user add` writes both",
        ),
    };
    let mut user = User::default();
    table.apply(keys, &mut user);
    if place == Place::User {
        let advice = "is never kept in a file; `freshmq user add` writes a `password-hash`";
        table.refuse_key("password", advice);
    }
    if table.is_sound() && keys[..2].iter().any(|key| table.get(key.name).is_none()) {
        table.lacks(lack);
    }
    if table.is_sound() {
        entries.add_user(&table.values["name"], user);
    }
    table.finish(entries);
}

fn read_grant(mut table: Table, entries: &mut Entries) {
    let mut grant = Grant::default();
    table.apply(GRANT, &mut grant);
    if table.is_sound() && grant.destinations.is_empty() {
        table.lacks("this grant is for no destination; add `match = \"PRICES.>\"`");
    }
    if table.is_sound() {
        entries.add_grant(Some(table.origin.clone()), grant);
    }
    table.finish(entries);
}

/// A file that has only `[[user]]`s, as `freshmq user` keeps it.
pub struct UsersFile(pub Vec<User>);

impl UsersFile {
    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        let text = read_file(path)?;
        let source = Source::new(path, &text);
        let (document, mut entries) = (super::parse(&source)?, Entries::default());
        let origin = source.origin(0, "");
        let mut top = Table::new(&source, origin, document.get_ref(), Place::UsersFile);
        for table in top.tables("user", Place::User) {
            read_user(table, Place::User, &mut entries);
        }
        top.finish(&mut entries);
        entries.notes.retain(|note| note.verdict.stops_start_up());
        if !entries.notes.is_empty() {
            return Err(ConfigError::Refused(entries.notes));
        }
        let users = entries.config.access.users.into_values();
        Ok(Self(users.map(|user| User::clone(&user)).collect()))
    }

    pub fn to_toml(&self) -> String {
        let mut text = "# `freshmq user` rewrites this file, and keeps no comments.\n".to_owned();
        for user in &self.0 {
            text += "\n[[user]]\n";
            for Setting { key, value, .. } in
                (Setting::of_user(user).into_iter()).filter(|own| !own.is_default)
            {
                text += &format!("{key} = {}\n", value.unwrap_or_default());
            }
        }
        text
    }
}

impl Access {
    /// Takes the place of any earlier file of users.
    pub fn use_users_file(&mut self, path: &Path) -> Result<(), ConfigError> {
        self.users.retain(|_, user| !user.is_from_users_file);
        self.users_file = Some(path.to_owned());
        for mut user in UsersFile::read(path)?.0 {
            user.is_from_users_file = true;
            let name = user.name.clone();
            if !self.add(user) {
                let at = Origin::line_of(path, 1);
                return Err(ConfigError::Mistake(twice(&at, &name)));
            }
        }
        Ok(())
    }
}

pub(in crate::config) fn twice(at: &Origin, name: &str) -> Note {
    let text = format!("there is already a user or access key `{name}`; rename one of them");
    at.note(Verdict::Refused, text)
}
