//! The host's process, and the messages to and from it.
//!
//! A message is two lengths of eight bytes, little-endian, then so much JSON and so many bytes of Arrow. Each bears
//! the number of its call, so many threads can have calls open at once. A note of the host's belongs to no call.

use std::collections::HashMap;
use std::io::{self, BufReader, Read, Write};
use std::process::{Child, ChildStdin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, RecvTimeoutError, Sender, unbounded};
use deltaic_sql::Span;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::steps::At;
use crate::Problem;

/// How often a wait looks whether it is still of use.
const POLL: Duration = Duration::from_millis(50);
/// What a host has, once the pipe is closed, to flush its files and exit.
const GRACE: Duration = Duration::from_secs(2);

pub(crate) struct Pipe {
    child: Mutex<Child>,
    /// `None` once it is closed, which tells the host to exit.
    input: Mutex<Option<ChildStdin>>,
    open_calls: Arc<OpenCalls>,
    notes: Receiver<Value>,
    next_call: AtomicU64,
    stop_flag: Arc<AtomicBool>,
}

/// `None` once the host has closed its end.
type OpenCalls = Mutex<Option<HashMap<u64, Sender<Message>>>>;
type Message = (Value, Vec<u8>);
/// What an ask is given: a value with its rows, or else a refusal.
pub(super) type Answer = Result<Message, Value>;

pub(crate) enum Fault {
    Raised(Raised),
    /// The host has died, or is no longer waited for.
    Gone(Problem),
}

/// An exception that user code has let out.
#[derive(Deserialize)]
pub(crate) struct Raised {
    /// With the user's frames.
    pub message: String,
    at: Option<At>,
    pub class: Option<String>,
    pub help: Option<String>,
    /// If it came of a refused ask, the number of that refusal.
    pub refusal: Option<usize>,
    /// Whether it came of a timeout or a lost connection.
    #[serde(default)]
    pub may_pass: bool,
}

impl Raised {
    pub fn span(&self) -> Span {
        self.at.map_or(Span { file: deltaic_sql::FileId(u32::MAX), start: 0, end: 0 }, At::span)
    }
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Raised(raised) => Self { may_pass: raised.may_pass, ..Self::new(raised.message) },
            Fault::Gone(problem) => problem,
        }
    }
}

impl Pipe {
    /// `child` has both pipes.
    pub fn new(mut child: Child, stop_flag: Arc<AtomicBool>) -> io::Result<Self> {
        let (input, output) = (child.stdin.take(), child.stdout.take().expect("the host's output is piped"));
        let open_calls = Arc::new(Mutex::new(Some(HashMap::new())));
        let (noted, notes) = unbounded();
        let pipe = Self { child: child.into(), input: input.into(), open_calls, notes, next_call: 0.into(), stop_flag };
        let calls = pipe.open_calls.clone();
        std::thread::Builder::new().spawn(move || deliver(BufReader::new(output), &calls, &noted))?;
        Ok(pipe)
    }

    /// A host that has died is found out by whoever waits for it next.
    pub fn send(&self, head: &Value, rows: &[u8]) {
        let head = head.to_string();
        let lengths = [head.len(), rows.len()].map(|length| (length as u64).to_le_bytes());
        if let Some(input) = &mut *self.input.lock() {
            _ = [lengths.as_flattened(), head.as_bytes(), rows].iter().try_for_each(|part| input.write_all(part));
        }
    }

    /// Those that have come. Any that the host sent before a call's result are among them.
    pub fn take_notes(&self) -> impl Iterator<Item = Value> {
        self.notes.try_iter()
    }

    /// A call in which the host asks nothing. With a `deadline`, it is waited for though the update is stopping.
    pub fn call(&self, call: Value, rows: &[u8], deadline: Option<Instant>) -> Result<Message, Fault> {
        self.exchange(call, rows, deadline, &mut |_| Err(Value::Null))
    }

    pub fn converse(&self, call: Value, answer: &mut dyn FnMut(Value) -> Answer) -> Result<Value, Fault> {
        self.exchange(call, &[], None, answer).map(|(result, _)| result)
    }

    fn exchange(
        &self,
        mut call: Value,
        rows: &[u8],
        deadline: Option<Instant>,
        answer: &mut dyn FnMut(Value) -> Answer,
    ) -> Result<Message, Fault> {
        let (number, (sender, messages)) = (self.next_call.fetch_add(1, Ordering::Relaxed), unbounded());
        self.open_calls.lock().as_mut().map(|calls| calls.insert(number, sender));
        call["call"] = number.into();
        self.send(&call, rows);
        let outcome = loop {
            let (mut head, rows) = match self.receive(&messages, deadline) {
                Ok(message) => message,
                Err(problem) => break Err(Fault::Gone(problem)),
            };
            match (head["ask"].take(), head["raised"].take()) {
                (Value::Null, Value::Null) => break Ok((head["result"].take(), rows)),
                (Value::Null, raised) => break Err(decode(raised).map_or_else(Fault::Gone, Fault::Raised)),
                (ask, _) => match answer(ask) {
                    Ok((answer, rows)) => self.send(&json!({"call": number, "answer": answer}), &rows),
                    Err(refusal) => self.send(&json!({"call": number, "refusal": refusal}), &[]),
                },
            }
        };
        self.open_calls.lock().as_mut().map(|calls| calls.remove(&number));
        outcome
    }

    fn receive(&self, messages: &Receiver<Message>, deadline: Option<Instant>) -> Result<Message, Problem> {
        loop {
            match (messages.recv_timeout(POLL), deadline) {
                (Ok(message), _) => return Ok(message),
                (Err(RecvTimeoutError::Disconnected), _) => return Err(self.death()),
                // A process that the host has forked may still hold its pipe.
                _ if !matches!(self.child.lock().try_wait(), Ok(None)) => return Err(self.death()),
                (_, Some(deadline)) if Instant::now() > deadline => return Err(Problem::new("Python is still busy")),
                (_, None) if self.stop_flag.load(Ordering::Relaxed) => {
                    return Err(Problem::new("the update is stopping"));
                }
                _ => {}
            }
        }
    }

    fn death(&self) -> Problem {
        let status = self.end().map_or_else(|error| error.to_string(), |status| status.to_string());
        Problem::new(format!("the Python process has ended ({status})")).with_class("PYTHON_HOST_ENDED")
    }

    /// Lets the host exit, and does not wait for that.
    pub fn close(&self) {
        self.input.lock().take();
    }

    fn end(&self) -> io::Result<std::process::ExitStatus> {
        let (mut child, deadline) = (self.child.lock(), Instant::now() + GRACE);
        while child.try_wait()?.is_none() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(2));
        }
        child.kill()?;
        child.wait()
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        self.close();
        _ = self.end();
    }
}

pub(super) fn decode<T: DeserializeOwned>(value: Value) -> Result<T, Problem> {
    serde_json::from_value(value).map_err(|error| Problem::new(format!("cannot read Python's message: {error}")))
}

/// Passes each message to its call, until the host's end closes.
fn deliver(mut output: impl Read, open_calls: &OpenCalls, notes: &Sender<Value>) {
    while let Some(mut message) = read_message(&mut output) {
        let calls = open_calls.lock();
        if let Some(note) = message.0.get_mut("note") {
            _ = notes.send(note.take());
        } else if let Some(call) = message.0["call"].as_u64().and_then(|number| calls.as_ref()?.get(&number)) {
            _ = call.send(message);
        }
    }
    open_calls.lock().take();
}

fn read_message(output: &mut impl Read) -> Option<Message> {
    let mut lengths = [[0; 8]; 2];
    output.read_exact(lengths.as_flattened_mut()).ok()?;
    let [head, rows] = lengths.map(u64::from_le_bytes).map(|length| {
        let mut bytes = Vec::new();
        let read = output.by_ref().take(length).read_to_end(&mut bytes).ok()?;
        (read as u64 == length).then_some(bytes)
    });
    Some((serde_json::from_slice(&head?).ok().filter(Value::is_object)?, rows?))
}
