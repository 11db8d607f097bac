//! Azure Blob Storage and Data Lake Storage. Beside `object_store`'s variables, it takes those of the Azure CLI.

use std::sync::Arc;

use object_store::ObjectStore;
use object_store::azure::{AzureConfigKey as Key, MicrosoftAzureBuilder};
use url::{Position, Url};

use super::{Problem, Variables, client};

/// Variables that `object_store` does not know under these names.
const SYNONYMS: [(&str, Key); 3] = [
    ("AZURE_STORAGE_ACCOUNT", Key::AccountName),
    ("AZURE_STORAGE_KEY", Key::AccessKey),
    ("IDENTITY_ENDPOINT", Key::MsiEndpoint),
];

pub(super) fn store(url: &Url, variables: &Variables) -> Result<Arc<dyn ObjectStore>, Problem> {
    let account = url.host_str().filter(|_| !url.username().is_empty()).and_then(|host| host.split('.').next());
    let mut settings = variables.get("AZURE_STORAGE_CONNECTION_STRING").map_or(Ok(Vec::new()), connection_string)?;
    // Its endpoint would send the files to another account than the one that the URL names.
    if account.is_some_and(|account| account_of(&settings).is_some_and(|other| other != account)) {
        settings.clear();
    }
    let synonyms = SYNONYMS.iter().filter_map(|&(name, key)| Some((key, variables.get(name)?)));
    let single = synonyms.chain(variables.settings("AZURE_")).map(|(key, value)| (key, value.to_owned()));
    // As in the Azure CLI, a connection string wins. It is never mixed with another account's key.
    let has_string = !settings.is_empty();
    let is_in_string = |key: &Key| matches!(key, Key::AccountName | Key::AccessKey | Key::SasKey);
    settings.splice(..0, single.filter(|(key, _)| !has_string || !is_in_string(key)));

    let endpoint = last(&settings, Key::Endpoint);
    if account.or(account_of(&settings)).is_none() && last(&settings, Key::UseEmulator).is_none() {
        return Err("set AZURE_STORAGE_ACCOUNT, or write abfss://container@account.dfs.core.windows.net/…".into());
    }
    let builder = MicrosoftAzureBuilder::new().with_client_options(client(endpoint)?);
    let builder = settings.iter().fold(builder, |builder, (key, value)| builder.with_config(*key, value));
    Ok(Arc::new(builder.with_url(format!("az://{}", &url[Position::BeforeUsername..Position::BeforePath])).build()?))
}

fn last(settings: &[(Key, String)], wanted: Key) -> Option<&str> {
    settings.iter().rfind(|(key, _)| *key == wanted).map(|(_, value)| value.as_str())
}

fn account_of(settings: &[(Key, String)]) -> Option<&str> {
    last(settings, Key::AccountName)
}

/// `AccountName=…;AccountKey=…`, as the portal shows it.
fn connection_string(text: &str) -> Result<Vec<(Key, String)>, Problem> {
    let get = |wanted: &str| {
        let mut pairs = text.trim_matches('"').split(';').filter_map(|pair| pair.split_once('='));
        pairs.find(|(key, _)| key.trim().eq_ignore_ascii_case(wanted)).map(|(_, value)| value.trim().to_owned())
    };
    if get("UseDevelopmentStorage").is_some_and(|flag| flag.eq_ignore_ascii_case("true")) {
        return Ok(vec![(Key::UseEmulator, "true".into()), (Key::AccountName, "devstoreaccount1".into())]);
    }
    // One with a shared access signature names its account in the endpoint alone.
    let in_endpoint = || Some(Url::parse(&get("BlobEndpoint")?).ok()?.host_str()?.split('.').next()?.to_owned());
    let account = get("AccountName").or_else(in_endpoint);
    let account = account.ok_or("AZURE_STORAGE_CONNECTION_STRING has neither AccountName nor BlobEndpoint")?;
    let endpoint =
        get("BlobEndpoint").or(get("EndpointSuffix").map(|suffix| format!("https://{account}.blob.{suffix}")));
    let settings = [
        (Key::AccountName, Some(account)),
        (Key::Endpoint, endpoint),
        (Key::AccessKey, get("AccountKey")),
        (Key::SasKey, get("SharedAccessSignature")),
    ];
    Ok(settings.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The account, the container and the endpoint. Nothing is sent.
    fn chosen(url: &str, connection_string: &str) -> String {
        let variables = [
            ("AZURE_STORAGE_CONNECTION_STRING", connection_string),
            ("AZURE_STORAGE_ACCOUNT", "single"),
            ("AZURE_STORAGE_KEY", "a2V5"),
        ];
        let variables = variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        let store = store(&url.parse().unwrap(), &variables).unwrap();
        let shown = format!("{store:?}");
        format!("{store} {}", shown.split("Domain(\"").nth(1).unwrap().split('"').next().unwrap())
    }

    #[test]
    fn the_account_is_the_urls_then_the_connection_strings_then_the_variables() {
        let china = "AccountName=one;AccountKey=a2V5;EndpointSuffix=core.chinacloudapi.cn";
        let signed = "BlobEndpoint=https://one.blob.core.windows.net/;SharedAccessSignature=sv=1&sig=2";
        for (url, string, account, host) in [
            ("az://lake/a", "", "single", "single.blob.core.windows.net"),
            ("az://lake/a", china, "one", "one.blob.core.chinacloudapi.cn"),
            ("az://lake/a", signed, "one", "one.blob.core.windows.net"),
            ("abfss://lake@two.dfs.core.windows.net/a", china, "two", "two.blob.core.windows.net"),
            ("wasbs://lake@two.blob.core.windows.net/a", signed, "two", "two.blob.core.windows.net"),
        ] {
            assert_eq!(chosen(url, string), format!("MicrosoftAzure {{ account: {account}, container: lake }} {host}"));
        }
    }
}
