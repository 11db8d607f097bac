//! AWS credentials that a program prints: a profile's `credential_process`, or the AWS CLI for single sign-on and roles.

use std::fmt;
use std::process::Stdio;
use std::sync::Arc;

use async_trait::async_trait;
use chrono::{DateTime, TimeDelta, Utc};
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use serde::Deserialize;
use tokio::process::Command;
use tokio::sync::Mutex;

use super::Problem;

/// Credentials are renewed this long before they expire.
const MARGIN: TimeDelta = TimeDelta::minutes(2);

pub(super) struct ProcessCredentials {
    /// For messages. The command itself may hold a secret.
    name: &'static str,
    command: Vec<String>,
    last: Mutex<Option<Printed>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Printed {
    access_key_id: String,
    secret_access_key: String,
    session_token: Option<String>,
    expiration: Option<DateTime<Utc>>,
}

impl ProcessCredentials {
    pub fn exported(profile: &str) -> Self {
        let command = ["aws", "configure", "export-credentials", "--format", "process", "--profile", profile];
        Self::new("`aws configure export-credentials`, which a profile with a role or single sign-on needs,", &command)
    }

    pub fn from_shell(line: &str) -> Self {
        Self::new(
            "the profile's credential_process",
            &if cfg!(windows) { ["cmd", "/C", line] } else { ["sh", "-c", line] },
        )
    }

    fn new(name: &'static str, command: &[&str]) -> Self {
        Self { name, command: command.iter().map(|word| word.to_string()).collect(), last: Mutex::default() }
    }

    async fn run(&self) -> Result<Printed, Problem> {
        let mut command = Command::new(&self.command[0]);
        let output = command.args(&self.command[1..]).stdin(Stdio::null()).kill_on_drop(true).output().await;
        let output = output.map_err(|error| format!("{} did not start: {error}", self.name))?;
        if !output.status.success() {
            return Err(format!("{} failed: {}", self.name, String::from_utf8_lossy(&output.stderr).trim()).into());
        }
        // The parser's message might quote a key.
        serde_json::from_slice(&output.stdout).map_err(|_| format!("{} printed no credentials", self.name).into())
    }
}

#[async_trait]
impl CredentialProvider for ProcessCredentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut last = self.last.lock().await;
        let printed = match last.take().filter(|last| last.expiration.is_none_or(|end| Utc::now() + MARGIN < end)) {
            Some(printed) => printed,
            None => self.run().await.map_err(|source| object_store::Error::Generic { store: "S3", source })?,
        };
        let Printed { access_key_id, secret_access_key, session_token, .. } = last.insert(printed);
        let (key_id, secret_key, token) = (access_key_id.clone(), secret_access_key.clone(), session_token.clone());
        Ok(Arc::new(AwsCredential { key_id, secret_key, token }))
    }
}

impl fmt::Debug for ProcessCredentials {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("ProcessCredentials").finish_non_exhaustive()
    }
}
