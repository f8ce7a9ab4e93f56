//! Holds the README and `docs/` to the product. `docs/testing.md` says how to write an example.

mod examples;
mod flags;
mod links;
mod page;
mod program;
mod shown;
mod terminal;
