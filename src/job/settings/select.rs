//! Which jobs a command means, and whether they can run together.

use super::{Job, Overrides};
use crate::config::{Config, ConfigError, Entry, guess, near_names};

impl Job {
    /// The names that match any of `patterns`, in the order of the file. No pattern means all. `*` is any text.
    pub fn select(config: &Config, patterns: &[String]) -> Result<Vec<String>, ConfigError> {
        let mut names = config.job_names();
        if let Some(missed) = patterns.iter().find(|pattern| !names.iter().any(|name| matches(pattern, name))) {
            return Err(unknown(config, missed));
        }
        if names.is_empty() {
            return Err(unknown(config, "NAME"));
        }
        // With its name mistyped in an environment, a job would run with the keys of another.
        for added in config.jobs.iter().filter(|job| job.path().to_lowercase().starts_with("env.")) {
            if let Err(error) = super::layers::merged(config, added.name(), &[]) {
                let others = config.jobs.iter().map(Entry::name).filter(|name| *name != added.name());
                let near = near_names(added.name(), others).first().map(|near| format!("; or did you mean {near}?"));
                return Err(ConfigError(format!("{error}{}", near.unwrap_or_default())));
            }
        }
        names.retain(|name| patterns.is_empty() || patterns.iter().any(|pattern| matches(pattern, name)));
        Ok(names)
    }

    /// Refuses a `--param` that none of `jobs` uses, and two jobs that would write to one place.
    pub fn check_together(jobs: &[Self], overrides: &Overrides) -> Result<(), ConfigError> {
        let used = || jobs.iter().flat_map(|job| &job.parameters).map(String::as_str);
        let is_used = |name: &str| used().any(|used| used.eq_ignore_ascii_case(name));
        if let Some((name, _)) = overrides.params.iter().find(|(name, _)| !is_used(name)) {
            let known = std::collections::BTreeSet::from_iter(used());
            return Err(ConfigError(format!("--param {name} is used by no job of this run{}", guess(name, known))));
        }
        for (place, job) in jobs.iter().enumerate() {
            if let Some(other) = jobs[..place].iter().find(|other| other.to.overlaps(&job.to)) {
                let (to, name, others) = (&job.to, &other.name, &other.to);
                return Err(
                    job.error("to", format!("is {to}, and {name} writes to {others}; give each its own folder"))
                );
            }
        }
        Ok(())
    }
}

pub(super) fn named<'a>(config: &'a Config, name: &str) -> Result<&'a Entry, ConfigError> {
    config.jobs.iter().find(|job| job.is_named(name)).ok_or_else(|| unknown(config, name))
}

fn unknown(config: &Config, name: &str) -> ConfigError {
    ConfigError(match config.jobs.is_empty() {
        true => format!("there are no jobs; add a section [jobs.{name}] to spile.toml, or name a file with --config"),
        false => format!("there is no job {name}{}", guess(name, config.jobs.iter().map(Entry::name))),
    })
}

fn matches(pattern: &str, name: &str) -> bool {
    let parts = Vec::from_iter(pattern.split('*').map(regex::escape));
    regex::Regex::new(&format!("(?is)^{}$", parts.join(".*"))).is_ok_and(|pattern| pattern.is_match(name))
}
