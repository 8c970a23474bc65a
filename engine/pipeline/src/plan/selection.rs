//! Which tables an update takes, and how.

mod origins;

use std::collections::{BTreeMap, BTreeSet};

use deltaic_sql::{Span, nearest};

pub(crate) use origins::Origins;

use super::{EvolvedSchemas, Planner, World};
use crate::definition::{DatasetId, Definitions, Kind};
use crate::names::name_parts;
use crate::{Error, Problem, Refresh};

#[derive(Clone, PartialEq)]
pub(crate) struct Selection {
    modes: Vec<Mode>,
    /// The tables that were named with a `+`, and how.
    spreading: Vec<(DatasetId, Mode)>,
    /// The flows that start over, by their full names.
    resets: BTreeSet<String>,
    pub is_rehearsal: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mode {
    Excluded,
    Ordinary,
    /// Forgets the table's rows and positions.
    Full,
}

/// The tables that names with a `+` lead to: by root and mode, a named table that each is reached from.
pub(crate) type Reached = BTreeMap<(String, Mode), String>;

impl Selection {
    pub fn all(definitions: &Definitions) -> Self {
        Self::uniform(definitions, Mode::Ordinary)
    }

    pub fn uniform(definitions: &Definitions, mode: Mode) -> Self {
        let modes = vec![mode; definitions.datasets.len()];
        Self { modes, spreading: Vec::new(), resets: BTreeSet::new(), is_rehearsal: false }
    }

    /// The tables that `refresh` names. What a `+` adds is [`Self::with_downstream`]'s part.
    pub fn of(refresh: &Refresh, definitions: &Definitions) -> Result<Self, Error> {
        let names_tables = refresh.names_tables();
        if refresh.full_all && names_tables {
            return Err(Error::refused(Problem::new(
                "--full-refresh-all cannot be combined with --refresh or --full-refresh",
            )));
        }
        let mode = |id: DatasetId| match (names_tables, refresh.full_all && definitions[id].clauses.reset_allowed) {
            (true, _) => Mode::Excluded,
            (_, true) => Mode::Full,
            (_, false) => Mode::Ordinary,
        };
        let mut selection = Self { modes: definitions.ids().map(mode).collect(), ..Self::all(definitions) };
        selection.is_rehearsal = refresh.is_rehearsal;
        let mut problems = Vec::new();
        for (names, mode) in [(&refresh.tables, Mode::Ordinary), (&refresh.full_tables, Mode::Full)] {
            problems.extend(names.iter().filter_map(|name| selection.name(name.trim(), mode, definitions).err()));
        }
        problems.extend(refresh.reset_flows.iter().filter_map(|name| selection.reset(name, definitions).err()));
        // A name may be unknown only because its statement is broken, which planning then reports.
        if problems.is_empty() || !definitions.errors.is_empty() {
            Ok(selection)
        } else {
            Err(Error::Refused(problems))
        }
    }

    /// The same tables, each going on from where it stands. So do `flows`, while others may have yet to start over.
    pub fn going_on(&self, flows: &BTreeSet<&str>) -> Self {
        let modes = self.modes.iter().map(|&mode| mode.min(Mode::Ordinary)).collect();
        let resets = self.resets.iter().filter(|flow| !flows.contains(flow.as_str())).cloned().collect();
        Self { modes, spreading: Vec::new(), resets, is_rehearsal: false }
    }

    /// `world`'s selection, and all that lies downstream of a name with a `+`, here or in a pipeline planned before.
    ///
    /// Who reads whom is known only from binding, and whether a table binds may depend on how it is selected. So the
    /// two take turns.
    pub fn with_downstream(world: World) -> Result<Self, Error> {
        let World { project, definitions, .. } = world;
        let (mut selection, mut protected) = (world.selection.clone(), BTreeMap::new());
        let mut reached = project.neighbours.as_ref().map(|neighbours| neighbours.reached()).unwrap_or_default();
        let start = |&(id, mode): &(DatasetId, Mode)| ((project.root(&definitions[id]), mode), definitions[id].label());
        reached.extend(selection.spreading.iter().map(start));
        while !reached.is_empty() {
            let readers = Planner::new(World { selection: &selection, ..world }, &EvolvedSchemas::new()).readers()?;
            let (before, mut next) = (selection.modes.clone(), Vec::from_iter(reached.clone()));
            while let Some(((root, mode), named)) = next.pop() {
                for &reader in readers.get(&root).into_iter().flatten() {
                    if mode == Mode::Full && !definitions[reader].clauses.reset_allowed {
                        protected.insert(reader, named.clone());
                    }
                    selection.modes[reader.0] = mode.max(selection.modes[reader.0]);
                    let step = (project.root(&definitions[reader]), mode);
                    if reached.insert(step.clone(), named.clone()).is_none() {
                        next.push((step, named.clone()));
                    }
                }
            }
            if selection.modes == before {
                break;
            }
        }
        if let Some(neighbours) = &project.neighbours {
            neighbours.reach(reached);
        }
        let refusal = |(reader, named): (DatasetId, String)| {
            let help = format!("`{named}+` reaches it; name the other tables one by one");
            is_protected(&definitions[reader].label()).with_help(help)
        };
        selection.spare_sinks(world.definitions);
        if protected.is_empty() {
            Ok(selection)
        } else {
            Err(Error::Refused(protected.into_iter().map(refusal).collect()))
        }
    }

    /// `refresh`, which gave `named`, with the names of what has been added since.
    pub fn spelled_out(&self, named: &Self, refresh: &Refresh, definitions: &Definitions) -> Refresh {
        let mut refresh = refresh.clone();
        for id in definitions.ids().filter(|&id| self.mode(id) > named.mode(id)) {
            let names = if self.mode(id) == Mode::Full { &mut refresh.full_tables } else { &mut refresh.tables };
            names.push(definitions[id].label());
        }
        refresh.reset_flows.extend(self.resets.difference(&named.resets).cloned());
        refresh
    }

    /// A full refresh leaves a sink its rows, and only starts its flows over.
    fn spare_sinks(&mut self, definitions: &Definitions) {
        for (mode, dataset) in self.modes.iter_mut().zip(&definitions.datasets) {
            if *mode == Mode::Full && dataset.sink.is_some() {
                *mode = Mode::Ordinary;
                self.resets.extend(dataset.flows.iter().map(|flow| flow.name.clone()));
            }
        }
    }

    pub fn mode(&self, dataset: DatasetId) -> Mode {
        self.modes[dataset.0]
    }

    /// Whether no table is updated, so that each stays as it is stored.
    pub fn is_empty(&self) -> bool {
        self.modes.iter().all(|&mode| mode == Mode::Excluded)
    }

    pub fn resets(&self, flow: &str) -> bool {
        self.resets.contains(flow)
    }

    fn name(&mut self, name: &str, mode: Mode, definitions: &Definitions) -> Result<(), Problem> {
        let table = name.strip_suffix('+').unwrap_or(name);
        let id = find_table(table, definitions)?;
        if mode == Mode::Full && !definitions[id].clauses.reset_allowed {
            return Err(is_protected(table));
        }
        self.modes[id.0] = mode;
        self.spreading.extend((table != name).then_some((id, mode)));
        Ok(())
    }

    /// Its table is updated, whichever others are named.
    fn reset(&mut self, name: &str, definitions: &Definitions) -> Result<(), Problem> {
        let flows = || definitions.ids().flat_map(|id| definitions[id].flows.iter().map(move |flow| (id, &flow.name)));
        let tail = format!(".{}", name_parts(name).join(".").to_lowercase());
        let mut matches = flows().filter(|(_, flow)| format!(".{flow}").ends_with(&tail));
        let (id, flow) = match (matches.next(), matches.next()) {
            (Some(only), None) => only,
            (Some((_, first)), Some((_, second))) => {
                return Err(Problem::new(format!("`{name}` may be `{first}` or `{second}`; give its full name")));
            }
            (None, _) => {
                let near = nearest(name, flows().filter_map(|(_, flow)| flow.rsplit('.').next()));
                let help = near.map(|near| format!("did you mean `{near}`?"));
                return Err(Problem { help, ..Problem::new(format!("the pipeline has no flow `{name}`")) });
            }
        };
        if definitions[id].kind != Kind::StreamingTable {
            return Err(Problem::new(format!("`{name}` is a view, which has no position to start over from")));
        }
        self.modes[id.0] = self.modes[id.0].max(Mode::Ordinary);
        self.resets.insert(flow.clone());
        Ok(())
    }
}

fn is_protected(table: &str) -> Problem {
    Problem::new(format!("`{table}` cannot be fully refreshed: its property pipelines.reset.allowed is false"))
        .with_help("if its sources still hold all its rows, take that property out for one run")
}

fn find_table(name: &str, definitions: &Definitions) -> Result<DatasetId, Problem> {
    let parts = name_parts(name);
    let mut namesakes = definitions.ids().filter(|&id| definitions[id].name.table == parts[0].to_lowercase());
    let only_namesake = namesakes.next().filter(|_| parts.len() == 1 && namesakes.next().is_none());
    match definitions.find(&parts, &definitions.namespace, Span::default()).ok().flatten().or(only_namesake) {
        Some(id) if definitions[id].kind.is_table() => Ok(id),
        Some(_) => Err(Problem::new(format!("`{name}` is a view, which is not stored and so not refreshed"))),
        None => {
            let help = nearest(&parts[parts.len() - 1], definitions.short_names())
                .map(|near| format!("did you mean `{near}`?"));
            let problem =
                Problem::new(format!("the pipeline has no table `{name}`")).with_class("TABLE_OR_VIEW_NOT_FOUND");
            Err(Problem { help, ..problem })
        }
    }
}
