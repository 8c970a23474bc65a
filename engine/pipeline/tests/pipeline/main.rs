//! Whole updates, through the public interface. Cases that need only files and commands are scenarios, in `tests/`.

#![allow(clippy::unwrap_used)]

mod cdc;
mod cdc_model;
mod continuous;
mod erasure;
mod faults;
mod layout;
mod monitor;
mod retries;
mod rewind;
mod scans;
mod scratch;
mod siblings;
mod simulation;
mod statements;
mod stopping;
mod stream_care;
mod stream_model;
mod stream_queries;
mod streams;
mod updates;
mod vacuum;
mod view_care;
mod view_queries;
mod views;

/// As in the binary. The simulation spends a third of its time in the system's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
