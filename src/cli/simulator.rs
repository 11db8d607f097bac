//! `spile sim`, and the system `demo`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::failure::{Failure, note};
use super::interrupt::Interrupt;
use crate::Spile;
use crate::config::{Config, read_text};
use crate::sim::{LONG_PASSWORD, Options, PASSWORD, Simulator};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    options: Options,
    /// Once the simulator is ready, writes a spile.toml with the system `sim`
    #[arg(long, value_name = "FILE")]
    write_config: Option<PathBuf>,
}

impl Arguments {
    pub async fn run(self) -> Result<(), Failure> {
        let mut interrupt = Interrupt::listen()?;
        let simulator = Simulator::start(self.options).map_err(|error| Failure::Usage(error.to_string()))?;
        if let Some(file) = &self.write_config {
            let ca = simulator.certificates().map(|files| format!("ca_file = '{}'\n", files.ca.display()));
            write_config(file, &(simulator.config_toml().replace(LONG_PASSWORD, PASSWORD) + &ca.unwrap_or_default()))
                .map_err(|error| Failure::Usage(format!("cannot write {}: {error}", file.display())))?;
        }
        note(&format!(
            "Serving RFC on 127.0.0.1:{} and HTTP on 127.0.0.1:{}: client 100, user DEMO, password demo. Ctrl-C stops.",
            simulator.port(),
            simulator.http_port()
        ));
        interrupt.wait().await;
        Ok(())
    }
}

/// Scripts wait for the file, so it appears whole. It replaces an earlier simulator's, but no other configuration.
fn write_config(file: &Path, text: &str) -> io::Result<()> {
    let old = match std::fs::File::open(file).and_then(read_text) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        old => old?,
    };
    let is_ours = |(key, value): (&String, &toml::Value)| {
        key == "systems" && value.as_table().is_some_and(|systems| systems.keys().all(|name| name == "sim"))
    };
    if !old.parse::<toml::Table>().is_ok_and(|old| old.iter().all(is_ours)) {
        return Err(io::Error::other("it holds jobs, other systems or other text; choose another file"));
    }
    let file = std::path::absolute(file)?;
    let mut draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(&file))?;
    draft.write_all(text.as_bytes())?;
    draft.persist(file)?;
    Ok(())
}

impl Spile {
    /// The systems of `config`, and `demo`: a simulator that starts on first use and lives as long as this does.
    pub fn with_demo(config: &Config) -> Self {
        let (spile, running) = (Self::new(config), Mutex::new(Vec::new()));
        if !config.systems.contains_key("demo") {
            spile.add_system("demo", move || {
                let simulator = Simulator::start(Options::default()).map_err(|error| error.to_string())?;
                let config = Config::parse(&simulator.config_toml(), None).map_err(|error| error.to_string())?;
                running.lock().push(simulator);
                config.systems.into_values().next().ok_or_else(|| "the simulator names no system".into())
            });
        }
        spile
    }
}
