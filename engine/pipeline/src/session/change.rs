//! Statements that change a table: `INSERT`, `UPDATE`, `DELETE`, `MERGE` and `DROP TABLE`.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};
use deltaic_exec::ChangedRows;
use deltaic_sql::syntax::{Change, ChangeKind, Name};
use deltaic_sql::{Diagnostic, plan};
use deltaic_storage::delta::{Manifest, Outcome, Transaction};
use deltaic_storage::state::StateFolder;

use super::results::deliver;
use super::{Results, Session, with_execution};
use crate::definition::Kind;
use crate::plan::{EvolvedSchemas, Inputs, Planner, World, check_writable};
use crate::progress::Filled;
use crate::tables::{StoredTable, Tables, feature_notice};
use crate::{Error, Observer, Problem};

/// How often a statement is planned and run, while other writers' commits come first.
const MOST_ATTEMPTS: usize = 20;

impl Session<'_> {
    pub(super) fn change(
        &self,
        change: &Change,
        observer: &dyn Observer,
        results: &mut dyn Results,
    ) -> Result<(), Error> {
        for _ in 0..MOST_ATTEMPTS {
            if let Some(rows) = self.with_world(|world| self.attempt(world, change, observer))? {
                let cell = |count: u64| Arc::new(Int64Array::from(vec![count.cast_signed()])) as ArrayRef;
                return deliver(
                    results,
                    counts(&change.kind, rows).map(|count| (count.shown, cell(count.rows))).collect(),
                );
            }
        }
        let problem = Problem::new(format!("other writers changed the table first, {MOST_ATTEMPTS} times in a row"));
        Err(Error::failed(problem.with_class("DELTA_CONCURRENT_WRITE").with_help("nothing was written; run it again")))
    }

    /// `None` if another writer changed what this attempt relied on.
    fn attempt(&self, world: World, change: &Change, observer: &dyn Observer) -> Result<Option<ChangedRows>, Error> {
        let ((plan, root, inputs), notices) =
            Planner::new(world, &EvolvedSchemas::new()).plan_change(change, &self.scope)?;
        notices.iter().for_each(|notice| observer.warning(notice));
        match self.carry_out(world, change, (&plan, &root, &inputs), observer) {
            // A vacuum commits before it deletes a running statement's files, so this attempt had lost in any case.
            Err(Error::Failed(problem)) if problem.lacks_file && world.tables.has_moved(&root) => Ok(None),
            outcome => outcome,
        }
    }

    fn carry_out(
        &self,
        world: World,
        change: &Change,
        (plan, root, inputs): (&plan::Change, &str, &Inputs),
        observer: &dyn Observer,
    ) -> Result<Option<ChangedRows>, Error> {
        let table = world.tables.get(root).map_err(Error::failed)?.expect("planning found the table");
        self.check_changeable(&table, change)?;
        // The flows go on where they were.
        let mut manifest = table.manifest().map_err(Error::failed)?.cloned().unwrap_or_default();
        let mut transaction = Transaction::on(&table.snapshot).map_err(Error::failed)?;
        if inputs.values().any(|input| input.table_root() == Some(root)) {
            transaction.depends_on_rows();
        }
        let rows = with_execution(world, inputs, observer, |execution| execution.change(plan, &mut transaction))?;
        let marks = match change.kind {
            ChangeKind::Delete { .. } => mark_state(world, &table, (plan, inputs), &mut manifest, observer)?,
            _ => Vec::new(),
        };
        if rows == ChangedRows::default() && !plan.replaces_all && marks.is_empty() {
            return Ok(Some(rows));
        }
        transaction.also_sync(marks);
        transaction.record_metrics(counts(&change.kind, rows).filter_map(|count| Some((count.logged?, count.rows))));
        let operation = if let ChangeKind::Insert { .. } = change.kind { "WRITE" } else { change.kind.verb() };
        let Outcome::Committed { new_features, .. } = transaction.commit(operation, manifest).map_err(Error::failed)?
        else {
            return Ok(None);
        };
        let notices = new_features.iter().filter_map(|feature| feature_notice(feature, table.snapshot.properties()));
        notices.for_each(|notice| observer.warning(&Problem::new(notice)));
        Ok(Some(rows))
    }

    fn check_changeable(&self, table: &StoredTable, change: &Change) -> Result<(), Error> {
        let (root, layout, at) = (table.snapshot.table().root(), &self.project.layout, change.span);
        check_writable(self.project, root, table, at).map_err(|error| self.refusal(error))?;
        let progress = || table.progress().map_err(Error::failed);
        let would_go_unfilled = |how: &Filled| match change.kind {
            ChangeKind::Delete { .. } => false,
            ChangeKind::Update { .. } => *how != Filled::Default,
            ChangeKind::Insert { .. } | ChangeKind::Merge { .. } => true,
        };
        let owner = table.manifest().map_err(Error::failed)?.map_or("", |manifest| &manifest.owner);
        let fault = if root == layout.event_log(owner) {
            "an event log is written only by its pipeline"
        } else if progress()?.kind == Some(Kind::MaterializedView) {
            "a materialized view always equals its query; change the tables that it reads"
        } else if progress()?.filled.values().any(would_go_unfilled) {
            "only its flows fill this table's default, generated and identity columns; add the rows with a flow"
        } else if matches!(change.kind, ChangeKind::Insert { overwrite: true, .. })
            && self.scope.overwrites_by_partition()
            && !table.snapshot.partition_columns().is_empty()
        {
            "a dynamic partitionOverwriteMode is not supported; delete the rows of those partitions, and then insert"
        } else {
            return Ok(());
        };
        Err(self.refusal(Diagnostic::new("UNSUPPORTED_FEATURE.TABLE_OPERATION", fault, at)))
    }

    /// A damaged table can be dropped too.
    pub(super) fn drop_table(&self, name: &Name, if_exists: bool) -> Result<(), Error> {
        if name.parts.len() == 2 && name.parts[0].is("delta") && name.last().text.contains('/') {
            let error = Diagnostic::unsupported("DROP TABLE of a path", name.span);
            return Err(self.refusal(error.with_help("only tables in the storage are dropped")));
        }
        let full_name = self.scope.namespace.complete(&name.texts(), name.span).map_err(|error| self.refusal(error))?;
        let root = self.project.layout.table(&full_name);
        let table = match Tables::new(self.project).get(&root) {
            Err(error @ deltaic_storage::Error::Io { .. }) => return Err(Error::failed(error)),
            table => table.ok().flatten(),
        };
        if let Some(table) = table {
            check_writable(self.project, &full_name.to_string(), &table, name.span).map_err(|it| self.refusal(it))?;
        } else if self.project.layout.is_read_only(&root) {
            return Err(Error::refused(Problem::new(format!("`{full_name}` is attached, and so read-only"))));
        }
        match self.has_table(&root)? {
            true => self.project.environment.store.delete_folder(&root).map_err(Error::failed),
            false if if_exists => Ok(()),
            false => {
                let message = format!("there is no table `{full_name}`");
                Err(self.refusal(Diagnostic::new("TABLE_OR_VIEW_NOT_FOUND", message, name.span)))
            }
        }
    }
}

/// Marks what the table's stateful flows hold of the rows that `delete` means, for a purge to erase. Gives the new runs.
fn mark_state(
    world: World,
    table: &StoredTable,
    (delete, inputs): (&plan::Change, &Inputs),
    manifest: &mut Manifest,
    observer: &dyn Observer,
) -> Result<Vec<String>, Error> {
    let (stored, progress) = (table.snapshot.table(), table.progress().map_err(Error::failed)?);
    let (folder, known) =
        (StateFolder::new(world.project.environment.clone(), stored.root()), manifest.run_paths(stored));
    for (flow, holdings) in progress.holdings() {
        let is_judged = with_execution(world, inputs, &(), |execution| {
            holdings.iter().try_fold(true, |all, holding| {
                Ok(holding.mark_deleted(&execution, (delete, &table.columns), &folder, &mut manifest.state)? && all)
            })
        })?;
        if !is_judged {
            let held = table.columns.iter().filter(|column| holdings.iter().all(|it| it.has(&column.name)));
            let help = match Vec::from_iter(held.map(|column| format!("`{}`", column.name))).join(", ") {
                none if none.is_empty() => "to erase it, refresh fully once the sources are rid of the rows".to_owned(),
                columns => format!("to erase it, also delete by a condition that reads only {columns}"),
            };
            let message = format!(
                "the flow `{flow}` has state that lacks a column of this condition, so a purge leaves that as it is"
            );
            observer.warning(&Problem::new(message).with_help(help));
        }
    }
    Ok(manifest.run_paths(stored).into_iter().filter(|path| !known.contains(path)).collect())
}

/// Some rows, under their names in a statement's result and in the table's history.
struct Count {
    shown: &'static str,
    logged: Option<&'static str>,
    rows: u64,
}

fn counts(kind: &ChangeKind, ChangedRows { inserted, updated, deleted }: ChangedRows) -> impl Iterator<Item = Count> {
    let affected = |logged| ("num_affected_rows", logged, inserted + updated + deleted);
    let counts = match kind {
        ChangeKind::Insert { .. } => vec![affected(None), ("num_inserted_rows", Some("numOutputRows"), inserted)],
        ChangeKind::Update { .. } => vec![affected(Some("numUpdatedRows"))],
        ChangeKind::Delete { .. } => vec![affected(Some("numDeletedRows"))],
        ChangeKind::Merge { .. } => vec![
            affected(None),
            ("num_updated_rows", Some("numTargetRowsUpdated"), updated),
            ("num_deleted_rows", Some("numTargetRowsDeleted"), deleted),
            ("num_inserted_rows", Some("numTargetRowsInserted"), inserted),
        ],
    };
    counts.into_iter().map(|(shown, logged, rows)| Count { shown, logged, rows })
}
