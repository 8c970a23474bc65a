//! How a view's next refresh is to run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use deltaic_exec::{ChangeSide, CopiedRows, change_statistics};
use deltaic_sql::incremental::{Leaf, Moved, Program, Since, Technique, View};
use deltaic_sql::plan::SourceId;
use deltaic_sql::syntax::RefreshPolicy;
use deltaic_storage::delta::{AddFile, FileRows};
use serde_json::{Value, json};

use super::Cause;
use super::movement::{Movement, position};
use crate::definition::Dataset;
use crate::plan::{FlowPlan, ViewPlan, World};
use crate::progress::{Position, TableProgress, files_digest};
use crate::tables::StoredTable;
use crate::update::{Read, stored_input};
use crate::{Problem, spark};

/// An incremental refresh must promise to cost less than this share of a recompute, as its estimate is the less sure.
const MOST_COST: f64 = 0.7;

pub(crate) struct Choice<'a> {
    world: World<'a>,
    dataset: &'a Dataset,
    flow: &'a FlowPlan,
    plan: &'a ViewPlan,
    /// With its inputs' statistics as they are now.
    view: View,
    movements: BTreeMap<SourceId, Movement>,
    /// The incremental technique that was weighed.
    candidate: Option<Technique>,
    /// `None` if there is nothing to do.
    pub program: Option<Program>,
    pub causes: Vec<Cause>,
    /// The clock is read once.
    pub time: i64,
}

impl<'a> Choice<'a> {
    /// `progress` and `files` are the view's own. The tables of `world` must not move while it is in use.
    pub fn new(
        world: World<'a>,
        dataset: &'a Dataset,
        (flow, plan): (&'a FlowPlan, &'a ViewPlan),
        progress: &TableProgress,
        files: &[AddFile],
    ) -> Result<Self, Problem> {
        let mut choice = Self {
            world,
            dataset,
            flow,
            plan,
            view: plan.view.with_statistics(&|source| input_table(world, flow, source)?.statistics()),
            movements: BTreeMap::new(),
            candidate: None,
            program: None,
            causes: plan.obstacle.clone().map(|(obstacle, at)| Cause::Obstacle(obstacle, at)).into_iter().collect(),
            time: world.project.environment.clock.now(),
        };
        choice.causes.extend((plan.policy == RefreshPolicy::Full).then_some(Cause::Policy));
        let Some((last, stored)) = progress.flows.get(&dataset.flows[0].name).zip(progress.view.as_ref()) else {
            return Ok(choice.recompute(Some(Cause::First)));
        };
        if let Some(edit) = Cause::of_edit(&stored.definition, &plan.definition) {
            return Ok(choice.recompute(Some(edit)));
        }
        for (&source, input) in &flow.inputs {
            let movement = Movement::of(world, flow, source, last.positions.get(&input.key))?;
            choice.movements.insert(source, movement);
        }
        let clock = [stored.time, choice.time];
        let varies =
            plan.obstacle.as_ref().is_some_and(|(obstacle, _)| obstacle.varies()) || plan.view.minds_clock(clock);
        if !varies && choice.movements.values().all(|movement| matches!(movement, Movement::None)) {
            return Ok(choice);
        }
        if !plan.keeps_up() {
            return Ok(choice.recompute(None));
        }
        if stored.files != Some(files_digest(files)) {
            return Ok(choice.recompute(Some(Cause::NoState)));
        }
        if let Some((source, _)) = choice.movements.iter().find(|(_, movement)| matches!(movement, Movement::Unknown)) {
            let gone = Cause::HistoryGone(flow.inputs[source].name.clone());
            return Ok(choice.recompute(Some(gone)));
        }
        let may_recompute = plan.policy == RefreshPolicy::Auto && !dataset.scope.prefers_incremental;
        if may_recompute && spark::takes(world.project, dataset, flow) {
            return Ok(choice.recompute(Some(Cause::Spark)));
        }

        let since = Since { moved: choice.moved(), clock, groups: stored.state.groups().clone() };
        let program = choice.view.refresh(&since);
        choice.candidate = Some(program.technique);
        if may_recompute {
            let stock = stored.state.stock(files);
            if program.cost(&stock) > MOST_COST * choice.view.build().cost(&stock) {
                return Ok(choice.recompute(Some(Cause::Costlier)));
            }
        }
        Ok(Self { program: Some(program), ..choice })
    }

    pub fn recompute(mut self, cause: Option<Cause>) -> Self {
        self.causes.extend(cause);
        Self { program: Some(if self.plan.keeps_up() { self.view.build() } else { self.view.recompute() }), ..self }
    }

    pub fn technique(&self) -> &'static str {
        self.program.as_ref().map_or("NO_OP", |program| program.technique.name())
    }

    pub fn is_incremental(&self) -> bool {
        self.program.as_ref().is_some_and(|program| program.technique != Technique::CompleteRecompute)
    }

    /// How it would be refreshed if each input gained rows. `None` if it is recomputed in any case.
    pub fn technique_for_new_rows(&self) -> Option<Technique> {
        self.plan.keeps_up().then(|| {
            let gained = Moved { gained: Some(Arc::default()), lost: None };
            let moved = self.flow.inputs.keys().map(|&source| (source, gained.clone())).collect();
            let groups = self.view.build().aggregates.into_keys().map(|number| (number, 1)).collect();
            self.view.refresh(&Since { moved, clock: [self.time; 2], groups }).technique
        })
    }

    pub fn check_policy(&self) -> Result<(), Problem> {
        let is_strict = self.plan.policy == RefreshPolicy::IncrementalStrict;
        match self.causes.iter().find(|cause| is_strict && matches!(cause, Cause::HistoryGone(_))) {
            Some(cause) => Err(Problem::new(format!("its REFRESH POLICY is INCREMENTAL STRICT, and {cause}"))
                .with_class("MATERIALIZED_VIEW_NOT_INCREMENTALIZABLE.DATA_FILE_MISSING")
                .with_help(format!("recompute it once, with `--full-refresh {}`", self.dataset.label()))),
            None => Ok(()),
        }
    }

    /// What a file that is missing in an incremental refresh comes to.
    pub fn missing_history(&self, path: &str) -> Option<Cause> {
        let (source, _) = self.movements.iter().find(|(_, movement)| {
            matches!(movement, Movement::Known(table, _) if path.starts_with(&format!("{}/", table.snapshot.table().root())))
        })?;
        Some(Cause::HistoryGone(self.flow.inputs[source].name.clone()))
    }

    /// What each scan of the program reads.
    pub fn reads(&self) -> Result<BTreeMap<SourceId, Read>, Problem> {
        let wholes = self.flow.inputs.iter().map(|(&source, input)| Ok((source, Read::whole(self.world, input)?)));
        let parts = self.program.iter().flat_map(|program| &program.leaves).filter_map(|(&source, leaf)| {
            let (Leaf::Gained(of) | Leaf::Lost(of)) = leaf else { return None };
            let Movement::Known(table, changes) = &self.movements[of] else { return None };
            let rows = if *leaf == Leaf::Gained(*of) { &changes.added } else { &changes.removed };
            Some(Ok((source, Read::Table { snapshot: table.snapshot.clone(), rows: rows.clone() })))
        });
        wholes.chain(parts).collect()
    }

    /// For the scans of changes, the rows that stand on both sides as far as the view can tell.
    pub fn copies(&self) -> BTreeMap<SourceId, (Arc<CopiedRows>, ChangeSide)> {
        let source_of = |leaf| Some(*self.program.as_ref()?.leaves.iter().find(|(_, own)| **own == leaf)?.0);
        let of_input = |(&of, movement): (&SourceId, &Movement)| {
            let Movement::Known(table, changes) = movement else { return None };
            let (gained, lost) = (source_of(Leaf::Gained(of))?, source_of(Leaf::Lost(of))?);
            let scans = self.view.query().plan.scans().into_iter().filter(|scan| scan.source == of);
            let columns = BTreeSet::from_iter(scans.flat_map(|scan| &scan.columns).map(|(_, position)| *position));
            let memory = &self.world.project.memory;
            let copies = Arc::new(CopiedRows::find(&table.snapshot, changes, Vec::from_iter(columns), memory)?);
            Some([(gained, (copies.clone(), ChangeSide::Gained)), (lost, (copies, ChangeSide::Lost))])
        };
        self.movements.iter().filter_map(of_input).flatten().collect()
    }

    /// Where the view stands after the refresh, by the keys of its inputs.
    pub fn positions(&self) -> Result<BTreeMap<String, Position>, Problem> {
        self.flow.inputs.values().map(|input| Ok((input.key.clone(), position(self.world, input)?))).collect()
    }

    /// The details of the `planning_information` event. `target` is the view as it was.
    pub fn information(&self, target: Option<&StoredTable>) -> Value {
        let issues: Value = self.causes.iter().map(Cause::to_issue).collect();
        let entry = |technique: &str, is_applicable: bool, issues: &Value| {
            json!({
                "maintenance_type": format!("MAINTENANCE_TYPE_{technique}"),
                "is_chosen": technique == self.technique(),
                "is_applicable": is_applicable,
                "incrementalization_issues": issues,
            })
        };
        let mut techniques = vec![entry(Technique::CompleteRecompute.name(), true, &issues)];
        techniques.extend(self.program.is_none().then(|| entry(self.technique(), true, &json!([]))));
        let is_applicable = self.causes.iter().all(|cause| *cause == Cause::Costlier);
        techniques.extend(self.candidate.map(|candidate| entry(candidate.name(), is_applicable, &issues)));

        let sources = self.flow.inputs.iter().map(|(source, input)| {
            table_information(
                &input.name,
                input_table(self.world, self.flow, *source).as_deref(),
                self.movements.get(source),
            )
        });
        json!({
            "technique_information": techniques,
            "source_table_information": sources.collect::<Value>(),
            "target_table_information": table_information(&self.dataset.label(), target, None),
        })
    }

    fn moved(&self) -> BTreeMap<SourceId, Moved> {
        let known = self.movements.iter().filter_map(|(&source, movement)| {
            let Movement::Known(table, changes) = movement else { return None };
            let part = |rows: &[FileRows]| {
                (!rows.is_empty())
                    .then(|| change_statistics(&table.snapshot, table.statistics().as_deref(), rows).into())
            };
            Some((source, Moved { gained: part(&changes.added), lost: part(&changes.removed) }))
        });
        known.collect()
    }
}

fn input_table(world: World, flow: &FlowPlan, source: SourceId) -> Option<Arc<StoredTable>> {
    let input = &flow.inputs[&source];
    stored_input(world, input, input.table_root()?).ok()
}

fn table_information(name: &str, table: Option<&StoredTable>, movement: Option<&Movement>) -> Value {
    let (change_type, change_size) = match movement {
        None | Some(Movement::Unknown) => ("UNKNOWN", None),
        Some(Movement::None) => ("APPEND_ONLY", Some(0)),
        Some(Movement::Known(_, changes)) => (
            if changes.removed.is_empty() { "APPEND_ONLY" } else { "GENERAL_CHANGE" },
            Some(changes.added.iter().chain(&changes.removed).map(FileRows::bytes).sum::<u64>()),
        ),
    };
    json!({
        "table_name": name,
        "table_id": table.map(|table| table.snapshot.id()),
        "full_size": table.map(|table| table.snapshot.size()),
        "change_size": change_size,
        "table_change_type": format!("TABLE_CHANGE_TYPE_{change_type}"),
    })
}
