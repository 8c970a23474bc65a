//! What an update did, as a table.

use std::time::Duration;

use comfy_table::{CellAlignment, Table, presets};
use deltaic_pipeline::{ExpectationReport, FlowReport, FlowStatus, UpdateReport};
use indicatif::HumanCount;
use serde_json::{Value, json};

use crate::console::printable;

pub fn of(report: &UpdateReport) -> String {
    let flows = report.flows.iter().map(|flow| {
        let counts = [flow.rows_in, flow.rows_written, flow.rows_deleted, flow.rows_dropped]
            .map(|count| HumanCount(count).to_string());
        [printable(&flow.flow), status(flow).to_owned()]
            .into_iter()
            .chain(counts)
            .chain([duration(flow.elapsed)])
            .collect()
    });
    let mut text = columns(&["Flow", "Status", "Rows in", "Written", "Deleted", "Dropped", "Time"], flows.collect());

    text += &expectations(report.flows.iter().flat_map(|flow| &flow.expectations).filter(|rule| rule.failed > 0));
    for flow in report.flows.iter().filter(|flow| flow.rows_late > 0) {
        let late = counted(flow.rows_late, "late row");
        text += &format!("{} dropped {late}, behind its watermark or with no event time.\n", printable(&flow.flow));
    }
    let verdict = match report.succeeded() {
        true if report.flows.iter().any(|flow| flow.status == FlowStatus::Stopped) => "stopped after",
        true => "completed in",
        false => "failed after",
    };
    format!("{text}The update {verdict} {}.\n", duration(report.elapsed))
}

pub fn as_json(report: &UpdateReport) -> String {
    let flows = report.flows.iter().map(|flow| {
        let (status, error) = match &flow.status {
            FlowStatus::Failed(problem) => ("FAILED".to_owned(), Some(problem.to_string())),
            FlowStatus::Completed | FlowStatus::UpToDate => ("COMPLETED".to_owned(), None),
            _ => (status(flow).to_uppercase(), None),
        };
        json!({
            "name": flow.flow,
            "status": status,
            "error": error,
            "up_to_date": flow.status == FlowStatus::UpToDate,
            "incremental": flow.is_incremental_refresh,
            "rows_in": flow.rows_in,
            "rows_written": flow.rows_written,
            "rows_deleted": flow.rows_deleted,
            "rows_dropped": flow.rows_dropped,
            "rows_late": flow.rows_late,
            "expectations": expectations_as_json(&flow.expectations),
            "seconds": flow.elapsed.as_secs_f64(),
        })
    });
    let (succeeded, seconds) = (report.succeeded(), report.elapsed.as_secs_f64());
    format!("{:#}\n", json!({"succeeded": succeeded, "seconds": seconds, "flows": flows.collect::<Value>()}))
}

pub fn expectations_as_json(rules: &[ExpectationReport]) -> Value {
    let rule = |it: &ExpectationReport| json!({"name": it.name, "dataset": it.dataset, "passed": it.passed, "failed": it.failed});
    rules.iter().map(rule).collect()
}

/// Empty if there is none.
pub fn expectations<'a>(rules: impl Iterator<Item = &'a ExpectationReport>) -> String {
    let rows = Vec::from_iter(rules.map(|rule| {
        let [passed, failed] = [rule.passed, rule.failed].map(|count| HumanCount(count).to_string());
        vec![printable(&rule.name), printable(&rule.dataset), passed, failed]
    }));
    if rows.is_empty() { String::new() } else { columns(&["Expectation", "Dataset", "Passed", "Violated"], rows) }
}

fn status(flow: &FlowReport) -> &'static str {
    match flow.status {
        FlowStatus::Completed if flow.is_incremental_refresh => "incremental",
        FlowStatus::Completed => "completed",
        FlowStatus::UpToDate => "up to date",
        FlowStatus::Stopped => "stopped",
        FlowStatus::Skipped => "skipped",
        FlowStatus::Excluded => "excluded",
        _ => "FAILED",
    }
}

/// Two columns of names, then columns of figures.
pub fn columns(header: &[&str], rows: Vec<Vec<String>>) -> String {
    aligned(header, rows, 2)
}

pub fn text_columns(header: &[&str], rows: Vec<Vec<String>>) -> String {
    aligned(header, rows, header.len())
}

fn aligned(header: &[&str], rows: Vec<Vec<String>>, first_figure: usize) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.column_iter_mut().skip(first_figure).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table.trim_fmt() + "\n\n"
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

pub fn duration(time: Duration) -> String {
    if time.as_secs() == 0 { format!("{} ms", time.as_millis()) } else { format!("{:.1} s", time.as_secs_f64()) }
}
