//! `freshmq user`: keeps a file of users and their hashed passwords.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use smol_str::SmolStr;

use super::exit::unless_unread;
use super::password::first_line;
use crate::config::{Password, User, UsersFile, without_controls};

#[derive(clap::Args)]
pub struct Arguments {
    /// The file of users, as the broker's `users-file` names it
    #[arg(long, value_name = "FILE", default_value = "users.toml", global = true)]
    users_file: PathBuf,
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Add a user. The password is asked for, or is the first line of standard input
    Add {
        name: String,
        /// A role by which grants give it rights; may be repeated. Without grants, `admins` may manage
        #[arg(long = "role", value_name = "ROLE", value_delimiter = ',')]
        roles: Vec<String>,
        /// Its connections at any one time [default: the broker's limit for each user]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000_000))]
        connections_max: Option<u32>,
        /// Gives a user who exists a new password, and keeps what no flag changes
        #[arg(long)]
        replace: bool,
    },
    /// Remove a user
    Remove { name: String },
    /// List the users and their roles
    List,
}

pub fn run(Arguments { users_file, verb }: Arguments) -> Result<()> {
    // A file that is a symbolic link stays one.
    let path = fs::canonicalize(&users_file).unwrap_or(users_file);
    let (name, done) = match verb {
        Verb::List => return list(&UsersFile::read(&path)?),
        Verb::Remove { name } => {
            change(&path, |users| {
                let place = users.iter().position(|own| own.name == name);
                users.remove(place.with_context(|| format!("{path:?} has no user {name:?}"))?);
                Ok(())
            })?;
            (name, "removed from")
        }
        Verb::Add {
            name,
            roles,
            connections_max,
            replace,
        } => {
            User::check_name(&name).map_err(|cause| anyhow!("the name {cause}"))?;
            let roles: Vec<_> = roles.iter().map(|own| SmolStr::new(own.trim())).collect();
            ensure!(
                roles.iter().all(|own| !own.is_empty()),
                "a role cannot be empty"
            );
            let is_taken = |users: &[User]| !replace && users.iter().any(|own| own.name == name);
            let taken =
                || anyhow!("{path:?} already has {name:?}; pass --replace for a new password");
            ensure!(!is_taken(&read_if_any(&path)?.0), taken());
            let password = new_password(&name)?;
            change(&path, |users| {
                ensure!(!is_taken(users), taken());
                let earlier = users.extract_if(.., |own| own.name == name).next();
                let earlier = earlier.unwrap_or_default();
                users.push(User {
                    name: name.as_str().into(),
                    password,
                    roles: if roles.is_empty() {
                        earlier.roles
                    } else {
                        roles
                    },
                    connections_max: (connections_max.map(|own| own as usize))
                        .or(earlier.connections_max),
                    ..User::default()
                });
                users.sort_by(|one, other| one.name.cmp(&other.name));
                Ok(())
            })?;
            (name, "saved in")
        }
    };
    eprintln!("{name:?} is {done} {path:?}. A broker that runs reads the file again on SIGHUP.");
    Ok(())
}

fn list(file: &UsersFile) -> Result<()> {
    let width = file.0.iter().map(|own| own.name.chars().count()).max();
    for User { name, roles, .. } in &file.0 {
        let line = format!("{name:0$}  {1}", width.unwrap_or(0), roles.join(", "));
        unless_unread(writeln!(
            io::stdout(),
            "{}",
            without_controls(line.trim_end())
        ))?;
    }
    Ok(())
}

fn new_password(name: &str) -> Result<Password> {
    let password = if io::stdin().is_terminal() {
        let first = rpassword::prompt_password(format!("Password for {name}: "))?;
        let second = rpassword::prompt_password("The same again: ")?;
        ensure!(first == second, "the two passwords differ");
        first
    } else {
        first_line(io::stdin().lock()).context("cannot read the password from standard input")?
    };
    let max = Password::BYTES_MAX;
    if password.is_empty() || password.len() > max || password.contains('\0') {
        bail!("a password has 1 to {max} bytes of UTF-8, and no NUL character");
    }
    let user = User {
        name: name.into(),
        password: Password::plain(&password),
        ..User::default()
    };
    ensure!(
        !user.has_stock_password(),
        "other brokers are shipped with that login, so everyone knows it; choose another password"
    );
    Ok(user.password.hashed())
}

fn read_if_any(path: &Path) -> Result<UsersFile> {
    match path.try_exists() {
        Ok(false) => Ok(UsersFile(Vec::new())),
        _ => Ok(UsersFile::read(path)?),
    }
}

/// A broker that reloads meanwhile sees the old file or the new one. A new file is for its owner
/// alone, and an existing one keeps its owner and mode, which may be what lets the broker read it.
fn change(path: &Path, edit: impl FnOnce(&mut Vec<User>) -> Result<()>) -> Result<()> {
    let directory = path.parent().filter(|own| !own.as_os_str().is_empty());
    let directory = directory.unwrap_or(Path::new("."));
    let cannot = || format!("cannot write {path:?}");
    let lock = File::open(directory).with_context(cannot)?;
    lock.lock().with_context(cannot)?;
    let mut file = read_if_any(path)?;
    edit(&mut file.0)?;
    let write = || {
        let mut next = tempfile::NamedTempFile::new_in(directory)?;
        if let Ok(old) = fs::metadata(path) {
            fchown(&next, Some(old.uid()), Some(old.gid()))?;
            next.as_file().set_permissions(old.permissions())?;
        }
        next.write_all(file.to_toml().as_bytes())?;
        next.as_file().sync_all()?;
        next.persist(path)?;
        lock.sync_all()
    };
    write().with_context(cannot)
}
