//! Keeps current what a continuous update knows of its inputs: the files of each folder, and each table's version.
//!
//! A folder is listed when the operating system tells of a change in it. Such word gets lost, and network mounts send
//! none, so every folder is also listed now and then, at a pace that leaves an idle pipeline 1% of a core.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, select, unbounded};
use deltaic_storage::store::{FileInfo, is_url};
use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;

use super::writes::Writes;
use crate::Problem;
use crate::listings::FileRead;
use crate::plan::{Graph, InputKind, Mode};
use crate::update::Update;

/// For others' tables, and for folders of which no word may come.
const QUICK_POLL: Duration = Duration::from_millis(100);
const SLOW_POLL: Duration = Duration::from_secs(1);
/// How many times as long as a listing took a folder rests: unless there is word of a change, and even then.
const IDLE_REST: u32 = 100;
const BUSY_REST: u32 = 3;
/// The same in a bucket, where a look costs a wait and a fee rather than a core.
const BUCKET_REST: u32 = 10;

pub(super) struct Watch<'a> {
    update: Update<'a>,
    /// By spelling.
    reads: BTreeMap<&'a str, &'a FileRead>,
    listings: Mutex<HashMap<&'a str, Listing>>,
    foreign_tables: BTreeSet<&'a str>,
    /// `deltaic sql` and other tools may write these too.
    own_tables: BTreeSet<&'a str>,
}

/// The files of one read that are whole.
#[derive(Clone, Default)]
pub(super) struct Listing {
    files: Arc<[FileInfo]>,
    /// Rises whenever the files change.
    pub number: u64,
    /// Whether one of them is being written anew. It stands in `files` as it was.
    pub is_being_rewritten: bool,
    /// Of files that were begun before the watch, only time tells whether they are whole. This is when it will have.
    pub settles_at: Option<Instant>,
    /// The paths of those that are not whole yet. A `ONCE` flow has no later tick in which to take them.
    pub begun_before: Vec<String>,
}

struct Folder<'a> {
    read: &'a FileRead,
    is_watched: bool,
    has_failed: bool,
    due: Instant,
    earliest: Instant,
}

impl<'a> Watch<'a> {
    /// Starts from the files that planning saw.
    pub fn new(update: Update<'a>, graph: &'a Graph) -> Self {
        let (mut reads, mut foreign_tables, mut own_tables) = (BTreeMap::new(), BTreeSet::new(), BTreeSet::new());
        let runs = |dataset| update.world.selection.mode(dataset) != Mode::Excluded;
        for plan in graph.tables.iter().filter(|plan| runs(plan.dataset)) {
            for input in plan.flows.iter().flat_map(|flow| flow.inputs.values()) {
                match &input.kind {
                    InputKind::Files { read, .. } => _ = reads.insert(read.spelling.as_str(), read),
                    InputKind::Table { root, dataset: Some(_), .. } => _ = own_tables.insert(root.as_str()),
                    InputKind::Table { root, .. } => _ = foreign_tables.insert(root.as_str()),
                    InputKind::Kafka(_) => {}
                }
            }
        }
        let clock = &update.world.project.environment.clock;
        // A folder that cannot be listed has no listing here, so its flow tries for itself and says why.
        let listings = reads.iter().filter_map(|(&spelling, read)| {
            Some((spelling, Listing::first(update.world.listings.files(read).ok()?, clock.now())))
        });
        Self { update, listings: Mutex::new(listings.collect()), reads, foreign_tables, own_tables }
    }

    pub fn listing(&self, read: &FileRead) -> Option<Listing> {
        self.listings.lock().get(read.spelling.as_str()).cloned()
    }

    /// Each read's spelling and files.
    pub fn listings(&self) -> Vec<(String, Arc<[FileInfo]>)> {
        self.listings.lock().iter().map(|(spelling, listing)| (spelling.to_string(), listing.files.clone())).collect()
    }

    /// Calls `moved` after each change, until the other end of `is_over` is dropped.
    pub fn run(&self, is_over: &Receiver<()>, moved: impl Fn()) {
        let (tell, word) = unbounded();
        let forward = tell.clone();
        let config = Config::default().with_event_kinds(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE);
        let mut watcher = RecommendedWatcher::new(move |event| _ = forward.send(event), config).ok();
        let (mut writes, now) = (Writes::default(), Instant::now());
        let folder = |&read| Folder { read, is_watched: false, has_failed: false, due: now, earliest: now };
        let mut folders: Vec<_> = self.reads.values().map(folder).collect();
        let mut polls = [(&self.foreign_tables, QUICK_POLL, now), (&self.own_tables, SLOW_POLL, now)];
        let mut last_commits = HashMap::new();
        loop {
            let dues = folders.iter().map(|folder| folder.due).chain(polls.iter().map(|(.., due)| *due));
            let first = select! {
                recv(is_over) -> _ => return,
                recv(word) -> event => event.ok(),
                default(dues.min().unwrap_or(now).saturating_duration_since(Instant::now())) => None,
            };
            for event in first.into_iter().chain(word.try_iter()).flatten().filter(|event| writes.note(event)) {
                let is_inside = |folder: &&mut Folder| event.paths.iter().any(|it| it.starts_with(folder.root()));
                folders.iter_mut().filter(is_inside).for_each(|folder| folder.due = folder.earliest);
            }
            writes.forget_old();
            let mut has_moved = false;
            for folder in folders.iter_mut().filter(|folder| folder.due <= Instant::now()) {
                folder.is_watched = folder.root().exists()
                    && (folder.is_watched
                        || watcher
                            .as_mut()
                            .is_some_and(|it| it.watch(folder.root(), RecursiveMode::Recursive).is_ok()));
                has_moved |= self.list(folder, &writes);
            }
            for (roots, pause, due) in polls.iter_mut().filter(|(.., due)| *due <= Instant::now()) {
                let began = Instant::now();
                for &root in roots.iter() {
                    has_moved |= self.update.world.tables.follow(root, last_commits.entry(root).or_default());
                }
                *due = Instant::now()
                    + if roots.iter().any(|root| is_url(root)) { rest_in_bucket(began.elapsed()) } else { *pause };
            }
            if has_moved {
                moved();
            }
        }
    }

    /// Says whether the folder's listing has changed.
    fn list(&self, folder: &mut Folder<'a>, writes: &Writes) -> bool {
        let (environment, began) = (&self.update.world.project.environment, Instant::now());
        let listed = folder.read.source.list(&*environment.store);
        let (took, now) = (began.elapsed(), environment.clock.now());
        folder.earliest = Instant::now() + took * BUSY_REST;
        let rest = (took * IDLE_REST).max(if folder.is_watched { SLOW_POLL } else { QUICK_POLL });
        folder.due = Instant::now() + if is_url(folder.read.source.root()) { rest_in_bucket(took) } else { rest };
        let had_failed = std::mem::replace(&mut folder.has_failed, listed.is_err());
        let listed = match listed {
            Ok(listed) => listed,
            Err(_) if had_failed => return false,
            Err(error) => {
                self.update.observer.warning(&Problem::from(error).with_help("the folder is tried again"));
                return false;
            }
        };

        let before = self.listing(folder.read).unwrap_or_default();
        let known: HashMap<_, _> = before.files.iter().map(|file| (&file.path, file)).collect();
        let (mut files, mut is_being_rewritten) = (Vec::with_capacity(listed.len()), false);
        let (begun, mut begun_before) = (HashSet::<_>::from_iter(&before.begun_before), Vec::new());
        for file in listed {
            let old = known.get(&file.path).copied();
            if let Some(wait) = writes.wait_for(&file, now).filter(|_| old != Some(&file)) {
                folder.due = folder.due.min(Instant::now() + wait).max(folder.earliest);
                is_being_rewritten |= old.is_some();
                files.extend(old.cloned());
                begun_before.extend(Some(file.path).filter(|path| begun.contains(path)));
            } else {
                files.push(file);
            }
        }
        let settles_at = before.settles_at.filter(|&at| began < at);
        folder.due = settles_at.map_or(folder.due, |at| folder.due.min(at));
        let has_changed = *before.files != files
            || (before.is_being_rewritten, before.settles_at) != (is_being_rewritten, settles_at);
        let number = before.number + u64::from(has_changed);
        let listing = Listing { files: files.into(), number, is_being_rewritten, settles_at, begun_before };
        self.listings.lock().insert(&folder.read.spelling, listing);
        has_changed
    }
}

fn rest_in_bucket(took: Duration) -> Duration {
    (took * BUCKET_REST).clamp(SLOW_POLL, 60 * SLOW_POLL)
}

impl Listing {
    /// `now` is in the microseconds of the files' times.
    fn first(mut files: Vec<FileInfo>, now: i64) -> Self {
        let wait_for = |file: &FileInfo| Writes::default().wait_for(file, now);
        let settles_at = files.iter().filter_map(wait_for).max().map(|wait| Instant::now() + wait);
        let begun_before = files.extract_if(.., |file| wait_for(file).is_some()).map(|file| file.path).collect();
        Self { files: files.into(), settles_at, begun_before, ..Self::default() }
    }
}

impl Folder<'_> {
    fn root(&self) -> &Path {
        Path::new(self.read.source.root())
    }
}
