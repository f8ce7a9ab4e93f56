//! Gathers a file's users and grants.

use std::path::Path;

use super::Entries;
use crate::config::native::twice;
use crate::config::{Grant, Origin, User, Verdict};

impl Entries {
    pub fn add_user(&mut self, at: &Origin, user: User) {
        let name = user.name.clone();
        if let Err(cause) = User::check_name(&name) {
            self.note(at, Verdict::Refused, format!("a user's name {cause}"));
        } else if !self.config.access.add(user) {
            self.notes.push(twice(at, &name));
        }
    }

    /// `None` is a default of the dialect.
    pub fn add_grant(&mut self, at: Option<Origin>, grant: Grant) {
        self.config.access.grants.push(grant);
        self.origins.grants.push(at);
    }

    pub fn add_users_file(&mut self, at: &Origin, path: &Path) {
        let used = self.config.access.use_users_file(path);
        self.accept(at, used);
    }
}
