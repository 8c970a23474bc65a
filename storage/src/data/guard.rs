//! The Parquet decoder meets some kinds of damage with a panic. Here they become errors like the other kinds.

use std::fmt::Display;

use crate::{Error, Result, unless_it_panics};

/// Runs one step of decoding the file at `path`. After an error the decoder must not be used again.
pub(super) fn decode<T, E: Display>(path: &str, step: impl FnOnce() -> Result<T, E>) -> Result<T> {
    match unless_it_panics(step) {
        Some(decoded) => decoded.map_err(|error| Error::damaged(path, error)),
        None => Err(Error::damaged(path, "it cannot be decoded as Parquet")),
    }
}
