//! How large a table is, by its log.

use deltaic_storage::delta::Snapshot;

pub(crate) struct Size {
    /// `None` if the log does not tell.
    pub rows: Option<u64>,
    pub bytes: u64,
}

impl Size {
    pub fn of(table: &Snapshot) -> Self {
        Self {
            rows: table.files().iter().try_fold(0, |sum, file| file.live_rows()?.checked_add(sum)),
            bytes: table.files().iter().map(|file| file.size).fold(0, u64::saturating_add),
        }
    }
}
