//! `deltaic ui` and `run --ui`: a page to watch a pipeline.
//!
//! `http` takes requests on loopback. One is for a file of the page, which `assets` has within the binary, or for the
//! `api`, which asks a [`Monitor`]. The page's sources are in `cli/page`.

mod api;
mod assets;
mod http;

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Args;
use deltaic_pipeline::{Error, Monitor, Observer, Problem};
use parking_lot::Mutex;

use crate::arguments::{ProjectOptions, Run};
use crate::console::Console;
use crate::signals;

const DEFAULT_PORT: u16 = 4747;

#[derive(Args)]
pub struct Arguments {
    /// The project's folder, or one spec or source file
    #[arg(default_value = ".")]
    path: PathBuf,
    /// On 127.0.0.1; 0 is any free one [default: 4747, or a free one if that is taken]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    #[command(flatten)]
    project: ProjectOptions,
}

/// It is served until the process ends.
struct Page {
    address: String,
    monitor: Arc<Mutex<Monitor>>,
}

pub fn run(arguments: Arguments, console: &Console) -> Result<ExitCode, Error> {
    let monitor = Monitor::open(&arguments.path, arguments.project.into_options())?;
    let page = Page::serve(monitor, arguments.port, console).map_err(|problem| Error::Failed(problem.into()))?;
    _ = writeln!(io::stdout(), "{}", page.address);
    let problems = page.monitor.lock().problems();
    problems.iter().for_each(|problem| console.warning(problem));
    page.stay(console).map(|()| ExitCode::SUCCESS)
}

/// Serves the page while `update` runs. A page that cannot be served does not keep it from running.
pub fn beside(
    arguments: Run,
    update: fn(Run, &Console) -> Result<ExitCode, Error>,
    console: &Console,
) -> Result<ExitCode, Error> {
    // The run meets the same fault, and alerts of it.
    let Ok(monitor) = Monitor::open(&arguments.path, arguments.options()) else { return update(arguments, console) };
    let page = Page::serve(monitor, arguments.port, console);
    match &page {
        Ok(page) => console.print(&format!("The page is at {}", page.address)),
        Err(problem) => console.warning(problem),
    }
    let status = update(arguments, console)?;
    // Most updates end before anyone has looked. A script, though, waits for the end.
    if let Some(page) =
        page.ok().filter(|_| io::stdin().is_terminal() && io::stdout().is_terminal() && !signals::has_come())
    {
        page.stay(console)?;
    }
    Ok(status)
}

impl Page {
    fn serve(monitor: Monitor, port: Option<u16>, console: &Console) -> Result<Self, Problem> {
        let listener = listen(port, console)?;
        let monitor = Arc::new(Mutex::new(monitor));
        let asked = monitor.clone();
        let answer = move |path: &str, query: &str| match path.strip_prefix("/api/") {
            Some(name) => api::answer(name, query, |question| asked.lock().answer(question)),
            None => assets::answer(path),
        };
        let address =
            listener.local_addr().and_then(|address| http::serve(listener, Box::new(answer)).map(|()| address));
        let address = address.map_err(|error| Problem::new(format!("cannot serve the page: {error}")))?;
        Ok(Self { address: format!("http://{address}/"), monitor })
    }

    /// Returns at SIGINT or SIGTERM.
    fn stay(&self, console: &Console) -> Result<(), Error> {
        signals::wait(|| console.print(&format!("The page is at {} until you press Ctrl-C.", self.address)))
            .map_err(|error| crate::failed(format!("cannot wait for signals: {error}")))
    }
}

fn listen(port: Option<u16>, console: &Console) -> Result<TcpListener, Problem> {
    let number = port.unwrap_or(DEFAULT_PORT);
    match TcpListener::bind((Ipv4Addr::LOCALHOST, number)) {
        Ok(listener) => Ok(listener),
        Err(error) if error.kind() == ErrorKind::AddrInUse && port.is_none() => {
            console.warning(&Problem::new(format!("port {number} is taken, so the page is on another")));
            listen(Some(0), console)
        }
        Err(error) => {
            let cause = if error.kind() == ErrorKind::AddrInUse { "it is taken".to_owned() } else { error.to_string() };
            let mut problem = Problem::new(format!("cannot serve the page on port {number}: {cause}"));
            problem.help = Some("choose another with --port N, or any free one with --port 0".to_owned());
            Err(problem)
        }
    }
}
