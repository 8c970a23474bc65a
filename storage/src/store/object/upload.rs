//! Writing objects: a small one in one request, and a large one in parts while it is being written.
//!
//! Nobody waits for an upload until its file is synced or used, so a batch's files travel together.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use object_store::multipart::PartId;
use object_store::path::Path;
use object_store::{MultipartId, PutMode};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinHandle;

use super::cache::NewCopy;
use super::fault::{Fault, Reply};
use super::requests::Object;
use super::task::{Task, abandoned, run, runtime};
use crate::Result;
use crate::store::Upload;

/// S3 takes up to 10,000 parts of at least 5 MiB. Some stores want all but the last of one size.
const PART_BYTES: usize = 8 << 20;
const MOST_BYTES_UNDER_WAY: usize = 64 << 20;
const LEAST_WEIGHT: usize = 512 << 10;

/// Those of one bucket.
pub(super) struct Uploads {
    room: Arc<Semaphore>,
    /// Of the files that are finished, and neither synced nor deleted.
    unsettled: Mutex<HashMap<Path, Task<()>>>,
}

impl Uploads {
    pub fn new() -> Self {
        Self { room: Arc::new(Semaphore::new(MOST_BYTES_UNDER_WAY)), unsettled: Mutex::default() }
    }

    /// Returns once `object` is there, if it is on its way.
    pub fn wait_for(&self, object: &Object) -> Result<()> {
        let upload = self.unsettled.lock().get(&object.key).cloned();
        upload.map_or(Ok(()), |upload| upload.wait()).map_err(|fault| fault.into_error("write", object.path()))
    }

    /// Hands over the upload of `object`, if this process has one.
    pub fn settle(&self, object: &Object) -> Option<Task<()>> {
        self.unsettled.lock().remove(&object.key)
    }

    /// Holds the writer back while the network is behind.
    fn make_room(&self, bytes: usize) -> Reply<OwnedSemaphorePermit> {
        let room = self.room.clone().acquire_many_owned(bytes.clamp(LEAST_WEIGHT, PART_BYTES) as u32);
        run(async { room.await.map_err(|_| abandoned()) })
    }
}

pub(super) struct NewObject {
    object: Object,
    uploads: Arc<Uploads>,
    buffer: Vec<u8>,
    parts: Option<Parts>,
    copy: Option<NewCopy>,
}

struct Parts {
    id: MultipartId,
    sent: Vec<JoinHandle<Reply<PartId>>>,
    bytes: u64,
    /// So that the writer learns of it before its end.
    failure: Arc<OnceLock<Fault>>,
}

impl NewObject {
    pub fn new(object: Object, uploads: Arc<Uploads>, copy: Option<NewCopy>) -> Self {
        Self { object, uploads, buffer: Vec::new(), parts: None, copy }
    }

    fn take_buffer(&mut self) -> Reply<(Bytes, OwnedSemaphorePermit)> {
        let content = Bytes::from(std::mem::take(&mut self.buffer));
        self.copy = self.copy.take().and_then(|copy| copy.with(&content));
        self.uploads.make_room(content.len()).map(|room| (content, room))
    }

    fn send_part(&mut self) -> Reply<()> {
        let ((content, room), Object { connection, key }) = (self.take_buffer()?, self.object.clone());
        let parts = match &mut self.parts {
            Some(parts) => parts,
            none => {
                let id = run(begin(self.object.clone()))?;
                none.insert(Parts { id, sent: Vec::new(), bytes: 0, failure: Arc::default() })
            }
        };
        if let Some(fault) = parts.failure.get() {
            return Err(fault.clone());
        }
        let (id, number, failure) = (parts.id.clone(), parts.sent.len(), parts.failure.clone());
        parts.bytes += content.len() as u64;
        parts.sent.push(runtime()?.spawn(async move {
            let put = || connection.client.put_part(&key, &id, number, content.clone().into());
            let sent = connection.send(content.len() as u64, put).await;
            drop(room);
            sent.inspect_err(|fault| _ = failure.set(fault.clone()))
        }));
        Ok(())
    }

    fn send_rest(&mut self) -> Reply<Task<()>> {
        if self.parts.is_some() && !self.buffer.is_empty() {
            self.send_part()?;
        }
        let object = self.object.clone();
        if let Some(parts) = self.parts.take() {
            return Ok(Task::start(parts.complete(object)));
        }
        let (content, room) = self.take_buffer()?;
        Ok(Task::start(async move { object.put(content, PutMode::Overwrite).await.map(|_| drop(room)) }))
    }
}

async fn begin(Object { connection, key }: Object) -> Reply<MultipartId> {
    connection.send(0, || connection.client.create_multipart(&key)).await
}

impl Parts {
    async fn complete(mut self, object: Object) -> Reply<()> {
        let mut ids = Vec::new();
        while let Some(part) = self.sent.pop() {
            match part.await.unwrap_or_else(|_| Err(abandoned())) {
                Ok(id) => ids.push(id),
                Err(fault) => return self.abort(object).await.and(Err(fault)),
            }
        }
        ids.reverse();
        let Object { connection, key } = &object;
        let completed = connection
            .send(PART_BYTES as u64, || connection.client.complete_multipart(key, &self.id, ids.clone()))
            .await;
        match completed {
            // The upload is gone if a first try whose reply was lost has completed it.
            Err(fault) if !object.clone().head().await.is_ok_and(|whole| whole.size == self.bytes) => {
                self.abort(object).await.and(Err(fault))
            }
            _ => Ok(()),
        }
    }

    /// It never fails: parts that stay behind only take room.
    async fn abort(self, Object { connection, key }: Object) -> Reply<()> {
        self.sent.iter().for_each(JoinHandle::abort);
        _ = connection.send_briefly(|| connection.client.abort_multipart(&key, &self.id)).await;
        Ok(())
    }
}

impl Write for NewObject {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == PART_BYTES {
            self.send_part()?;
            self.buffer.reserve_exact(PART_BYTES);
        }
        let taken = bytes.len().min(PART_BYTES - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Upload for NewObject {
    fn finish(mut self: Box<Self>) -> Result<()> {
        let upload = self.send_rest().map_err(|fault| fault.into_error("write", self.object.path()))?;
        self.uploads.unsettled.lock().insert(self.object.key.clone(), upload);
        self.copy.take().into_iter().for_each(NewCopy::keep);
        Ok(())
    }
}

impl Drop for NewObject {
    fn drop(&mut self) {
        if let Some(parts) = self.parts.take() {
            _ = run(parts.abort(self.object.clone()));
        }
    }
}
