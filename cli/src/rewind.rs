//! `deltaic rewind`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use deltaic_pipeline::{Error, Rewind, Rewound};

use crate::arguments::ProjectOptions;
use crate::console::{Console, printable};
use crate::summary::{columns, counted};

#[derive(Args)]
pub struct Arguments {
    /// The project's folder
    #[arg(default_value = ".")]
    path: PathBuf,
    /// The tables to put back. Those that have read their later versions go back too
    #[arg(long, value_name = "T1,T2", value_delimiter = ',', required = true)]
    table: Vec<String>,
    /// A time, or for each table a version, as DESCRIBE HISTORY lists them
    #[arg(long, value_name = "VERSION_OR_TIME", value_delimiter = ',', required = true)]
    to: Vec<String>,
    /// Rewind even if what the tables have read since cannot be read again
    #[arg(long)]
    allow_data_loss: bool,
    /// List the tables, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    project: ProjectOptions,
}

pub fn run(arguments: Arguments, console: &Console) -> Result<ExitCode, Error> {
    let mut rewind = Rewind::default();
    rewind.tables = paired(arguments.table, arguments.to)?;
    (rewind.dry_run, rewind.allow_data_loss) = (arguments.dry_run, arguments.allow_data_loss);
    let tables = arguments.project.open(&arguments.path)?.rewind(&rewind, console)?;
    let row = |Rewound { table, pipeline, from_version, to_version, .. }: &Rewound| {
        let to = to_version.map_or("empty".to_owned(), |version| version.to_string());
        vec![printable(table), printable(pipeline), from_version.to_string(), to]
    };
    let list = columns(&["Table", "Pipeline", "From version", "To version"], tables.iter().map(row).collect());
    let count = counted(tables.len() as u64, "table");
    let text = match (tables.is_empty(), rewind.dry_run) {
        (true, _) if rewind.tables.len() > 1 => "The tables are at those versions already.".to_owned(),
        (true, _) => "The table is at that version already.".to_owned(),
        (_, true) => format!("{list}{count} would be rewound. Nothing was written."),
        (_, false) => format!("{list}Rewound {count}. The next update reads their sources again from there."),
    };
    // The rewind is committed, whether or not anybody reads of it.
    _ = writeln!(std::io::stdout(), "{text}");
    Ok(ExitCode::SUCCESS)
}

/// One time serves all tables, but each numbers its own versions.
fn paired(tables: Vec<String>, to: Vec<String>) -> Result<Vec<(String, String)>, Error> {
    let is_one_time = matches!(&to[..], [only] if only.trim().parse::<u64>().is_err());
    if to.len() != tables.len() && !is_one_time {
        let fault = "--to takes one time, or as many versions as --table has tables, as in `--table a,b --to 41,7`";
        return Err(crate::refused(fault.to_owned()));
    }
    Ok(tables.into_iter().zip(to.into_iter().cycle()).collect())
}
