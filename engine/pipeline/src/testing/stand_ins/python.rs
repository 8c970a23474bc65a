//! Python asks for columns, rows and listings while its files load, before any dataset is known.
//!
//! So a test's files load over stand-ins of their own. All of them load, whatever the test checks, and so a source that
//! it does not give is lent by the project's other tests. The test's stand-ins then keep to the answers.

use deltaic_storage::store::is_url;
use deltaic_vector::Field;

use super::{Role, StandIns, overlap};
use crate::pipelines::Member;
use crate::testing::file::Test;
use crate::testing::path_name;
use crate::testing::trial::scratch;
use crate::{Error, Project};

impl StandIns {
    pub(in crate::testing) fn for_loading(test: &Test, members: &[Member]) -> Result<Self, Error> {
        let own = Self::of_test(Role::Loading, test, members, scratch()?)?;
        own.land_what_fits();
        own.borrow(members).map(|()| own)
    }

    /// Takes over what Python has read, and the columns that it has been told. A dataset's are for its definition to say.
    pub(in crate::testing) fn keep_to(&self, loading: &Self) {
        for seen in &loading.state.lock().all {
            for own in self.state.lock().all.iter_mut().filter(|own| own.name == seen.name) {
                own.is_read_by_python = seen.is_read || seen.is_read_by_python;
                match own.dataset {
                    Some(_) => own.told.clone_from(&seen.columns),
                    None => own.columns = own.columns.take().or_else(|| seen.columns.clone()),
                }
            }
        }
    }

    /// Whether Python would be given a table for the dataset `label`, whose definition should then tell the columns.
    pub fn awaits_columns(&self, label: &str) -> bool {
        let is_open = self.state.lock().all.iter().find(|it| it.is_named(label)).map(|it| it.columns.is_none());
        let is_lent = || self.lender().is_some_and(|it| it.state.lock().all.iter().any(|it| it.is_named(label)));
        self.role == Role::Loading && is_open.unwrap_or_else(is_lent)
    }

    /// False if the test itself does not give that dataset.
    pub fn offer_columns(&self, label: &str, columns: Vec<Field>) -> bool {
        self.state.lock().all.iter_mut().find(|it| it.is_named(label)).map(|it| it.columns = Some(columns)).is_some()
    }

    /// Where a path leads that Python lists or writes to. `None` if it stays as it is.
    pub fn for_python(&self, project: &Project, written: &str) -> Option<String> {
        let name = path_name(project, written);
        let is_there = project
            .setup
            .mounts
            .locate(written)
            .is_ok_and(|path| is_url(&path) || project.folder().join(path).exists());
        let mut state = self.state.lock();
        state.read.insert(name.clone());
        let listed = state.all.iter_mut().filter(|it| it.dataset.is_none() && overlap(&it.path, &name));
        listed.for_each(|it| it.is_read_by_python = true);
        drop(state);
        (self.is_sealed() || !is_there && self.has_files(&name)).then(|| self.mirror(&name))
    }
}
