//! The interactive SQL shell.

use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::{FileHistory, History};
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Behavior, Config, Editor, Helper};

use super::failure::{Failure, note};
use super::sql::Session;
use crate::sql::script;

const HISTORY_FILE: &str = ".spile_history";
const HISTORY_LENGTH: usize = 1000;
const HELP: &str = "\
End a statement with ; and leave with Ctrl-D or quit. Ctrl-C cancels.
Try: SELECT vbeln, erdat, netwr FROM demo.vbak LIMIT 5;";

impl From<ReadlineError> for Failure {
    fn from(error: ReadlineError) -> Self {
        Self::Run(format!("cannot read from the terminal: {error}"))
    }
}

pub async fn run(session: &mut Session<'_>) -> Result<(), Failure> {
    let mut history = FileHistory::new();
    history.set_max_len(HISTORY_LENGTH)?;
    // The shell works without a history file, so failing to load or save one is no error.
    let file = std::env::home_dir().map(|home| home.join(HISTORY_FILE));
    file.as_ref().and_then(|file| history.load(file).ok());
    note(HELP);
    loop {
        let typed;
        (typed, history) = prompt(session, history).await?;
        let sql = match typed {
            Err(ReadlineError::Eof) => return Ok(()),
            Err(ReadlineError::Interrupted) => continue,
            typed => typed?,
        };
        match command(&sql) {
            Some(Command::Quit) => return Ok(()),
            Some(Command::Help) => note(HELP),
            None => {
                history.add(sql.trim())?;
                file.as_ref().and_then(|file| history.append(file).ok());
                execute(session, &sql).await?;
            }
        }
    }
}

async fn execute(session: &mut Session<'_>, sql: &str) -> Result<(), Failure> {
    let Err(failure) = session.run(sql).await else { return Ok(()) };
    match failure {
        Failure::Terminated => return Err(failure),
        Failure::Interrupted => session.spile.close().await,
        _ => {}
    }
    failure.report();
    Ok(())
}

/// An editor keeps Ctrl-C to itself for as long as it lives, so each statement gets a new one.
async fn prompt(
    session: &mut Session<'_>,
    history: FileHistory,
) -> Result<(rustyline::Result<String>, FileHistory), Failure> {
    let mut typing = tokio::task::spawn_blocking(move || {
        let mut editor = Editor::with_history(Config::builder().behavior(Behavior::PreferTerm).build(), history)?;
        editor.set_helper(Some(WholeStatements));
        Ok((editor.readline("spile> "), std::mem::take(editor.history_mut())))
    });
    loop {
        tokio::select! {
            typed = &mut typing => return typed.map_err(std::io::Error::from)?,
            signal = session.interrupt.wait() => if matches!(signal, Failure::Terminated) { return Err(signal) },
        }
    }
}

enum Command {
    Quit,
    Help,
}

/// In the spellings of the common SQL shells.
fn command(text: &str) -> Option<Command> {
    match text.trim().trim_matches([';', '.', '\\']).to_lowercase().as_str() {
        "q" | "quit" | "exit" => Some(Command::Quit),
        "?" | "h" | "help" => Some(Command::Help),
        _ => None,
    }
}

/// Makes Enter start a new line until the statement is complete.
struct WholeStatements;

impl Validator for WholeStatements {
    fn validate(&self, typed: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let complete = command(typed.input()).is_some() || script::is_complete(typed.input());
        Ok(if complete { ValidationResult::Valid(None) } else { ValidationResult::Incomplete })
    }
}

impl Completer for WholeStatements {
    type Candidate = String;
}

impl Hinter for WholeStatements {
    type Hint = String;
}

impl Highlighter for WholeStatements {}

impl Helper for WholeStatements {}
