//! What the storage and the attachments hold: `SHOW SCHEMAS` and `SHOW TABLES`.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::BooleanArray;
use deltaic_sql::syntax::{Ident, Name};
use globset::{GlobBuilder, GlobSet};

use super::results::{deliver, texts};
use super::{Results, Session};
use crate::names::{FullName, Namespace};
use crate::{Error, Problem};

impl Session<'_> {
    /// A schema is there as long as it has a table or a view.
    pub(super) fn show_schemas(
        &self,
        catalog: Option<&Ident>,
        like: Option<&str>,
        results: &mut dyn Results,
    ) -> Result<(), Error> {
        let named = catalog.map(|name| Namespace::use_catalog(&name.text, name.span)).transpose();
        let catalog =
            named.map_err(|error| self.refusal(error))?.unwrap_or_else(|| self.scope.namespace.clone()).catalog;
        let (like, mut schemas) = (pattern(like)?, Vec::new());
        for schema in self.names_under(&[&catalog])?.into_iter().filter(|schema| like.is_match(schema)) {
            let namespace = Namespace { catalog: catalog.clone(), schema };
            if self.stored_in(&namespace)?.next().transpose()?.is_some() {
                schemas.push(namespace.schema);
            }
        }
        deliver(results, vec![("databaseName", texts(schemas))])
    }

    pub(super) fn show_tables(
        &self,
        schema: Option<&Name>,
        like: Option<&str>,
        results: &mut dyn Results,
    ) -> Result<(), Error> {
        let current = &self.scope.namespace;
        let namespace = schema.map_or_else(|| Ok(current.clone()), |name| current.use_schema(&name.texts(), name.span));
        let (namespace, like) = (namespace.map_err(|error| self.refusal(error))?, pattern(like)?);
        let stored = self.stored_in(&namespace)?.map(|table| Ok((&*namespace.schema, table?, false)));
        let mut tables = stored.collect::<Result<Vec<_>, Error>>()?;
        tables
            .extend(BTreeSet::from_iter(self.views.short_names()).into_iter().map(|view| ("", view.to_owned(), true)));
        tables.retain(|(_, name, _)| like.is_match(name));
        let temporary = BooleanArray::from_iter(tables.iter().map(|table| table.2));
        let (schemas, names) = (texts(tables.iter().map(|table| table.0)), texts(tables.iter().map(|table| &table.1)));
        deliver(results, vec![("namespace", schemas), ("tableName", names), ("isTemporary", Arc::new(temporary))])
    }

    /// Whether anything has been committed at `root`, sound or not.
    pub(super) fn has_table(&self, root: &str) -> Result<bool, Error> {
        let log = self.project.environment.store.list(&format!("{root}/_delta_log"), "");
        Ok(log.map_err(Error::failed)?.iter().any(|file| !file.starts_with('.')))
    }

    /// The names of a schema's tables and views. Each is looked at only as it is asked for.
    fn stored_in(&self, namespace: &Namespace) -> Result<impl Iterator<Item = Result<String, Error>>, Error> {
        let (layout, store) = (&self.project.layout, &self.project.environment.store);
        let if_stored = move |table| {
            let name = FullName { namespace: namespace.clone(), table };
            let is_stored = self.has_table(&layout.table(&name))?
                || store.missing(&[layout.view(&name)]).map_err(Error::failed)?.is_empty();
            Ok(is_stored.then_some(name.table))
        };
        let names = self.names_under(&[&namespace.catalog, &namespace.schema])?;
        Ok(names.into_iter().map(if_stored).filter_map(Result::transpose))
    }

    /// What may be the next part of a name that starts with a catalog, or with a catalog and a schema.
    fn names_under(&self, start: &[&str]) -> Result<BTreeSet<String>, Error> {
        let (layout, store) = (&self.project.layout, &self.project.environment.store);
        let attached = layout.attachments.keys().filter_map(|parts| parts.get(start.len()).cloned());
        let mut names = BTreeSet::from_iter(attached);
        let tables = layout.attached(start).unwrap_or_else(|| format!("{}/{}", layout.tables(), start.join("/")));
        for folder in [tables, layout.views_under(start)] {
            names.extend(store.list(&folder, "").map_err(Error::failed)?.iter().map(|name| name.to_lowercase()));
        }
        Ok(names)
    }
}

/// In `like`, `*` is any text and `|` parts choices.
fn pattern(like: Option<&str>) -> Result<GlobSet, Error> {
    let choice = |choice: &str| {
        let pattern = choice.trim().split('*').map(globset::escape).collect::<Vec<_>>().join("*");
        GlobBuilder::new(&pattern).case_insensitive(true).backslash_escape(false).build()
    };
    let choices = like.unwrap_or("*").split('|').map(choice).collect::<Result<Vec<_>, _>>();
    choices.and_then(GlobSet::new).map_err(|error| Error::refused(Problem::new(error.to_string())))
}
