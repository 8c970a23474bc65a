//! Standard error: errors, warnings, and the progress of flows.

use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use deltaic_pipeline::{Error, FlowReport, FlowStatus, Observer, Problem, RowCounter};
use indicatif::{HumanCount, MultiProgress, ProgressBar, ProgressState, ProgressStyle};
use parking_lot::Mutex;

use crate::summary;

const REDRAW_INTERVAL: Duration = Duration::from_millis(100);

/// On a terminal each running flow has a live line. Elsewhere a flow gets one plain line, when it has done something.
pub struct Console {
    lines: MultiProgress,
    running: Mutex<HashMap<String, ProgressBar>>,
    /// Whether a flow has. An update that is abandoned leaves no report to tell.
    pub has_failed: Arc<AtomicBool>,
}

impl Console {
    pub fn new() -> Self {
        Self { lines: MultiProgress::new(), running: Mutex::default(), has_failed: Arc::default() }
    }

    pub fn error(&self, error: &Error) {
        match error {
            Error::Refused(problems) => problems.iter().for_each(|problem| self.draw(Level::ERROR, problem)),
            Error::Failed(problem) => self.draw(Level::ERROR, problem),
            other => self.draw(Level::ERROR, &Problem::new(other.to_string())),
        }
    }

    fn draw(&self, level: Level, problem: &Problem) {
        self.print(&drawn(level, problem));
    }

    pub fn print(&self, text: &str) {
        // There is nowhere else to say that standard error is closed.
        _ = self.lines.suspend(|| writeln!(anstream::stderr(), "{text}"));
    }
}

impl Observer for Console {
    fn flow_started(&self, flow: &str, rows: RowCounter) {
        if self.lines.is_hidden() {
            return;
        }
        let rows =
            move |_: &ProgressState, out: &mut dyn std::fmt::Write| _ = write!(out, "{}", HumanCount(rows.get()));
        let style = ProgressStyle::with_template("{spinner:.cyan} {msg}  {rows} rows read  {elapsed:.dim}")
            .expect("the template is valid");
        let line = self
            .lines
            .add(ProgressBar::new_spinner().with_style(style.with_key("rows", rows)).with_message(printable(flow)));
        line.enable_steady_tick(REDRAW_INTERVAL);
        self.running.lock().insert(flow.to_owned(), line);
    }

    fn flow_ended(&self, report: &FlowReport) {
        let line = self.running.lock().remove(&report.flow);
        if let Some(line) = line {
            line.finish_and_clear();
            self.lines.remove(&line);
        }
        if let FlowStatus::Failed(problem) = &report.status {
            self.has_failed.store(true, Ordering::Relaxed);
            self.draw(Level::ERROR, problem);
        } else if report.status == FlowStatus::Completed {
            let (rows, time) = (summary::counted(report.rows_in, "row"), summary::duration(report.elapsed));
            let (flow, written) = (printable(&report.flow), HumanCount(report.rows_written));
            self.print(&format!("{flow}: read {rows} and wrote {written} in {time}"));
        }
    }

    fn warning(&self, warning: &Problem) {
        self.draw(Level::WARNING, warning);
    }
}

pub fn error(problem: &Problem) -> String {
    drawn(Level::ERROR, problem)
}

pub fn note(problem: &Problem) -> String {
    drawn(Level::NOTE, problem)
}

fn drawn(level: Level, problem: &Problem) -> String {
    let mut title = level.primary_title(&problem.message);
    if let Some(class) = problem.class {
        title = title.id(class);
    }
    let snippet = problem.place.as_ref().map(|place| {
        Snippet::source(place.shown_text())
            .path(&*place.file)
            .annotation(AnnotationKind::Primary.span(place.bytes.clone()))
    });
    let help = problem.help.as_deref().map(|help| Level::HELP.message(printable(help)));
    Renderer::styled().render(&[Group::with_title(title).elements(snippet).elements(help)])
}

/// Names and rows are users' text, and must not reach a terminal as its commands.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control() { shown.extend(letter.escape_default()) } else { shown.push(letter) }
    }
    shown
}
