//! The interactive SQL shell.

use rustyline::error::ReadlineError;
use rustyline::{Behavior, Config, DefaultEditor};

use super::failure::{Failure, note};
use super::script;
use super::sql::Session;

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
    let config = Config::builder().behavior(Behavior::PreferTerm).max_history_size(HISTORY_LENGTH)?.build();
    let mut editor = DefaultEditor::with_config(config)?;
    // The shell works without a history, so failing to load or save one is no error.
    let history = std::env::home_dir().map(|home| home.join(HISTORY_FILE));
    if let Some(history) = &history {
        editor.load_history(history).ok();
    }
    note(HELP);
    while let Some(sql) = tokio::task::block_in_place(|| read_statement(&mut editor))? {
        editor.add_history_entry(&sql)?;
        if let Some(history) = &history {
            editor.append_history(history).ok();
        }
        match session.run(&sql).await {
            Ok(()) => {}
            Err(Failure::Terminated) => return Err(Failure::Terminated),
            Err(failure) => {
                if matches!(failure, Failure::Interrupted) {
                    session.spile.close().await;
                }
                failure.report();
            }
        }
    }
    Ok(())
}

/// `None` when the user leaves.
fn read_statement(editor: &mut DefaultEditor) -> Result<Option<String>, ReadlineError> {
    let mut sql = String::new();
    loop {
        let line = match editor.readline(if sql.is_empty() { "spile> " } else { "  ...> " }) {
            Ok(line) => line,
            Err(ReadlineError::Eof) => return Ok(None),
            Err(ReadlineError::Interrupted) => {
                sql.clear();
                continue;
            }
            Err(error) => return Err(error),
        };
        match line.trim().trim_matches([';', '.', '\\']).to_lowercase().as_str() {
            "q" | "quit" | "exit" if sql.is_empty() => return Ok(None),
            "?" | "h" | "help" if sql.is_empty() => note(HELP),
            _ => {
                sql += &line;
                if script::is_complete(&sql) {
                    return Ok(Some(sql));
                }
                sql.push('\n');
            }
        }
    }
}
