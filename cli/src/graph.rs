//! `deltaic graph`.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueEnum};
use deltaic_pipeline::{Error, Lineage, LineageDataset, LineageFlow};

use crate::arguments::ProjectOptions;
use crate::console::{Console, printable};

#[derive(Args)]
pub struct Arguments {
    /// The project's folder, or one spec or source file
    #[arg(default_value = ".")]
    path: PathBuf,
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    project: ProjectOptions,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Mermaid,
    Dot,
    Json,
}

pub fn run(arguments: Arguments, console: &Console) -> Result<ExitCode, Error> {
    let lineage = arguments.project.open(&arguments.path)?.lineage(console)?;
    let joined = |lines: Vec<String>| lines.iter().map(|line| printable(line) + "\n").collect();
    let output: String = match arguments.format {
        Format::Text => joined(text(&lineage)),
        Format::Mermaid => joined(Drawing::of(&lineage).mermaid()),
        Format::Dot => joined(Drawing::of(&lineage).dot()),
        Format::Json => format!("{:#}\n", serde_json::json!(lineage)),
    };
    crate::print_result(&output).map(|()| ExitCode::SUCCESS)
}

fn text(lineage: &Lineage) -> Vec<String> {
    let (mut lines, mut flows) = (Vec::new(), lineage.flows.iter().peekable());
    for datasets in lineage.datasets.chunk_by(|a, b| a.pipeline == b.pipeline) {
        lines.push(format!("Pipeline {}", datasets[0].pipeline));
        for dataset in datasets {
            let kind = dataset.kind.to_lowercase().replace('_', " ");
            lines.push(format!("  {} ({kind}, {}:{})", dataset.name, dataset.file, dataset.line));
            while let Some(flow) = flows.next_if(|flow| writes(flow, dataset)) {
                let by = if flow.name == flow.target { String::new() } else { format!(" (flow {})", flow.name) };
                lines.extend(flow.inputs.iter().chain(&flow.paths).map(|input| format!("    <- {input}{by}")));
            }
        }
    }
    lines
}

fn writes(flow: &LineageFlow, dataset: &LineageDataset) -> bool {
    flow.target == dataset.name && flow.pipeline == dataset.pipeline
}

/// Nodes go by number, since two pipelines may each have a temporary view of one name.
struct Drawing<'a> {
    /// Each name with its pipeline. The outside sources come last, and have none.
    nodes: Vec<(&'a str, Option<&'a str>)>,
    edges: BTreeSet<(usize, usize)>,
}

impl<'a> Drawing<'a> {
    fn of(lineage: &'a Lineage) -> Self {
        let mut nodes: Vec<_> = lineage.datasets.iter().map(|it| (&*it.name, Some(&*it.pipeline))).collect();
        let own: HashMap<_, _> = nodes.iter().copied().zip(0..).collect();
        let mut any: HashMap<_, _> = nodes.iter().map(|(name, _)| *name).zip(0..).collect();
        let (mut edges, mut flows) = (BTreeSet::new(), lineage.flows.iter().peekable());
        for (target, dataset) in lineage.datasets.iter().enumerate() {
            while let Some(flow) = flows.next_if(|flow| writes(flow, dataset)) {
                let inputs = flow.inputs.iter().map(|name| (name, own.get(&(&**name, Some(&*dataset.pipeline)))));
                for (name, source) in inputs.chain(flow.paths.iter().map(|path| (path, None))) {
                    let outside = || {
                        nodes.push((name, None));
                        nodes.len() - 1
                    };
                    edges.insert((source.copied().unwrap_or_else(|| *any.entry(name).or_insert_with(outside)), target));
                }
            }
        }
        Self { nodes, edges }
    }

    fn mermaid(&self) -> Vec<String> {
        let quoted =
            |name: &str| format!("\"{}\"", name.replace('#', "#35;").replace('"', "#quot;").replace('<', "#lt;"));
        let mut lines = vec!["flowchart LR".to_owned()];
        for (pipeline, nodes) in self.groups() {
            lines.extend(pipeline.map(|name| format!("  subgraph p{}[{}]", nodes[0].0, quoted(name))));
            lines.extend(nodes.iter().map(|(number, name)| format!("    n{number}[{}]", quoted(name))));
            lines.extend(pipeline.map(|_| "  end".to_owned()));
        }
        lines.extend(self.edges.iter().map(|(from, to)| format!("  n{from} --> n{to}")));
        lines
    }

    fn dot(&self) -> Vec<String> {
        let quoted = |name: &str| format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\""));
        let mut lines = vec!["digraph lineage {".to_owned(), "  rankdir=LR; node [shape=box];".to_owned()];
        for (pipeline, nodes) in self.groups() {
            lines.extend(pipeline.map(|name| format!("  subgraph cluster_{} {{ label={};", nodes[0].0, quoted(name))));
            lines.extend(nodes.iter().map(|(number, name)| format!("    n{number} [label={}];", quoted(name))));
            lines.extend(pipeline.map(|_| "  }".to_owned()));
        }
        lines.extend(self.edges.iter().map(|(from, to)| format!("  n{from} -> n{to};")).chain(["}".to_owned()]));
        lines
    }

    fn groups(&self) -> impl Iterator<Item = (Option<&'a str>, Vec<(usize, &'a str)>)> {
        let mut numbers = 0..;
        let groups = self.nodes.chunk_by(|a, b| a.1 == b.1);
        groups.map(move |nodes| (nodes[0].1, nodes.iter().zip(&mut numbers).map(|(node, at)| (at, node.0)).collect()))
    }
}
