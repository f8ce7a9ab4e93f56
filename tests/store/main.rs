//! The store through its own interface, on a simulated disk and on a real one.

mod crashes;
mod damage;
mod fixture;
mod full_disk;
mod harness;
mod journal;
mod model;
mod pages;
mod real_disk;
#[path = "../support/seeds.rs"]
mod seeds;
#[path = "../support/size.rs"]
mod size;
