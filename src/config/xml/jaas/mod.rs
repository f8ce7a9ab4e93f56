//! The users that both brokers keep beside their XML: a realm of `login.config` names a properties
//! file of passwords, and one of roles.

mod login_config;

use std::collections::BTreeMap;
use std::path::Path;

use smol_str::SmolStr;

use self::login_config::Module;
use super::{Node, properties};
use crate::config::entries::Entries;
use crate::config::source::{Source, read_file};
use crate::config::{Origin, Password, PasswordError, User, Verdict};

const OPTION: &str = "org.apache.activemq.jaas.";

/// What differs between the two brokers.
pub struct Dialect {
    /// The last word of the options that name roles.
    pub role_word: &'static str,
    /// The files of a broker without a `login.config`.
    pub usual_files: [&'static str; 2],
    /// The role of a guest whose module names none.
    pub guest_role: &'static str,
}

/// Notes that are about no other file go on `at`.
pub fn read(at: Node, realm: &str, dialect: &Dialect, entries: &mut Entries) {
    let named = at.try_resolve("${java.security.auth.login.config}").ok();
    let path = at.locate(named.as_deref().unwrap_or("login.config"));
    let Some(path) = path.filter(|own| own.exists() || named.is_some()) else {
        let directory = at.locate("").unwrap_or_default();
        let files = dialect.usual_files.map(|own| directory.join(own));
        return read_users(at, at.origin(), [&files[0], &files[1]], entries);
    };
    let Some(text) = entries.accept(at.origin(), read_file(&path)) else {
        return;
    };
    let source = Source::new(&path, &text);
    let modules = match login_config::parse(source.text) {
        Ok(all) => Vec::from_iter(all.into_iter().filter(|own| own.realm == realm)),
        Err((offset, wanted)) => {
            let text = format!("this is not a JAAS login config: it needs {wanted} here");
            return entries.note(&source.origin(offset, ""), Verdict::Refused, text);
        }
    };
    if modules.is_empty() {
        let text = format!(
            "{} has no realm `{realm}`; add it, or name another",
            path.display()
        );
        return at.note(Verdict::Security, text);
    }
    for place in 0..modules.len() {
        let origin = source.origin(modules[place].offset, "");
        read_module(at, (&modules, place, &origin), dialect, entries);
    }
}

fn read_module(
    at: Node,
    (modules, place, origin): (&[Module], usize, &Origin),
    dialect: &Dialect,
    entries: &mut Entries,
) {
    let module = &modules[place];
    let option = |name: &str| {
        let written = module.options.get(name)?;
        Some(at.try_resolve(written).unwrap_or(written.clone()))
    };
    let class_of = |own: &Module| own.class.rsplit('.').next().unwrap_or_default().to_owned();
    let has_veto = |(other, own): (usize, &Module)| {
        let is_asked = other < place || (other > place && !module.is_sufficient);
        let accepts_all = matches!(&*class_of(own), "GuestLoginModule" | "AuditLoginModule");
        own.is_required && is_asked && !accepts_all
    };
    let (class, role_word) = (class_of(module), dialect.role_word);
    let (verdict, text) = match &*class {
        "AuditLoginModule" => (Verdict::NotNeeded, "refused logins are always logged"),
        "PropertiesLoginModule" | "GuestLoginModule"
            if modules.iter().enumerate().any(has_veto) =>
        {
            (
                Verdict::Unsupported,
                "it lets nobody in, since another module is required too",
            )
        }
        "PropertiesLoginModule" => {
            let base = option("baseDir").unwrap_or_default();
            let directory = origin.file.parent().unwrap_or(Path::new("")).join(base);
            let file = |word, usual: &str| {
                directory
                    .join(option(&format!("{OPTION}properties.{word}")).unwrap_or(usual.into()))
            };
            let [users, roles] = dialect.usual_files;
            return read_users(
                at,
                origin,
                [&file("user", users), &file(role_word, roles)],
                entries,
            );
        }
        "GuestLoginModule" => {
            let roles = option(&format!("{OPTION}guest.{role_word}"));
            let access = &mut entries.config.access;
            access.anonymous_roles = roles_in(roles.as_deref().unwrap_or(dialect.guest_role));
            access.allows_anonymous = true;
            (
                Verdict::Adjusted,
                "clients that give no user are let in, but a wrong password is refused",
            )
        }
        _ if module.is_required => (
            Verdict::Security,
            "freshmq cannot ask it, and will not start without it; \
             replace it with a PropertiesLoginModule",
        ),
        _ => (
            Verdict::Unsupported,
            "those whom only it knows cannot log in",
        ),
    };
    entries.note(origin, verdict, format!("{class}: {text}"));
}

fn read_users(at: Node, origin: &Origin, [users, roles]: [&Path; 2], entries: &mut Entries) {
    if !users.exists() {
        let text = format!("there is no file {}, so it gives no users", users.display());
        return entries.note(origin, Verdict::Adjusted, text);
    }
    let [users, roles] = [users, roles].map(|path| {
        let pairs = entries.accept(origin, properties::read(path));
        pairs.unwrap_or_default()
    });
    let mut roles_of = BTreeMap::<SmolStr, Vec<SmolStr>>::new();
    for (role, (origin, members)) in roles {
        for member in roles_in(&members) {
            if !users.contains_key(&*member) {
                let text = format!("`{role}` lists `{member}`, who is not in the file of users");
                entries.note(&origin, Verdict::Adjusted, text);
            }
            roles_of
                .entry(member)
                .or_default()
                .push(role.as_str().into());
        }
    }
    for (name, (origin, written)) in users {
        let roles = roles_of.remove(&*name).unwrap_or_default();
        // ActiveMQ takes a password that is one placeholder from the environment.
        let password = match written.starts_with("${") && written.trim_end().ends_with('}') {
            true => at.try_resolve(&written).ok(),
            false => Some(written),
        };
        add_user(&origin, (&name, password.as_deref(), roles), entries);
    }
}

/// Leaves out, with a note, one whose password is unusable or known to all. `None` is a password
/// with a placeholder that has no value.
pub fn add_user(
    at: &Origin,
    (name, written, roles): (&str, Option<&str>, Vec<SmolStr>),
    entries: &mut Entries,
) {
    let password = match written {
        None => Err("has a placeholder without a value"),
        Some("") => Err("is empty"),
        Some(own) if own.len() > Password::BYTES_MAX => Err("is too long"),
        Some(own) if own.starts_with("ENC(") => {
            Password::from_hash(own.trim_end()).map_err(|cause| match cause {
                PasswordError::Form => "is encrypted, which freshmq cannot undo",
                PasswordError::Cost => "has a hash that would take too long to check",
            })
        }
        Some(own) => Ok(Password::plain(own)),
    };
    let user = password.map(|password| User {
        name: name.into(),
        password,
        roles,
        ..User::default()
    });
    let cause = match user {
        Ok(user) if user.has_stock_password() => "is a stock one, which everyone knows",
        Ok(user) => {
            let has_blank = written.is_some_and(|own| own.ends_with([' ', '\t']));
            match has_blank && user.password.as_hash().is_none() {
                true => {
                    let text = format!("the password of `{name}` ends in a blank, which counts");
                    entries.note(at, Verdict::Adjusted, text);
                }
                false => entries.note(at, Verdict::Applied, format!("`{name}` can log in")),
            }
            return entries.add_user(at, user);
        }
        Err(cause) => cause,
    };
    let text = format!("`{name}` cannot log in, since the password {cause}; set another");
    entries.note(at, Verdict::Unsupported, text);
}

/// A list with commas.
pub fn roles_in(list: &str) -> Vec<SmolStr> {
    let each = list.split(',').map(str::trim);
    each.filter(|own| !own.is_empty())
        .map(SmolStr::new)
        .collect()
}
