//! One keyed writer in the driver, and one in each task. Only file names and the positions of rows pass between them.

use deltaic_storage::delta::{AddFile, ChangeFile};
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use super::{Draft, KeyedWriter, RowSet};
use crate::Result;
use crate::keyed::files::{FileNumber, Origin};
use crate::tasks::{Done, Exchange, Inbox, Share};

/// The data files that a task has added, as its entries name them.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct NumberedFiles(Vec<(FileNumber, AddFile)>);

/// The kinds of positions that are sent. A file that has been written comes with none.
const RETIRED: u8 = 0;
const UPDATED: u8 = 1;
const WRITTEN: u8 = 2;

impl KeyedWriter<'_> {
    pub fn draft(&mut self) -> Draft<'_> {
        self.draft.reborrow()
    }

    /// A task's end: its retired rows are still in their files.
    pub fn hand_in(self) -> Result<Done> {
        let files = self.written.iter().filter_map(|&number| Some((number, self.files.get(number)?.0.clone())));
        Ok(Done { numbered: NumberedFiles(files.collect()), sent: self.send_positions()?, ..Done::default() })
    }

    /// Makes what the tasks of one job have written its own.
    pub fn take_in(&mut self, mut done: Vec<Done>) -> Result<()> {
        for (number, file) in done.iter_mut().flat_map(|done| done.numbered.0.drain(..)) {
            self.draft.transaction.add(vec![file.clone()]);
            self.files.insert(number, file, Origin::Flow);
        }
        Done::push_layers(&mut done, self.draft.state);
        self.receive_positions(Done::exchange(done))
    }

    /// For the tasks that write the feed, with the size of the files that they will read.
    pub fn send_changes(&self) -> Result<(Exchange, u64)> {
        let read = self.retired.keys().chain(&self.written).filter_map(|&number| self.files.get(number));
        Ok((self.send_positions()?, AddFile::total_size(read.map(|(file, _)| file))))
    }

    pub fn feed_changes(mut self, changes: Exchange) -> Result<Vec<ChangeFile>> {
        self.receive_positions(changes)?;
        self.write_feed()
    }

    fn send_positions(&self) -> Result<Exchange> {
        let none = RoaringTreemap::new();
        let sets = [(RETIRED, &self.retired), (UPDATED, &self.updated)].into_iter();
        let sets = sets.flat_map(|(kind, set)| set.iter().map(move |(file, rows)| (kind, file.0, rows)));
        let written = self.written.iter().map(|file| (WRITTEN, file.0, &none));
        Exchange::of_positions(sets.chain(written), self.draft.folder, self.draft.memory)
    }

    fn receive_positions(&mut self, sent: Exchange) -> Result<()> {
        let add = |set: &mut RowSet, file, rows| *set.entry(FileNumber(file)).or_default() |= rows;
        Inbox::new(sent, self.draft.folder, self.share).for_each_positions(
            |kind, file, rows: RoaringTreemap| match kind {
                RETIRED => add(&mut self.retired, file, rows),
                UPDATED => add(&mut self.updated, file, rows),
                _ => self.written.push(FileNumber(file)),
            },
        )
    }

    pub fn share(&self) -> Share {
        self.share
    }
}
