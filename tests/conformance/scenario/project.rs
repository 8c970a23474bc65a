//! A scenario's scratch folder: `project/` and `storage/`.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use tempfile::TempDir;

use super::Table;
use super::input::Content;
use crate::Checked;
use crate::deltaic::{self, Output};
use crate::entries::Entries;

const FIRST_LANDING: Duration = Duration::from_secs(1_700_000_000);

pub struct Project {
    root: TempDir,
    /// Passed to every command.
    options: Vec<String>,
    /// Whom the event log names, if not the one who runs the tests.
    pub user: Option<&'static str>,
    landed: u64,
}

impl Project {
    pub fn new(options: &[String], conf: &Entries<String>) -> Self {
        Self::within(tempfile::tempdir().unwrap(), options, conf)
    }

    pub fn within(root: TempDir, options: &[String], conf: &Entries<String>) -> Self {
        let mut all = vec!["--storage".to_owned(), root.path().join("storage").display().to_string()];
        all.extend_from_slice(options);
        if !conf.0.iter().any(|(key, _)| key == "source") {
            all.extend(["--conf", "source={project}/landing"].map(String::from));
        }
        all.extend(conf.0.iter().flat_map(|(key, value)| ["--conf".to_owned(), format!("{key}={value}")]));
        Self { root, options: all, user: None, landed: 0 }
    }

    /// Files arrive in the order listed, a second apart.
    pub fn write(&mut self, files: &Entries<Content>) -> Checked {
        for (name, content) in &files.0 {
            let bytes = content.bytes().map_err(|error| format!("cannot make {name}: {error}"))?;
            let path = self.folder().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            let mut file = File::create(path).unwrap();
            file.write_all(&bytes).unwrap();
            self.landed += 1;
            file.set_modified(UNIX_EPOCH + FIRST_LANDING + Duration::from_secs(self.landed)).unwrap();
        }
        Ok(())
    }

    pub fn remove(&self, name: &str) -> Checked {
        fs::remove_file(self.folder().join(name)).map_err(|error| format!("cannot remove {name}: {error}"))
    }

    pub fn call(&self, command: &str, args: &[String]) -> Checked<Output> {
        self.call_with_options([command, "{project}"].into_iter().chain(args.iter().map(String::as_str)))
    }

    pub fn sql(&self, sql: &str) -> Checked<Output> {
        self.call_with_options(["sql", "--project", "{project}", "--format", "jsonl", sql].into_iter())
    }

    pub fn table(&self, name: &str) -> Checked<Option<Table>> {
        Table::read(&self.storage(), name).map_err(|problem| format!("{name}: {problem}"))
    }

    pub fn storage(&self) -> PathBuf {
        self.root.path().join("storage")
    }

    fn call_with_options<'a>(&'a self, args: impl Iterator<Item = &'a str>) -> Checked<Output> {
        let folder = self.folder().display().to_string();
        let args = args.chain(self.options.iter().map(String::as_str)).map(|arg| arg.replace("{project}", &folder));
        deltaic::run(deltaic::command(self.root.path()).args(args).envs(self.user.map(|user| ("USER", user))), "")
    }

    fn folder(&self) -> PathBuf {
        self.root.path().join("project")
    }
}
