//! `deltaic status`.

mod check;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use deltaic_pipeline::{Error, FlowStanding, Observer, TableStatus, UpdateStatus};
use deltaic_vector::text::utc_time;
use indicatif::{HumanBytes, HumanCount};
use serde_json::{Value, json};

use crate::arguments::{Layout, ProjectOptions};
use crate::console::{Console, printable};
use crate::summary::{self, columns, text_columns};

const NEVER_RUN: &str = "never run";
const SECOND_MICROS: i64 = 1_000_000;

#[derive(Args)]
pub struct Arguments {
    /// The project's folder, or one spec or source file
    #[arg(default_value = ".")]
    path: PathBuf,
    #[arg(long, default_value = "table")]
    format: Layout,
    #[command(flatten)]
    check: check::Check,
    #[command(flatten)]
    project: ProjectOptions,
}

pub fn run(arguments: Arguments, console: &Console) -> Result<ExitCode, Error> {
    let status = arguments.project.open(&arguments.path)?.status(console)?;
    let findings = arguments.check.findings(&status)?;
    let text = match arguments.format {
        Layout::Table => updates_for_people(&status.updates) + &for_people(&status.tables),
        Layout::Json => {
            let updates: Value = status.updates.iter().map(update_as_json).collect();
            let tables: Value = status.tables.iter().map(as_json).collect();
            format!("{:#}", json!({"updates": updates, "tables": tables, "findings": findings}))
        }
    };
    crate::print_result(&format!("{}\n", text.trim_end()))?;
    let Some(findings) = findings else {
        status.faults.iter().for_each(|fault| console.warning(fault));
        return Ok(ExitCode::SUCCESS);
    };
    findings.iter().for_each(|finding| console.error(&crate::failed(finding.clone())));
    Ok(if findings.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(crate::FAILED) })
}

fn updates_for_people(updates: &[UpdateStatus]) -> String {
    const SHORT_COMMIT: usize = 12;
    let rows = updates.iter().map(|UpdateStatus { pipeline, state, started, ended, git, .. }| {
        let commit = git.as_ref().map_or("-".to_owned(), |git| {
            git.id.chars().take(SHORT_COMMIT).chain(if git.is_dirty { ", edited" } else { "" }.chars()).collect()
        });
        let ended = ended.map_or("-".to_owned(), time_to_second);
        vec![printable(pipeline), state.clone(), time_to_second(*started), ended, printable(&commit)]
    });
    let header = ["Pipeline", "Last update", "Started (UTC)", "Ended (UTC)", "Commit"];
    if updates.is_empty() { String::new() } else { text_columns(&header, rows.collect()) }
}

fn update_as_json(update: &UpdateStatus) -> Value {
    json!({
        "pipeline": update.pipeline,
        "id": update.id,
        "state": update.state,
        "started": utc_time(update.started),
        "ended": update.ended.map(utc_time),
        "error": update.error,
        "git_commit": update.git.as_ref().map(|git| &git.id),
        "git_dirty": update.git.as_ref().map(|git| git.is_dirty),
    })
}

fn for_people(tables: &[TableStatus]) -> String {
    let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "-".to_owned());
    let rows = tables.iter().map(|table| {
        let stored = |cell: String| or_dash(table.version.map(|_| cell));
        vec![
            printable(&table.name),
            standing(table).to_owned(),
            or_dash(table.version.map(|version| version.to_string())),
            or_dash(table.rows.map(|rows| HumanCount(rows).to_string())),
            stored(HumanCount(table.files).to_string()),
            stored(HumanBytes(table.bytes).to_string()),
            stored(HumanBytes(table.state_bytes).to_string()),
            or_dash(table.updated.map(time_to_second)),
        ]
    });
    let header = ["Table", "Status", "Version", "Rows", "Files", "Size", "State", "Updated (UTC)"];
    let mut text = columns(&header, rows.collect());

    // A table's only flow says nothing that its row has not, unless it keeps time.
    let flows = tables.iter().flat_map(|table| {
        table.flows.iter().filter(|flow| table.flows.len() > 1 || flow.watermark.is_some() || flow.rows_late > 0)
    });
    let flows = Vec::from_iter(flows.map(|flow| {
        let (watermark, late) = (or_dash(flow.watermark.map(utc_time)), HumanCount(flow.rows_late).to_string());
        vec![printable(&flow.name), status(flow).to_owned(), watermark, late]
    }));
    if !flows.is_empty() {
        text += &columns(&["Flow", "Status", "Watermark (UTC)", "Late rows"], flows);
    }
    text += &summary::expectations(tables.iter().flat_map(|table| &table.expectations));
    text +=
        &columns(&["Table", "Path"], tables.iter().map(|it| vec![printable(&it.name), printable(&it.path)]).collect());
    if tables.iter().any(|table| !table.is_defined) {
        text += "A table that is not defined any more stays until `deltaic sql \"DROP TABLE name\"` removes it.";
    }
    text
}

/// That of the flow which most needs a look.
fn standing(table: &TableStatus) -> &str {
    let urgency = |status: &&str| (*status == "FAILED", *status != "COMPLETED");
    table.flows.iter().map(status).max_by_key(urgency).unwrap_or("not defined")
}

fn status(flow: &FlowStanding) -> &str {
    flow.status.as_deref().unwrap_or(NEVER_RUN)
}

fn as_json(table: &TableStatus) -> Value {
    let flows = table.flows.iter().map(|flow| {
        json!({
            "name": flow.name,
            "status": status(flow),
            "watermark": flow.watermark.map(utc_time),
            "rows_late": flow.rows_late,
            "rows_dropped": flow.rows_dropped,
        })
    });
    json!({
        "name": table.name,
        "type": table.kind,
        "pipeline": table.pipeline,
        "path": table.path,
        "defined": table.is_defined,
        "status": standing(table),
        "version": table.version,
        "rows": table.rows,
        "files": table.files,
        "bytes": table.bytes,
        "state_bytes": table.state_bytes,
        "updated": table.updated.map(utc_time),
        "caught_up": table.caught_up.map(utc_time),
        "expectations": summary::expectations_as_json(&table.expectations),
        "flows": flows.collect::<Value>(),
    })
}

fn time_to_second(micros: i64) -> String {
    utc_time(micros / SECOND_MICROS * SECOND_MICROS)
}
