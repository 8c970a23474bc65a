//! A JSON file of ours: `{"format": 1, "checksum": "<XXH3-64 of the body's text, in hex>", "body": ...}`.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use xxhash_rust::xxh3::xxh3_64;

use crate::store::Store;
use crate::{Error, Result};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    format: u32,
    checksum: String,
    #[serde(borrow)]
    body: &'a RawValue,
}

pub fn read<T: DeserializeOwned>(store: &dyn Store, path: &str) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let text = store.read(&[path.to_owned()])?.pop().unwrap_or_default();
    let damaged = |error| Error::damaged(path, error);
    let Versioned { format } = serde_json::from_slice(&text).map_err(damaged)?;
    if format != FORMAT {
        return Err(Error::unsupported(path, format!("format {format}")));
    }
    let envelope: Envelope = serde_json::from_slice(&text).map_err(damaged)?;
    if envelope.checksum != checksum(envelope.body) {
        return Err(Error::damaged(path, "its checksum does not match"));
    }
    serde_json::from_str(envelope.body.get()).map_err(damaged)
}

/// For a file that no commit names. A crash may undo it.
pub fn replace(store: &dyn Store, path: &str, body: &impl Serialize) -> Result<()> {
    store.replace(path, seal(body).into())
}

pub(crate) fn seal(body: &impl Serialize) -> Vec<u8> {
    let body = to_raw_value(body).expect("our bodies have text keys");
    let envelope = Envelope { format: FORMAT, checksum: checksum(&body), body: &body };
    serde_json::to_vec(&envelope).expect("an envelope has text keys")
}

fn checksum(body: &RawValue) -> String {
    format!("{:016x}", xxh3_64(body.get().as_bytes()))
}
