//! Storage that an earlier version wrote, from which this one must carry on. `tests/README.md` describes a fixture.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use libtest_mimic::Trial;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Content, Project, Step, yaml};
use crate::cell::{Cell, same_rows};
use crate::entries::Entries;
use crate::{Checked, files_below, repository};

/// So old that every retention has passed.
const LONG_AGO: Duration = Duration::from_secs(1_000_000_000);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fixture {
    #[serde(rename = "about")]
    _about: IgnoredAny,
    files: Entries<Content>,
    /// The steps whose outcome the archive holds.
    stored: Vec<Step>,
    then: Vec<Step>,
}

pub fn trials() -> Vec<Trial> {
    let files = files_below(&repository().join("tests/fixtures"), "yml");
    assert!(!files.is_empty(), "tests/fixtures holds no fixture");
    let trial = |file: &PathBuf, verb: &str, act: fn(&Fixture, &Path) -> Checked| {
        let (file, name) = (file.clone(), format!("fixtures/{}/{verb}", file.file_stem().unwrap().display()));
        Trial::test(name, move || Ok(act(&yaml::parse(&fs::read_to_string(&file)?)?, &archive(&file))?))
    };
    let unwritten = files.iter().filter(|file| !archive(file).exists());
    let writes = unwritten.map(|file| trial(file, "write", Fixture::write).with_ignored_flag(true));
    let lacks_python =
        |file: &Path| file.to_string_lossy().ends_with("-python.yml") && std::env::var_os("DELTAIC_PYTHON").is_none();
    let carry_on = |file: &PathBuf| trial(file, "carry_on", Fixture::carry_on).with_ignored_flag(lacks_python(file));
    writes.chain(files.iter().map(carry_on)).collect()
}

fn archive(fixture: &Path) -> PathBuf {
    fixture.with_extension("tar.gz")
}

impl Fixture {
    /// Manifests and events name the project's folder and the user, so both are made up.
    fn write(&self, archive: &Path) -> Checked {
        let root = tempfile::Builder::new().prefix("deltaic-fixture").rand_bytes(0).tempdir_in("/tmp");
        let mut project = Project::within(root.map_err(|error| error.to_string())?, &[], &Entries::default());
        project.user = Some("fixture");
        let project = self.built(project)?;
        tar(&["--owner=0", "--group=0", "--numeric-owner", "-czf"], archive, &project.storage(), &["."])
    }

    /// After the first and the last step, all tables equal those of a storage that this version has built by the same steps.
    fn carry_on(&self, archive: &Path) -> Checked {
        let mut own = self.built(Project::new(&[], &Entries::default()))?;
        let mut kept = self.restored(archive)?;
        for (step, number) in self.then.iter().zip(1..) {
            let failed = |side: &str, problem: String| format!("step {number} of `then`, {side}: {problem}");
            step.run(&mut own).map_err(|problem| failed("from scratch", problem))?;
            step.run(&mut kept).map_err(|problem| failed("from the archive", problem))?;
            if number == 1 || number == self.then.len() {
                same_tables(&own, &kept).map_err(|problem| failed("from the archive", problem))?;
            }
        }
        Ok(())
    }

    fn built(&self, mut project: Project) -> Checked<Project> {
        project.write(&self.files)?;
        for (step, number) in self.stored.iter().zip(1..) {
            step.run(&mut project).map_err(|problem| format!("step {number} of `stored`: {problem}"))?;
        }
        Ok(project)
    }

    /// A ledger knows a file by its path below the source, its size and its time. Landing gives each all three again.
    fn restored(&self, archive: &Path) -> Checked<Project> {
        let mut project = Project::new(&[], &Entries::default());
        project.write(&self.files)?;
        self.stored.iter().try_for_each(|step| step.change_files(&mut project))?;
        fs::create_dir(project.storage()).unwrap();
        tar(&["-xzf"], archive, &project.storage(), &[])?;
        backdate(&project.storage());
        Ok(project)
    }
}

fn tar(options: &[&str], archive: &Path, folder: &Path, members: &[&str]) -> Checked {
    let done = Command::new("tar").args(options).arg(archive).arg("-C").arg(folder).args(members).output().unwrap();
    if done.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&done.stderr).into_owned()) }
}

/// Whenever the test runs, the files are then as old as they will one day be.
fn backdate(folder: &Path) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            backdate(&path);
        } else {
            File::open(path).unwrap().set_modified(SystemTime::UNIX_EPOCH + LONG_AGO).unwrap();
        }
    }
}

fn same_tables(own: &Project, kept: &Project) -> Checked {
    let tables = |project: &Project| {
        let commits = files_below(&project.storage(), "json").into_iter();
        let logs = commits.filter_map(|file| Some(file.parent()?.to_owned()).filter(|it| it.ends_with("_delta_log")));
        let mut tables: Vec<_> =
            logs.map(|log| log.parent().unwrap().strip_prefix(project.storage()).unwrap().to_owned()).collect();
        tables.dedup();
        // Its ids and times differ from run to run.
        tables.retain(|table| !table.ends_with("event_log"));
        tables
    };
    if tables(own) != tables(kept) {
        return Err(format!("the tables are {:?}, expected {:?}", tables(kept), tables(own)));
    }
    for table in tables(own) {
        let rows = |project: &Project| -> Checked<Vec<Vec<Cell>>> {
            project.sql(&format!("SELECT * FROM delta.`{}`", project.storage().join(&table).display()))?.rows()
        };
        same_rows(&[], &rows(own)?, &rows(kept)?).map_err(|problem| format!("{}: {problem}", table.display()))?;
    }
    Ok(())
}
