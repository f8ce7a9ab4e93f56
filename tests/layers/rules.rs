//! What the layers above `runtime/` must do without, and which files may have `unsafe`.
//!
//! Hash maps are allowed, though their seeds are random. Their order must reach no output, and
//! only the simulator can see to that.

pub struct Ban {
    pub what: &'static str,
    /// Each stands for all that is inside it too.
    pub paths: &'static [&'static str],
    /// Those among them that are plain values.
    pub harmless: &'static [&'static str],
    pub instead: &'static str,
    /// Files or directories under `src/`.
    pub exceptions: &'static [&'static str],
}

/// The first layer that the `OUTSIDE_WORLD` is open to.
pub const RUNTIME: &str = "runtime";

pub const OUTSIDE_WORLD: &[Ban] = &[
    Ban {
        what: "a socket",
        paths: &[
            "std::net",
            "std::os::unix::net",
            "glommio",
            "io_uring",
            "mio",
            "rustix::event",
            "rustix::net",
            "rustls",
            "socket2",
            "ureq",
        ],
        harmless: &[
            "std::net::IpAddr",
            "std::net::Ipv4Addr",
            "std::net::Ipv6Addr",
            "std::net::SocketAddr",
        ],
        instead: "take bytes as an argument, or a `shard::Socket`",
        exceptions: &[],
    },
    Ban {
        what: "a thread",
        paths: &[
            "std::thread",
            "std::process::Command",
            "thread_local",
            "crossbeam_utils::thread",
            "rustix::thread",
            "crate::ring::block_on",
            "crate::ring::sync::thread",
        ],
        harmless: &[],
        instead: "hand the work to `runtime/`, as `Engine::next_attempt` does",
        // A program's own thread waits here for its handle. It lies beside the ring so that loom
        // can check the wait, and no shard calls it.
        exceptions: &["ring/sync.rs", "ring/ends.rs"],
    },
    Ban {
        what: "a clock",
        paths: &[
            "std::time",
            "jiff::Timestamp::now",
            "jiff::Zoned::now",
            "rustix::time",
        ],
        harmless: &["std::time::Duration"],
        instead: "take the turn's `Now` as an argument",
        // The deadline of that same wait.
        exceptions: &["ring/ends.rs"],
    },
    Ban {
        what: "async",
        paths: &["async", "await", "std::future", "futures_io", "tokio"],
        harmless: &[],
        instead: "return at once, and answer by an `Event`",
        exceptions: &[],
    },
    Ban {
        what: "a lock",
        paths: &["std::sync", "crossbeam_channel", "crossbeam_utils::sync"],
        harmless: &["std::sync::Arc", "std::sync::Weak", "std::sync::atomic"],
        instead: "give the state one owner, and send that an `Envelope`",
        exceptions: &[
            // Cells that are set once. The hashing thread sets them, and a shard only looks.
            "config/access/password.rs",
            // Such cells again, and the channel by which any of a program's threads can settle a
            // delivery. The shard waits on neither.
            "shard/handles/",
            // The tests' disk, which the broker is built without.
            "store/disk/sim.rs",
        ],
    },
    Ban {
        what: "unseeded randomness",
        paths: &[
            "fastrand",
            "getrandom",
            "rand",
            "argon2::password_hash::PasswordHasher",
        ],
        harmless: &["fastrand::Rng"],
        instead: "draw from `Context::random`, or use `Rng::with_seed`",
        // Salts, for a new hash of a password and for a new file. Nothing else depends on them.
        exceptions: &["config/access/password.rs", "store/disk/real.rs"],
    },
    Ban {
        what: "unseeded randomness",
        paths: &["fastrand::Rng::new", "fastrand::Rng::default"],
        harmless: &[],
        instead: "use `Rng::with_seed`",
        exceptions: &[],
    },
    Ban {
        what: "a file",
        paths: &["std::fs", "std::os::unix::fs", "memmap2", "rustix::fs"],
        harmless: &[],
        instead: "write to the store's `Log`, or go through its `Disk`",
        // Reading a config and the real disk are these files' whole job. No shard runs them.
        exceptions: &[
            "config/source.rs",
            "store/disk/mapping.rs",
            "store/disk/real.rs",
            "store/lock.rs",
        ],
    },
];

/// This one holds in every layer.
pub const UNSAFE: Ban = Ban {
    what: "unsafe code",
    paths: &["unsafe"],
    harmless: &[],
    instead: "call a crate that wraps it, such as rustix",
    exceptions: &[
        // The ring's slots, and the waker in its doorbell.
        "ring/doorbell.rs",
        "ring/spsc.rs",
        "store/disk/mapping.rs",
        // Calls to the kernel and to libc that no crate wraps.
        "cli/serve/allocator.rs",
        "cli/bench/cpu.rs",
        "runtime/signals.rs",
        "runtime/uring.rs",
    ],
};

impl Ban {
    pub fn forbids(&self, path: &[String]) -> bool {
        // Most words start none of the paths, and this is asked of every word.
        let first = path.first().map_or("", String::as_str);
        if !self.paths.iter().any(|listed| listed.starts_with(first)) {
            return false;
        }
        let (is_glob, words) = match path.split_last() {
            Some((last, rest)) if last == "*" => (true, rest),
            _ => (false, path),
        };
        let agrees = |listed: &str| listed.split("::").zip(words).all(|(a, b)| a == b);
        let is_inside = |listed: &&str| agrees(listed) && listed.split("::").count() <= words.len();
        let is_around = |listed: &&str| agrees(listed);
        if self.harmless.iter().any(is_inside) {
            false
        } else if is_glob {
            self.paths.iter().any(is_around)
        } else {
            // A module with harmless parts may be imported, and each use of it is then judged.
            self.paths.iter().any(is_inside) && !self.harmless.iter().any(is_around)
        }
    }
}
