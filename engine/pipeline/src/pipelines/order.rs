//! Plans each pipeline after those that it reads from.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use deltaic_sql::Span;
use deltaic_vector::Field;
use parking_lot::Mutex;

use super::Member;
use crate::definition::Kind;
use crate::listings::Listings;
use crate::names::FullName;
use crate::plan::{Graph, Reached, Selection, World};
use crate::stored_views::StoredView;
use crate::tables::Tables;
use crate::{Error, Problem, Refresh};

/// Pipelines that wait for one another, each a few frames of the stack.
const MAX_WAITING: usize = 500;

/// What the pipelines that are being planned publish.
pub(crate) struct Neighbours {
    owners: HashMap<FullName, usize>,
    pipelines: Vec<String>,
    /// The last parts of the names whose statements have mistakes.
    broken: HashSet<String>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    offers: HashMap<FullName, Offer>,
    /// The columns of private tables, which a stored view may read, by their roots.
    private: HashMap<String, Vec<Field>>,
    reached: Reached,
    /// By the pipeline that is being planned: its first read of each other one, and whether any found no offer.
    reads: BTreeMap<usize, (String, Span)>,
    lacks_offer: bool,
}

#[derive(Clone)]
pub(crate) enum Offer {
    Table(Vec<Field>),
    View(StoredView),
}

impl Neighbours {
    /// `None` if no pipeline publishes `name`, and `Some(None)` while its plan is not known.
    pub fn ask(&self, name: &FullName, at: Span) -> Option<Option<Offer>> {
        let (owner, mut state) = (*self.owners.get(name)?, self.state.lock());
        state.reads.entry(owner).or_insert_with(|| (name.to_string(), at));
        let offer = state.offers.get(name).cloned();
        state.lacks_offer |= offer.is_none();
        Some(offer)
    }

    pub fn owner(&self, name: &FullName) -> Option<String> {
        self.owners.get(name).map(|&owner| self.pipelines[owner].clone())
    }

    /// Whether `pipeline` is among them. It then runs first, so its log will be there.
    pub fn ask_for_log(&self, pipeline: &str, at: Span) -> bool {
        let owner = self.pipelines.iter().position(|name| name == pipeline);
        owner
            .map(|owner| _ = self.state.lock().reads.entry(owner).or_insert((format!("event_log('{pipeline}')"), at)))
            .is_some()
    }

    /// Whether a name that nobody has may be that of a statement with a mistake.
    pub fn may_be_broken(&self, name: &FullName) -> bool {
        let is_broken = self.broken.contains(&name.table);
        self.state.lock().lacks_offer |= is_broken;
        is_broken
    }

    pub fn offer(&self, name: &FullName, offer: Offer) {
        self.state.lock().offers.insert(name.clone(), offer);
    }

    pub fn offer_private(&self, root: &str, columns: &[Field]) {
        self.state.lock().private.insert(root.to_owned(), columns.to_vec());
    }

    pub fn private(&self, root: &str) -> Option<Vec<Field>> {
        self.state.lock().private.get(root).cloned()
    }

    pub fn reach(&self, tables: Reached) {
        self.state.lock().reached.extend(tables);
    }

    pub fn reached(&self) -> Reached {
        self.state.lock().reached.clone()
    }
}

pub(crate) struct Planned<T> {
    /// Its place among the members, as are the `producers`.
    pub member: usize,
    pub producers: BTreeSet<usize>,
    /// Its share of what the call names, and what a `+` reaches in it.
    pub refresh: Refresh,
    /// An error is a fault of the data or the machine. `None` if a producer had one.
    pub outcome: Option<Result<T, Problem>>,
}

type Look<'a, T> = &'a (dyn Fn(World, &Graph) -> Result<T, Error> + Sync);

/// Has `look` at each pipeline's graph, producers first. A refusal has the mistakes of all.
pub(crate) fn plan_in_order<T: Send>(members: &[Member], look: Look<T>) -> Result<Vec<Planned<T>>, Error> {
    let mut owners = HashMap::new();
    for (at, member) in members.iter().enumerate().filter(|_| members.len() > 1) {
        let published = member.definitions.datasets.iter().filter(|it| !it.private && it.kind != Kind::TemporaryView);
        owners.extend(published.map(|dataset| (dataset.name.clone(), at)));
    }
    let pipelines = members.iter().map(|member| member.project.name.clone()).collect();
    let broken = members.iter().flat_map(|member| member.definitions.broken.iter().cloned()).collect();
    let mut walk = Walk {
        members,
        look,
        neighbours: Arc::new(Neighbours { owners, pipelines, broken, state: Mutex::default() }),
        is_met: vec![false; members.len()],
        waiting: Vec::new(),
        planned: Vec::new(),
        problems: Vec::new(),
    };
    for (at, member) in members.iter().enumerate() {
        member.project.pool.install(|| walk.visit(at));
    }
    if walk.problems.is_empty() { Ok(walk.planned) } else { Err(Error::Refused(walk.problems)) }
}

struct Walk<'a, T> {
    members: &'a [Member],
    look: Look<'a, T>,
    neighbours: Arc<Neighbours>,
    is_met: Vec<bool>,
    /// Each with the read that it waits for.
    waiting: Vec<(usize, String, Span)>,
    planned: Vec<Planned<T>>,
    problems: Vec<Problem>,
}

impl<T> Walk<'_, T> {
    fn visit(&mut self, member: usize) {
        if std::mem::replace(&mut self.is_met[member], true) {
            return;
        }
        // Binding stops at a name that is not planned yet, so it may take several attempts to meet all.
        let (outcome, reads, refresh) = loop {
            let mut refresh = self.members[member].refresh.clone();
            let outcome = self.plan(member, &mut refresh);
            let mut reads = std::mem::take(&mut self.neighbours.state.lock().reads);
            reads.remove(&member);
            if reads.keys().all(|&producer| self.is_met[producer]) {
                break (outcome, reads, refresh);
            }
            if self.waiting.len() == MAX_WAITING {
                return self.problems.push(Problem::new(format!("over {MAX_WAITING} pipelines form a chain")));
            }
            for (producer, (name, at)) in reads {
                self.waiting.push((member, name, at));
                self.visit(producer);
                self.waiting.pop();
            }
        };
        for (producer, (name, at)) in &reads {
            self.refuse_cycle(*producer, &(member, name.clone(), *at));
        }
        let outcome = match outcome {
            Ok(seen) => seen.map(Ok),
            Err(Error::Failed(problem)) => Some(Err(*problem)),
            Err(Error::Refused(problems)) => return self.problems.extend(problems),
        };
        self.planned.push(Planned { member, producers: reads.into_keys().collect(), refresh, outcome });
    }

    /// `None` if the graph is not whole, for want of another pipeline's table. `refresh` gains what a `+` reaches.
    fn plan(&self, member: usize, refresh: &mut Refresh) -> Result<Option<T>, Error> {
        self.neighbours.state.lock().lacks_offer = false;
        let Member { project, sources, definitions, .. } = &self.members[member];
        let project = &project.beside(self.neighbours.clone());
        let (named, tables, listings) =
            (&Selection::of(refresh, definitions)?, &Tables::new(project), &Listings::new(project));
        let world = World { project, sources, definitions, selection: named, tables, listings };
        let world = World { selection: &Selection::with_downstream(world)?, ..world };
        *refresh = world.selection.spelled_out(named, refresh, definitions);
        let graph = Graph::plan(world)?;
        let is_whole = !self.neighbours.state.lock().lacks_offer;
        is_whole.then(|| (self.look)(world, &graph)).transpose()
    }

    fn refuse_cycle(&mut self, producer: usize, last: &(usize, String, Span)) {
        let Some(first) = self.waiting.iter().position(|(waiting, ..)| *waiting == producer) else { return };
        let links = self.waiting[first..].iter().chain([last]).map(|(reader, name, at)| {
            let Member { project, sources, .. } = &self.members[*reader];
            let place = sources.place(*at).map(|place| format!(" at {place}")).unwrap_or_default();
            format!("`{}` reads `{name}`{place}", project.name)
        });
        let problem = Problem::new(format!("the pipelines form a cycle: {}", Vec::from_iter(links).join(", and ")))
            .with_class("PIPELINE_GRAPH_CYCLE")
            .with_help("move a table, so that data flows one way between them");
        self.problems.push(Problem { place: self.members[last.0].sources.place(last.2), ..problem });
    }
}
