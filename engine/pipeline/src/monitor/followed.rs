//! Tables that others write. To learn that one has not moved takes two calls, and reads nothing.

use std::collections::HashMap;
use std::sync::Arc;

use deltaic_storage::store::FileInfo;
use parking_lot::Mutex;

use crate::tables::{StoredTable, Tables};
use crate::{Problem, Project};

pub(super) struct Followed {
    tables: Tables,
    /// By root. The file tells a table from one that was made anew and stands at the same version.
    last_commits: Mutex<HashMap<String, FileInfo>>,
}

impl Followed {
    pub fn new(project: &Project) -> Self {
        Self { tables: Tables::new(project), last_commits: Mutex::default() }
    }

    /// Spares reading again what planning has read.
    pub fn adopt(&self, planned: &Tables) {
        self.tables.catch_up_with(planned);
    }

    /// As it stands now. `None` where there is no table.
    pub fn get(&self, root: &str) -> Result<Option<Arc<StoredTable>>, Problem> {
        if let Ok(Some(known)) = self.tables.get(root)
            && self.is_newest(root, &known)
        {
            return Ok(Some(known));
        }
        let table = self.tables.reload(root)?;
        match table.as_ref().and_then(|table| table.snapshot.commit_if_newest()) {
            Some(commit) => self.last_commits.lock().insert(root.to_owned(), commit),
            None => self.last_commits.lock().remove(root),
        };
        Ok(table)
    }

    fn is_newest(&self, root: &str, table: &StoredTable) -> bool {
        let Some(commit) = table.snapshot.commit_if_newest() else { return false };
        *self.last_commits.lock().entry(root.to_owned()).or_insert_with(|| commit.clone()) == commit
    }
}
