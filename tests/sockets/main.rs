//! The real binary over real sockets, on both drivers, with a client that is not freshmq's own.

mod broker;
mod client;
#[path = "../support/denial.rs"]
mod denial;
mod feed;
mod kernel;
mod kill;
mod numbered;
mod panics;
#[path = "../support/patience.rs"]
mod patience;
mod process;
mod resources;
mod restart;
#[path = "../support/size.rs"]
mod size;
mod store;
mod tap;
mod unprivileged;

/// Runs each function of a driver as two tests. Where io_uring is denied its tests pass without
/// running, unless `FRESHMQ_REQUIRE_URING` is set.
macro_rules! on_both_drivers {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn epoll() {
                $crate::block_on(super::$test("epoll"));
            }

            #[test]
            fn uring() {
                if $crate::broker::has_uring() {
                    $crate::block_on(super::$test("uring"));
                }
            }
        }
    )*};
}
use on_both_drivers;

/// The limit only turns a hang into a failure. It is for a whole test, on a machine that may be busy.
fn block_on(test: impl Future<Output = ()>) {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let limited = async { tokio::time::timeout(5 * broker::PATIENCE, test).await };
    runtime.unwrap().block_on(limited).expect("the test hangs");
}
