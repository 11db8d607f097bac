//! S3. `object_store` knows the variables and the roles of machines and containers; profiles are read here.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use ini::{Ini, ParseOption};
use object_store::ObjectStore;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};

use super::aws_process::ProcessCredentials;
use super::{Problem, Variables, client};

pub(super) fn store(bucket: &str, variables: &Variables) -> Result<Arc<dyn ObjectStore>, Problem> {
    let named = variables.first(&["AWS_PROFILE", "AWS_DEFAULT_PROFILE"]);
    let profile = profile(named.unwrap_or("default"), variables)?;
    let get = |key: &str| profile.get(key).map(String::as_str);
    let has_keys = variables.first(&["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]).is_some();
    if let Some(name) = named.filter(|_| profile.is_empty() && !has_keys) {
        return Err(format!("AWS_PROFILE names {name}, which is not in ~/.aws/config or ~/.aws/credentials").into());
    }
    let endpoint =
        variables.first(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"]).or(get("endpoint_url"));
    let mut builder = AmazonS3Builder::new().with_client_options(client(endpoint)?);
    let region = variables.first(&["AWS_REGION", "AWS_DEFAULT_REGION"]).or(get("region"));
    let chosen = [(Key::Endpoint, endpoint), (Key::Region, region)].into_iter();
    for (key, value) in variables.settings("AWS_").chain(chosen.filter_map(|(key, value)| Some((key, value?)))) {
        builder = builder.with_config(key, value);
    }
    if has_keys || (named.is_none() && variables.get("AWS_WEB_IDENTITY_TOKEN_FILE").is_some()) {
        // The environment wins over a profile.
    } else if ["role_arn", "sso_session", "sso_start_url", "login_session"].iter().any(|key| get(key).is_some()) {
        builder = builder.with_credentials(Arc::new(ProcessCredentials::exported(named.unwrap_or("default"))));
    } else if let Some(id) = get("aws_access_key_id") {
        let secret = get("aws_secret_access_key").ok_or("the AWS profile has no aws_secret_access_key")?;
        builder = builder.with_access_key_id(id).with_secret_access_key(secret);
        builder = get("aws_session_token").into_iter().fold(builder, AmazonS3Builder::with_token);
    } else if let Some(command) = get("credential_process") {
        builder = builder.with_credentials(Arc::new(ProcessCredentials::from_shell(command)));
    }
    Ok(Arc::new(builder.with_bucket_name(bucket).build()?))
}

/// The keys of a profile, from both of AWS's files.
fn profile(name: &str, variables: &Variables) -> Result<HashMap<String, String>, Problem> {
    let mut keys = HashMap::new();
    for (variable, file) in [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")] {
        let usual = || Some(std::env::home_dir()?.join(".aws").join(file));
        let Some(path) = variables.get(variable).map(PathBuf::from).or_else(usual).filter(|path| path.is_file()) else {
            continue;
        };
        let as_written = ParseOption { enabled_quote: false, enabled_escape: false, ..ParseOption::default() };
        let ini = Ini::load_from_file_opt(&path, as_written);
        let ini = ini.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        for section in [name, &format!("profile {name}")].into_iter().filter_map(|name| ini.section(Some(name))) {
            let given = section.iter().filter(|(_, value)| !value.is_empty());
            keys.extend(given.map(|(key, value)| (key.to_lowercase(), value.to_owned())));
        }
    }
    Ok(keys)
}
