//! `deltaic validate`: whether the definitions are sound, and what they will do to each stored table.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use deltaic_ingest::FileSchema;

use crate::alerts::Alerts;
use crate::definition::{Dataset, Kind};
use crate::pipelines::{self, Member};
use crate::plan::{Graph, InputKind, Mode, OnChange, TablePlan, World, needs_full_refresh, same_name};
use crate::progress::{Position, TableProgress};
use crate::python::Purpose;
use crate::tables::{StoredTable, Tables};
use crate::testing::StandIns;
use crate::update::{Retries, TableStream};
use crate::upkeep::stored;
use crate::views::Cause;
use crate::{Error, Observer, Problem, Project, Refresh};

/// What the next update will do to one table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outlook {
    pub table: String,
    pub pipeline: String,
    pub effect: Effect,
    /// Why, or what changes all the same.
    pub remarks: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    Created,
    CarriesOn,
    /// A materialized view is computed anew, which needs no option.
    Recomputes,
    /// As the call asks.
    FullRefresh,
    /// An update without one is refused, or fails.
    NeedsFullRefresh(Problem),
}

/// A table's outlook as far as its own definition tells, and how it depends on others'.
struct Draft {
    outlook: Outlook,
    root: String,
    is_view: bool,
    reads: Vec<Reliance>,
}

/// A table that has been read before, with what is to be said if that does not go on as it was.
struct Reliance {
    root: String,
    name: Arc<str>,
    /// Only a stream has these: for a source that is refreshed fully, and for one that is recomputed.
    broken_by: [Option<Problem>; 2],
}

pub(crate) fn run(project: &Project, refresh: &Refresh, observer: &dyn Observer) -> Result<Vec<Outlook>, Error> {
    let refresh = &Refresh { is_rehearsal: true, all: true, ..refresh.clone() };
    let (members, planned) = plan(project, refresh, observer).or_else(|error| {
        let Ok(members) = pipelines::declare(project, &Refresh::default(), Purpose::Nothing, &()) else {
            return Err(error);
        };
        let stand_ins = Arc::new(StandIns::for_validation(&members, stored_schemas(project, &members), observer)?);
        let planned = plan(&project.with_stand_ins(&stand_ins), refresh, &());
        stand_ins.take_mistake().map_or(planned, |mistake| Err(Error::refused(mistake)))
    })?;
    members.iter().try_for_each(|member| Retries::of(&member.project).map(drop))?;
    Alerts::unheard(project).check(&members, observer)?;
    let (mut outlooks, mut effects) = (Vec::new(), HashMap::new());
    for (notices, drafts) in planned {
        notices.iter().for_each(|notice| observer.warning(notice));
        for mut draft in drafts {
            draft.follow(&effects);
            effects.insert(draft.root, draft.outlook.effect.clone());
            outlooks.push(draft.outlook);
        }
    }
    Ok(outlooks)
}

/// A pipeline's notices, and its tables.
type Drafts = (Vec<Problem>, Vec<Draft>);

fn plan(project: &Project, refresh: &Refresh, observer: &dyn Observer) -> Result<(Vec<Member>, Vec<Drafts>), Error> {
    let members = pipelines::declare(project, refresh, Purpose::Planning, observer)?;
    let planned = pipelines::plan_in_order(&members, &|world, graph| {
        let drafts = graph.tables.iter().map(|table| Draft::new(world, graph, table));
        Ok((graph.notices.clone(), drafts.collect::<Result<Vec<_>, _>>().map_err(Error::failed)?))
    });
    let outcomes = planned?.into_iter().filter_map(|planned| planned.outcome);
    Ok((members, outcomes.collect::<Result<_, _>>().map_err(Error::failed)?))
}

/// Of all that the pipelines own, since Python may not get as far as declaring them. The table that was written last
/// has the last word, and one that cannot be read fails planning.
fn stored_schemas(project: &Project, members: &[Member]) -> BTreeMap<String, FileSchema> {
    let (tables, mut schemas) = (Tables::new(project), BTreeMap::new());
    let stored = stored::all(project).unwrap_or_default().into_iter().filter_map(|it| tables.get(&it.root).ok()?);
    let mut own = Vec::from_iter(stored.filter(|table| members.iter().any(|member| member.project.owns(table))));
    own.sort_by_cached_key(|table| table.snapshot.time().ok());
    for progress in own.iter().filter_map(|table| table.progress().ok()) {
        for (key, position) in progress.flows.into_values().flat_map(|flow| flow.positions) {
            if let Position::FileStream { schema, .. } | Position::FileSet { schema, .. } = position {
                schemas.insert(key, schema);
            }
        }
    }
    schemas
}

impl Draft {
    fn new(world: World, graph: &Graph, plan: &TablePlan) -> Result<Self, Problem> {
        let dataset = &world.definitions[plan.dataset];
        let mut draft = Self {
            outlook: Outlook {
                table: dataset.label(),
                pipeline: world.project.name.clone(),
                effect: Effect::CarriesOn,
                remarks: Vec::new(),
            },
            root: plan.root.clone(),
            is_view: dataset.kind == Kind::MaterializedView,
            reads: Vec::new(),
        };
        match (world.tables.get(&plan.root)?, graph.incompatible.get(&plan.dataset)) {
            (None, _) => draft.outlook.effect = Effect::Created,
            (_, Some(refusal)) => draft.need_full_refresh(refusal.clone()),
            _ if world.selection.mode(plan.dataset) == Mode::Full => draft.outlook.effect = Effect::FullRefresh,
            (Some(table), None) => {
                let progress = &table.progress()?;
                draft.compare(world, plan, &table, progress);
                draft.note_reads(world, plan, progress)?;
            }
        }
        Ok(draft)
    }

    fn compare(&mut self, world: World, plan: &TablePlan, table: &StoredTable, progress: &TableProgress) {
        let (dataset, Outlook { effect, remarks, .. }) = (&world.definitions[plan.dataset], &mut self.outlook);
        if let Some(view) = &plan.flows[0].view {
            let stored = progress.view.as_ref();
            if let Some(cause) =
                stored.map_or(Some(Cause::First), |it| Cause::of_edit(&it.definition, &view.definition))
            {
                (*effect, *remarks) = (Effect::Recomputes, vec![cause.to_string()]);
            }
            return;
        }
        let stored: BTreeSet<_> = table.columns.iter().map(|column| &column.name).collect();
        let gained = plan.columns.iter().filter(|column| !stored.contains(&column.name));
        remarks.extend(gained.map(|column| format!("it gains `{}`, which is NULL in its stored rows", column.name)));
        let is_filled =
            |name: &str| plan.flows.iter().any(|flow| flow.given.iter().any(|given| same_name(given, name)));
        // Listed columns may fill themselves, and a CDC target has some of its own.
        if dataset.columns.is_empty() && plan.cdc.is_none() {
            let unfilled = table.columns.iter().filter(|column| !is_filled(&column.name));
            remarks
                .extend(unfilled.map(|column| format!("no flow fills `{}`, so it is NULL in new rows", column.name)));
        }
        let starting = dataset
            .flows
            .iter()
            .filter(|it| !progress.flows.contains_key(&it.name) || world.selection.resets(&it.name));
        remarks.extend(starting.map(|flow| format!("the flow `{}` reads its sources from their start", flow.name)));
    }

    fn note_reads(&mut self, world: World, plan: &TablePlan, progress: &TableProgress) -> Result<(), Problem> {
        let dataset: &Dataset = &world.definitions[plan.dataset];
        let flows =
            dataset.flows.iter().zip(&plan.flows).filter(|(it, _)| !it.once && !world.selection.resets(&it.name));
        for (flow, input) in flows.flat_map(|(flow, plan)| plan.inputs.values().map(move |input| (flow, input))) {
            let InputKind::Table { root, reading, .. } = &input.kind else { continue };
            let position = progress.flows.get(&flow.name).and_then(|stored| stored.positions.get(&input.key));
            let Some(Position::Table(position)) = position else { continue };
            let refusal = |applies: bool, what: &str| {
                let fault = format!("its source `{}` {what}", input.name);
                let applies = applies && input.streaming && !reading.feed;
                applies.then(|| world.sources.problem(needs_full_refresh(dataset, &fault, flow.at)))
            };
            // A test's table that stands in for a missing one tells nothing of that.
            let is_real =
                |table: &Arc<StoredTable>| world.project.stand_ins.is_none() || table.snapshot.id() == position.id;
            let stored = world.tables.get(root)?;
            if stored.is_none() && input.streaming {
                let fault = format!("its source `{}` has been dropped", input.name);
                self.need_full_refresh(world.sources.problem(needs_full_refresh(dataset, &fault, flow.at)));
            }
            if let Some(table) = stored.filter(|table| input.streaming && is_real(table)) {
                let stream = TableStream { table: &table, reading, source: &input.name, target: &dataset.label() };
                match stream.since(Some(position)) {
                    Ok(_) => {}
                    Err(problem) if problem.may_pass => return Err(problem),
                    Err(Problem { message, help, .. }) => {
                        let refusal = world.sources.problem(needs_full_refresh(dataset, &message, flow.at));
                        self.need_full_refresh(Problem { help, ..refusal });
                    }
                }
            }
            let minds_changes = reading.on_change < OnChange::TakeFiles;
            let broken_by = [refusal(true, "is built anew"), refusal(minds_changes, "is recomputed")];
            self.reads.push(Reliance { root: root.clone(), name: input.name.clone(), broken_by });
        }
        Ok(())
    }

    /// `effects` has those of the tables upstream, by their roots.
    fn follow(&mut self, effects: &HashMap<String, Effect>) {
        for Reliance { root, name, broken_by: [by_refresh, by_recompute] } in std::mem::take(&mut self.reads) {
            let refusal = match effects.get(&root) {
                _ if self.outlook.effect != Effect::CarriesOn => return,
                Some(Effect::FullRefresh | Effect::NeedsFullRefresh(_)) if self.is_view => {
                    self.outlook.remarks = vec![format!("its source `{name}` is built anew")];
                    self.outlook.effect = Effect::Recomputes;
                    None
                }
                Some(Effect::FullRefresh | Effect::NeedsFullRefresh(_)) => by_refresh,
                Some(Effect::Recomputes) => by_recompute,
                _ => None,
            };
            refusal.into_iter().for_each(|refusal| self.need_full_refresh(refusal));
        }
    }

    fn need_full_refresh(&mut self, refusal: Problem) {
        let fault = refusal.message.split_once(": ").map_or(&*refusal.message, |(_, fault)| fault);
        self.outlook.remarks = vec![fault.to_owned()];
        self.outlook.effect = Effect::NeedsFullRefresh(refusal);
    }
}
