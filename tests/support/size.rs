//! How large the tests are. `FRESHMQ_FULL_SIZE=1` gives each the size at which CI runs it.

/// The usual size keeps `cargo test` short. It must still cross the limit that the test is about.
pub fn sized<T>(usual: T, full: T) -> T {
    match std::env::var_os("FRESHMQ_FULL_SIZE") {
        Some(_) => full,
        None => usual,
    }
}
