//! A `VIEW` has no rows. Its statement is kept in the storage, so that other pipelines and `deltaic sql` can read it.

use std::collections::{BTreeMap, HashSet};

use deltaic_storage::{Error, envelope};
use serde::{Deserialize, Serialize};

use crate::definition::{Dataset, Definitions, Kind};
use crate::names::{FullName, Layout, Namespace};
use crate::{Problem, Project};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredView {
    pub owner: String,
    pub target: Option<String>,
    /// With its `${...}` replaced.
    pub statement: String,
    pub namespace: Namespace,
    /// The settings and the `:key`s that the statement goes by.
    pub conf: BTreeMap<String, String>,
    /// Where its relative paths start.
    pub folder: String,
    /// The storage that its names are looked up in, if it was reached through an attachment.
    #[serde(skip)]
    pub outside: Option<Layout>,
}

impl StoredView {
    pub fn new(project: &Project, view: &Dataset) -> Self {
        Self {
            owner: project.name.clone(),
            target: project.target().map(str::to_owned),
            statement: view.statement.clone(),
            namespace: view.scope.namespace.clone(),
            conf: view.scope.conf_for(&view.statement),
            folder: project.folder().display().to_string(),
            outside: None,
        }
    }

    pub fn find(project: &Project, name: &FullName) -> Result<Option<Self>, Problem> {
        Self::find_in(project, None, name)
    }

    /// For a name that a view of an `outside` storage may be reading.
    pub fn find_in(project: &Project, outside: Option<&Layout>, name: &FullName) -> Result<Option<Self>, Problem> {
        let layout = outside.unwrap_or(&project.layout);
        let view = Self::read(project, &layout.view(name))?;
        Ok(view.map(|view| Self { outside: layout.outside(name).or_else(|| outside.cloned()), ..view }))
    }

    fn read(project: &Project, path: &str) -> Result<Option<Self>, Problem> {
        match envelope::read(&*project.environment.store, path) {
            Err(Error::NotFound { .. }) => Ok(None),
            Err(error @ Error::Damaged { .. }) => {
                Err(Problem::from(error).with_help("run the pipeline that defines the view"))
            }
            view => Ok(Some(view?)),
        }
    }
}

/// Stores the pipeline's views, and drops those that it no longer defines. Each update does, so a crash costs nothing.
pub(crate) fn publish(project: &Project, definitions: &Definitions) -> Result<(), Problem> {
    let (store, mut defined) = (&*project.environment.store, HashSet::new());
    for dataset in definitions.datasets.iter().filter(|dataset| dataset.kind == Kind::View) {
        let (view, path) = (StoredView::new(project, dataset), project.layout.view(&dataset.name));
        if StoredView::read(project, &path).ok().flatten().as_ref() != Some(&view) {
            envelope::replace(store, &path, &view)?;
        }
        defined.insert(path);
    }
    for file in store.walk(&project.layout.views(), &|_| true)?.unwrap_or_default() {
        let is_own = |view: StoredView| view.owner == project.name && view.target.as_deref() == project.target();
        if !defined.contains(&file.path) && StoredView::read(project, &file.path).ok().flatten().is_some_and(is_own) {
            store.delete(&[file.path])?;
        }
    }
    Ok(())
}
