//! `deltaic validate`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use deltaic_pipeline::{Effect, Error, Outlook, Problem, Refresh};
use serde_json::{Value, json};

use crate::arguments::{Layout, ProjectOptions};
use crate::console::{Console, printable};
use crate::summary::{counted, text_columns};

#[derive(Args)]
pub struct Arguments {
    /// The project's folder, or one spec or source file
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Stop before names and data are looked at
    #[arg(long, conflicts_with_all = ["full_refresh", "full_refresh_all", "reset_flow", "format"])]
    syntax_only: bool,
    /// Take it that these tables will be built anew; T+ is T and all that is downstream
    #[arg(long, value_name = "T1,T2", value_delimiter = ',', conflicts_with = "full_refresh_all")]
    full_refresh: Vec<String>,
    /// Take it that every table will be built anew
    #[arg(long)]
    full_refresh_all: bool,
    /// Take it that these flows will start over
    #[arg(long, value_name = "F1,F2", value_delimiter = ',')]
    reset_flow: Vec<String>,
    #[arg(long, default_value = "table")]
    format: Layout,
    #[command(flatten)]
    project: ProjectOptions,
}

pub fn run(arguments: Arguments, console: &Console) -> Result<ExitCode, Error> {
    let project = arguments.project.open(&arguments.path)?;
    if arguments.syntax_only {
        project.check_syntax(console)?;
        _ = writeln!(std::io::stdout(), "The syntax is valid.");
        return Ok(ExitCode::SUCCESS);
    }
    let mut refresh = Refresh::default();
    (refresh.full_tables, refresh.reset_flows) = (arguments.full_refresh, arguments.reset_flow);
    refresh.full_all = arguments.full_refresh_all;
    let tables = project.validate(&refresh, console)?;
    let refusals = Vec::from_iter(tables.iter().filter_map(refusal).cloned());
    let text = match arguments.format {
        Layout::Table => for_people(&tables),
        Layout::Json => {
            format!(
                "{:#}",
                json!({"valid": refusals.is_empty(), "tables": tables.iter().map(as_json).collect::<Value>()})
            )
        }
    };
    _ = writeln!(std::io::stdout(), "{text}");
    if refusals.is_empty() { Ok(ExitCode::SUCCESS) } else { Err(Error::Refused(refusals)) }
}

fn for_people(tables: &[Outlook]) -> String {
    let row = |it: &Outlook| vec![printable(&it.table), effect(it).to_owned(), printable(&it.remarks.join("; "))];
    let list = match tables.iter().all(|table| table.effect == Effect::Created) {
        true => String::new(),
        false => text_columns(&["Table", "Next update", "Remarks"], tables.iter().map(row).collect()),
    };
    let needy = Vec::from_iter(tables.iter().filter(|it| refusal(it).is_some()).map(|it| printable(&it.table)));
    match needy.is_empty() {
        true => format!("{list}The project is valid: {}.", counted(tables.len() as u64, "table")),
        false => format!("{list}The stored tables cannot go on without --full-refresh {}", needy.join(",")),
    }
}

fn as_json(table: &Outlook) -> Value {
    let effect = effect(table).to_lowercase().replace(' ', "_");
    json!({"name": table.table, "pipeline": table.pipeline, "effect": effect, "remarks": table.remarks})
}

fn effect(table: &Outlook) -> &'static str {
    match table.effect {
        Effect::Created => "new",
        Effect::CarriesOn => "carries on",
        Effect::Recomputes => "recomputes",
        Effect::FullRefresh => "full refresh",
        Effect::NeedsFullRefresh(_) => "NEEDS FULL REFRESH",
    }
}

fn refusal(table: &Outlook) -> Option<&Problem> {
    if let Effect::NeedsFullRefresh(refusal) = &table.effect { Some(refusal) } else { None }
}
