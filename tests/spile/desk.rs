//! Runs the `spile` binary in a folder of its own.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub const SPILE: &str = env!("CARGO_BIN_EXE_spile");

/// An empty working directory.
pub struct Desk(pub TempDir);

#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Desk {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn with(name: &str, text: &str) -> Self {
        let desk = Self::new();
        std::fs::write(desk.0.path().join(name), text).unwrap();
        desk
    }

    pub fn start(&self, arguments: &[&str]) -> Child {
        self.spawn(&mut Command::new(SPILE), arguments)
    }

    /// Starts it from a shell that has run `commands`, such as `ulimit`.
    pub fn start_after(&self, commands: &str, arguments: &[&str]) -> Child {
        self.spawn(Command::new("sh").args(["-ec", &format!(r#"{commands}; exec "$0" "$@""#), SPILE]), arguments)
    }

    fn spawn(&self, command: &mut Command, arguments: &[&str]) -> Child {
        command.args(arguments).current_dir(&self.0).env("HOME", self.0.path().join("home"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        finish(self.start(arguments))
    }

    pub fn stdout(&self, arguments: &[&str]) -> String {
        let outcome = self.run(arguments);
        assert_eq!(outcome.code, Some(0), "{outcome:?}");
        outcome.stdout
    }

    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.stdout(&[arguments, &["--format", "json"]].concat())).unwrap()
    }

    /// Expects one line on stderr that holds every part, and nothing on stdout.
    pub fn fails(&self, arguments: &[&str], code: i32, parts: &[&str]) -> String {
        let outcome = self.run(arguments);
        assert_eq!((outcome.code, outcome.stdout.as_str()), (Some(code), ""), "{outcome:?}");
        let message = outcome.stderr.strip_prefix("error: ").expect(&outcome.stderr);
        assert!(message.lines().count() == 1 && !message.contains("error:"), "{message}");
        assert!(parts.iter().all(|part| message.contains(part)), "{message}");
        outcome.stderr
    }
}

pub fn finish(child: Child) -> Outcome {
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    println!("{stdout}{stderr}"); // CI searches it for passwords.
    Outcome { code: output.status.code(), stdout, stderr }
}

/// Every file below `folder`, hidden ones too.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

/// The same as relative paths.
pub fn file_names(folder: &Path) -> Vec<String> {
    files(folder).iter().map(|path| path.strip_prefix(folder).unwrap().display().to_string()).collect()
}
