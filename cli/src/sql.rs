//! `deltaic sql`: statements from an argument, from standard input, or from a prompt.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;

use deltaic_pipeline::{Error, Session};

use crate::arguments::Sql;
use crate::console::Console;
use crate::results::OutputFile;
use crate::{failed, prompt, refused, signals, summary};

pub fn run(arguments: Sql, console: &Console) -> Result<ExitCode, Error> {
    let project = arguments.project.open(&arguments.path)?;
    let (mut session, mut printed) = (project.session(console)?, arguments.format.writing_to(StandardOutput));
    let text = match arguments.query {
        None if io::stdin().is_terminal() && arguments.output.is_none() => {
            signals::raise_on_interrupt(project.stop_flag())
                .map_err(|error| failed(format!("cannot wait for signals: {error}")))?;
            prompt::run(&mut session, &project.stop_flag(), &mut *printed, console)
                .map_err(|error| failed(format!("cannot read from the terminal: {error}")))?;
            return Ok(ExitCode::SUCCESS);
        }
        // A query may start with a comment, but one line of comment alone is a mistyped option.
        Some(option) if option.len() > 1 && option.starts_with('-') && !option.contains('\n') => {
            return Err(refused(format!("there is no option `{option}`; see --help")));
        }
        Some(text) if text != "-" => text,
        _ => {
            io::read_to_string(io::stdin()).map_err(|error| refused(format!("cannot read standard input: {error}")))?
        }
    };
    match &arguments.output {
        Some(path) => write_file(&mut session, &text, path, console)?,
        None => session.execute(&text, console, &mut *printed)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn write_file(session: &mut Session, text: &str, path: &Path, console: &Console) -> Result<(), Error> {
    let cannot_write = |error| format!("cannot write {}: {error}", path.display());
    let mut file = OutputFile::create(path).map_err(|error| refused(cannot_write(error)))?;
    session.execute(text, console, &mut file)?;
    let rows = file.publish().map_err(|error| failed(cannot_write(error)))?;
    console.print(&format!("{}: {}", path.display(), summary::counted(rows, "row")));
    Ok(())
}

/// Ends the process quietly once a reader such as `head` has seen enough.
struct StandardOutput;

impl Write for StandardOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        io::stdout().write(bytes).inspect_err(exit_if_unread)
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush().inspect_err(exit_if_unread)
    }
}

fn exit_if_unread(error: &io::Error) {
    if error.kind() == io::ErrorKind::BrokenPipe {
        std::process::exit(0);
    }
}
