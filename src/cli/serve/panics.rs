//! Ends `serve` when one of its threads panics. A broker that had lost one would accept messages,
//! and deliver some of them.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use std::{panic, process, thread};

use tracing::field::display;

use crate::admin::Server;
use crate::runtime::describe_panic;

/// How long the exit waits for a standard error that nobody reads.
const PATIENCE: Duration = Duration::from_secs(2);

/// Nothing is unwound. `last_words` empties the log's queue, and then makes its call with a log that
/// drops nothing.
pub fn exit_on_panic(last_words: impl Fn(&dyn Fn()) + Send + Sync + 'static) {
    let (last_words, only_one) = (Arc::new(last_words), Mutex::new(()));
    panic::set_hook(Box::new(move |panic| {
        let reason = describe_panic(panic.payload());
        let at = panic.location().map(ToString::to_string);
        let trace = Some(Backtrace::capture());
        let trace = trace.filter(|own| own.status() == BacktraceStatus::Captured);
        let backtrace = trace.map(|own| display(own.to_string()));
        let log = move || tracing::error!(at, backtrace, "{reason}");
        if Server::is_own_thread() {
            return log();
        }
        let _first = only_one.lock();
        let ((said, has_said), last_words) = (mpsc::channel(), last_words.clone());
        let say = Arc::new(move || {
            last_words(&log);
            let _ = said.send(());
        });
        let own = say.clone();
        if thread::Builder::new().spawn(move || own()).is_err() {
            say();
        }
        let _ = has_said.recv_timeout(PATIENCE);
        process::exit(101);
    }));
}
