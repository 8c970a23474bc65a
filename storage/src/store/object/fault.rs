//! What a failed request means, in words that hold no secret.
//!
//! The client's own messages are not passed on: they quote the whole reply, and S3 echoes a session token in its
//! reply to a bad signature.

use std::error::Error as StdError;
use std::io::{self, ErrorKind};

use object_store::client::{HttpError, HttpErrorKind};
use object_store::{Error as ClientError, RetryError};

use crate::Error;
use crate::store::url::{Cloud, variables};

const LONGEST_QUOTE: usize = 300;
const PASSING: [&str; 4] = ["InternalError", "RequestTimeout", "ServerBusy", "SlowDown"];

pub(super) type Reply<T> = Result<T, Fault>;

#[derive(Clone, Debug)]
pub(super) enum Fault {
    /// There is no such object.
    Missing,
    /// The condition of a write does not hold.
    Taken,
    /// No reply came, so the request may or may not have taken effect.
    Silent(String),
    /// The store is throttling, or has failed.
    Busy(String),
    Lasting(String),
}

impl Fault {
    pub fn lasting(reason: impl Into<String>) -> Self {
        Self::Lasting(without_secrets(reason.into()))
    }

    pub fn of(error: &ClientError, cloud: Cloud) -> Self {
        let causes = || std::iter::successors(Some(error as &(dyn StdError + 'static)), |cause| (*cause).source());
        if let Some(http) = causes().find_map(|cause| cause.downcast_ref::<HttpError>()) {
            let reason = causes().last().map(ToString::to_string).unwrap_or_default();
            return match http.kind() {
                HttpErrorKind::InvalidRequest => Self::lasting(format!("the endpoint or a key is malformed: {reason}")),
                _ => Self::Silent(without_secrets(reason)),
            };
        }
        let Some(reply) = causes().find_map(|cause| cause.downcast_ref::<RetryError>()) else {
            // The reply to a deletion of many objects has an outcome for each.
            let said = without_secrets(error.to_string());
            return if PASSING.iter().any(|code| said.contains(code)) { Self::Busy(said) } else { Self::Lasting(said) };
        };
        let Some(status) = reply.status() else {
            return Self::lasting("the bucket is in another region; set AWS_REGION to its own");
        };
        let body = reply.body().unwrap_or_default();
        // A server of tokens answers in JSON.
        let of_token = || Some(serde_json::from_str::<serde_json::Value>(body).ok()?["error"].as_str()?.to_owned());
        let (code, message) = (element(body, "Code").or_else(of_token), element(body, "Message"));
        let said = [status.to_string(), code.clone().unwrap_or_default(), message.unwrap_or_default()];
        let said = without_secrets(said.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join(": "));
        match (error, status.as_u16(), code.as_deref()) {
            (_, _, Some("NoSuchBucket")) => Self::lasting("there is no such bucket"),
            (_, _, Some("ContainerNotFound")) => Self::lasting("there is no such container"),
            (ClientError::NotFound { .. }, ..) => Self::Missing,
            // S3's word for two conditional writes at once, of which neither may have won.
            (_, 409, _) if cloud == Cloud::Amazon => Self::Busy(said),
            // S3 answers `If-Match` with 404 where the object has gone, which the client counts as a failed condition.
            (ClientError::Precondition { .. }, ..) | (_, 304 | 412, _) | (_, 409, Some("BlobAlreadyExists")) => {
                Self::Taken
            }
            (_, 401 | 403, _) => Self::Lasting(format!("{said}; check the keys in the environment, and their rights")),
            (_, 501, _) => Self::Lasting(said),
            (_, 408 | 429 | 500.., _) => Self::Busy(said),
            (_, _, Some(code)) if PASSING.contains(&code) => Self::Busy(said),
            _ => Self::Lasting(said),
        }
    }

    pub fn into_error(self, action: &'static str, path: String) -> Error {
        match self {
            Self::Missing if action == "read" => Error::NotFound { path },
            fault => Error::Io { action, path, source: fault.into() },
        }
    }
}

impl From<Fault> for io::Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Missing => Self::new(ErrorKind::InvalidInput, "the store knows no such bucket or upload"),
            Fault::Taken => Self::new(ErrorKind::AlreadyExists, "the store reports a conflict"),
            Fault::Silent(reason) | Fault::Busy(reason) => Self::other(reason),
            Fault::Lasting(reason) => Self::new(ErrorKind::InvalidInput, reason),
        }
    }
}

/// The first line of an element of an error's XML.
fn element(xml: &str, tag: &str) -> Option<String> {
    let (_, rest) = xml.split_once(&format!("<{tag}>"))?;
    Some(rest.split(['<', '\n']).next()?.trim_end_matches('.').chars().take(LONGEST_QUOTE).collect())
}

/// A key that was put in the wrong variable may come back in a complaint about it.
fn without_secrets(mut text: String) -> String {
    const SHORTEST: usize = 8;
    for (name, value) in variables() {
        let is_clouds = ["AWS_", "AZURE_", "GOOGLE_"].iter().any(|start| name.starts_with(start));
        let is_secret = ["KEY", "SECRET", "TOKEN", "CONNECTION", "SERVICE_ACCOUNT", "CREDENTIALS"];
        if is_clouds && is_secret.iter().any(|word| name.contains(word)) && value.len() >= SHORTEST {
            text = text.replace(&value, &format!("${name}"));
        }
    }
    text
}
