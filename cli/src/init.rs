//! `deltaic init`.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use deltaic_pipeline::Error;

use crate::{failed, refused};

macro_rules! template {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../template/", $name)))),*]
    };
}

const FILES: [(&str, &str); 6] = template![
    "spark-pipeline.yml",
    "transformations/orders.sql",
    "transformations/revenue.sql",
    "data/orders/2025-03-01.json",
    "tests/revenue.yml",
    "README.md"
];
const IGNORE_FILE: (&str, &str) = (".gitignore", ".deltaic/\n");
/// Beside one of these a new spec would hide a project, or be hidden by it.
const OTHER_SPECS: [&str; 3] = ["databricks.yml", "databricks.yaml", "spark-pipeline.yaml"];
/// A new repository often has these already, and the project runs without ours.
const OPTIONAL: [&str; 2] = ["README.md", ".gitignore"];

#[derive(Args)]
pub struct Arguments {
    /// The folder, which is made if need be
    #[arg(default_value = ".")]
    dir: PathBuf,
}

pub fn run(Arguments { dir }: &Arguments) -> Result<ExitCode, Error> {
    let is_taken = |name: &str| dir.join(name).symlink_metadata().is_ok();
    let mut needed = FILES.iter().map(|(name, _)| *name).filter(|name| !OPTIONAL.contains(name)).chain(OTHER_SPECS);
    let obstacle = needed.find(|name| is_taken(name)).map(|name| dir.join(name));
    if let Some(path) = obstacle.or_else(|| dir.is_file().then(|| dir.clone())) {
        let message =
            format!("{} exists already, so nothing was written; name an empty or a new folder", path.display());
        return Err(refused(message));
    }
    let mut report = String::new();
    for (name, text) in FILES.into_iter().chain([IGNORE_FILE]).filter(|(name, _)| !is_taken(name)) {
        let path = dir.join(name);
        write(&path, text).map_err(|error| failed(format!("cannot write {}: {error}", path.display())))?;
        report += &format!("Wrote {name}\n");
    }
    let place = if dir == Path::new(".") { String::new() } else { format!(", in {}", dir.display()) };
    _ = writeln!(std::io::stdout(), "{report}\nNext{place}: `deltaic run`, then `deltaic status` and `deltaic test`.");
    Ok(ExitCode::SUCCESS)
}

fn write(path: &Path, text: &str) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::create_new(path)?.write_all(text.as_bytes())
}
