//! Finding the tables of a storage, without any pipeline's sources.

use std::sync::Arc;

use deltaic_sql::{Span, nearest};

use crate::names::{FullName, name_parts};
use crate::plan::check_writable;
use crate::tables::{StoredTable, Tables};
use crate::{Error, Problem, Project};

/// Where a table may be.
pub(crate) struct Folder {
    /// For people.
    pub name: String,
    pub root: String,
}

/// The published and the private tables of every pipeline, and other tools' tables among them.
pub(crate) fn all(project: &Project) -> deltaic_storage::Result<Vec<Folder>> {
    let (store, layout, mut folders) = (&project.environment.store, &project.layout, Vec::new());
    let pipelines = store.list(&layout.pipelines(), "")?;
    for top in [layout.tables()].into_iter().chain(pipelines.iter().map(|name| layout.private_tables(name))) {
        for catalog in store.list(&top, "")? {
            for schema in store.list(&format!("{top}/{catalog}"), "")? {
                folders.extend(store.list(&format!("{top}/{catalog}/{schema}"), "")?.into_iter().map(|table| Folder {
                    name: format!("{catalog}.{schema}.{table}"),
                    root: format!("{top}/{catalog}/{schema}/{table}"),
                }));
            }
        }
    }
    Ok(folders)
}

/// The tables that a command names, or else the chosen pipelines' own and their event logs.
pub(super) fn chosen(project: &Project, tables: &Tables, names: &[String]) -> Result<Vec<Folder>, Error> {
    if !names.is_empty() {
        return names.iter().map(|name| named(project, tables, name)).collect();
    }
    let mut own = Vec::new();
    let members: Vec<_> = project.members().collect();
    for folder in all(project).map_err(Error::failed)?.into_iter().chain(members.iter().map(event_log)) {
        let table = match tables.get(&folder.root) {
            // We never write what we cannot read.
            Err(deltaic_storage::Error::Unsupported { .. }) => None,
            other => other.map_err(Error::failed)?,
        };
        let manifest = table.as_deref().map(StoredTable::manifest).transpose().map_err(Error::failed)?.flatten();
        let is_own = manifest.is_some_and(|manifest| members.iter().any(|member| member.name == manifest.owner));
        let is_writable = || table.is_some_and(|table| check_writable(project, "", &table, Span::default()).is_ok());
        own.extend((is_own && is_writable()).then_some(folder));
    }
    Ok(own)
}

pub(super) fn event_log(project: &Project) -> Folder {
    let whose = if project.setup.spec.chosen().count() > 1 { format!(" of {}", project.name) } else { String::new() };
    Folder { name: format!("the event log{whose}"), root: project.layout.event_log(&project.name) }
}

pub(crate) fn named(project: &Project, tables: &Tables, name: &str) -> Result<Folder, Error> {
    let (parts, refusal) = (name_parts(name), |fault| Error::refused(Problem::of(fault)));
    let full: FullName = project.spec.namespace.complete(&parts, Span::default()).map_err(refusal)?;
    let private = project.setup.spec.chosen().map(|spec| project.layout.private_table(&spec.name, &full));
    for root in private.chain([project.layout.table(&full)]) {
        if let Some(table) = tables.get(&root).map_err(Error::failed)? {
            check_writable(project, &full.to_string(), &table, Span::default()).map_err(refusal)?;
            return Ok(Folder { name: full.to_string(), root });
        }
    }
    let own = chosen(project, tables, &[])?;
    let help = nearest(&full.table, own.iter().map(Folder::short_name)).map(|near| format!("did you mean `{near}`?"));
    let mut namesakes = own.into_iter().filter(|folder| parts.len() == 1 && folder.short_name() == full.table);
    match (namesakes.next(), namesakes.next()) {
        (Some(only), None) => Ok(only),
        (Some(first), Some(second)) => Err(Error::refused(Problem::new(format!(
            "`{name}` may be `{}` or `{}`; give its full name",
            first.name, second.name
        )))),
        (None, _) => {
            let problem = Problem::new(format!("the storage has no table `{name}`"));
            Err(Error::refused(Problem { help, ..problem.with_class("TABLE_OR_VIEW_NOT_FOUND") }))
        }
    }
}

impl Folder {
    /// As `tables` knows it.
    pub fn table(&self, tables: &Tables) -> Result<Arc<StoredTable>, Problem> {
        tables.get(&self.root)?.ok_or_else(|| Problem::new("it has been dropped"))
    }

    /// `None` also for one that is damaged or beyond us. No flow goes on from such a table.
    pub fn readable_table(&self, tables: &Tables) -> deltaic_storage::Result<Option<Arc<StoredTable>>> {
        match tables.get(&self.root) {
            Err(deltaic_storage::Error::Unsupported { .. } | deltaic_storage::Error::Damaged { .. }) => Ok(None),
            other => other,
        }
    }

    /// Says which table `problem` stopped `work` on.
    pub fn blame(&self, work: &str, problem: Problem) -> Problem {
        Problem { message: format!("{work} of {} failed: {}", self.name, problem.message), ..problem }
    }

    fn short_name(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }
}
