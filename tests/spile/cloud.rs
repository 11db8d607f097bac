//! Cloud storage, against MinIO and Azurite on the loopback interface.
//!
//! Every client gets an endpoint and keys. Without them it would ask its cloud's metadata address.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::Value;
use spile::sim::Simulator;
use tempfile::TempDir;

use crate::desk::SPILE;
use crate::peers::python_path;
use crate::sap::{assert_mentions, generation};

const ACCOUNT: &str = "spiletest";
/// Base64, as Azure needs it.
const KEY: &str = "c3BpbGUtdGVzdC1rZXk=";
const WRONG_KEY: &str = "d3JvbmctdGVzdC1rZXk=";
const ORDERS: &str = "SELECT vbeln, erdat, netwr, vkorg FROM demo.vbak";
const COLUMNS: [&str; 4] = ["vbeln", "erdat", "netwr", "vkorg"];

type Variables = Vec<(&'static str, String)>;

/// An emulator with the empty buckets `lake` and `other`, and a working directory.
struct Cloud {
    scheme: &'static str,
    port: u16,
    server: Child,
    folder: TempDir,
}

impl Cloud {
    fn start(scheme: &'static str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut command;
        if scheme == "s3" {
            command = Command::new(".emulators/minio/bin/minio");
            command.args(["server", "--address", &format!("127.0.0.1:{port}")]).arg(folder.path().join("minio"));
            command.envs([("MINIO_ROOT_USER", ACCOUNT), ("MINIO_ROOT_PASSWORD", KEY)]).env("HOME", folder.path());
            command.envs(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"].map(|name| (name, "off")));
        } else {
            command = Command::new(".emulators/azurite/node_modules/.bin/azurite-blob");
            command.args(["--disableTelemetry", "--skipApiVersionCheck", "--silent", "--blobHost", "127.0.0.1"]);
            command.args(["--blobPort", &port.to_string(), "--location"]).arg(folder.path());
            command.env("AZURITE_ACCOUNTS", format!("{ACCOUNT}:{KEY}"));
        }
        let server =
            command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect(".ci/run installs the emulators");
        let cloud = Self { scheme, port, server, folder };
        let is_up = (0..1200).any(|_| {
            std::thread::sleep(Duration::from_millis(100));
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        assert!(is_up, "the {scheme} emulator did not start");
        cloud.peer(&["create", "lake", "other"]);
        cloud
    }

    /// The sorted lines that pyarrow or deltalake prints.
    fn peer(&self, arguments: &[&str]) -> Vec<String> {
        let mut command = Command::new(python_path());
        command.args(["tests/peers/cloud.py", self.scheme, &self.port.to_string(), ACCOUNT, KEY]).args(arguments);
        command.env_clear().env("HOME", self.folder.path()).env("AWS_EC2_METADATA_DISABLED", "true");
        outcome(command).unwrap()
    }

    fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}{}", self.port, if self.scheme == "s3" { "".into() } else { format!("/{ACCOUNT}") })
    }

    fn variables(&self, key: &str) -> Variables {
        let names = match self.scheme {
            "s3" => ["AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"],
            _ => ["AZURE_STORAGE_ENDPOINT", "AZURE_STORAGE_ACCOUNT", "AZURE_STORAGE_KEY"],
        };
        names.into_iter().zip([self.endpoint(), ACCOUNT.into(), key.into()]).collect()
    }

    /// `CLOUD` in the statement stands for the scheme.
    fn sql_with(&self, variables: Variables, sql: &str) -> Result<Vec<String>, String> {
        let lines = spile(&self.folder, variables, &["sql", "--format", "csv", &sql.replace("CLOUD", self.scheme)])?;
        Ok(crate::sap::sorted(lines[1..].into()))
    }

    fn sql(&self, sql: &str) -> Vec<String> {
        self.sql_with(self.variables(KEY), sql).unwrap_or_else(|error| panic!("{error}, in {sql}"))
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
}

impl Drop for Cloud {
    fn drop(&mut self) {
        self.server.kill().and_then(|()| self.server.wait()).ok();
    }
}

fn spile(folder: &TempDir, variables: Variables, arguments: &[&str]) -> Result<Vec<String>, String> {
    let mut command = Command::new(SPILE);
    command.args(arguments).current_dir(folder).env_clear().envs(variables);
    command.env("HOME", folder.path()).env("PATH", "/usr/bin:/bin");
    outcome(command)
}

fn outcome(mut command: Command) -> Result<Vec<String>, String> {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    if output.status.success() { Ok(stdout.lines().map(String::from).collect()) } else { Err(stderr) }
}

fn copies_and_reads(cloud: &Cloud) {
    let orders = cloud.sql(ORDERS);
    assert!(orders.len() > 100);
    cloud.sql(&format!(
        "COPY ({ORDERS}) TO 'CLOUD://lake/orders.parquet';
         COPY ({ORDERS}) TO 'CLOUD://lake/by org/' PARTITIONED BY (vkorg);
         COPY (SELECT vbeln FROM demo.vbak) TO 'CLOUD://other/orders.csv'"
    ));
    for path in ["lake/orders.parquet", "lake/by org/"] {
        assert_eq!(cloud.peer(&[&["parquet", path.trim_end_matches('/')], &COLUMNS[..]].concat()), orders, "{path}");
        assert_eq!(cloud.sql(&ORDERS.replace("demo.vbak", &format!("'CLOUD://{path}'"))), orders, "{path}");
    }
    let both = "SELECT count(*) FROM 'CLOUD://lake/orders.parquet' JOIN 'CLOUD://other/orders.csv' USING (vbeln)";
    assert_eq!(cloud.sql(both), [orders.len().to_string()]);

    // 20 MB, which go up in three parts.
    cloud.sql("COPY (SELECT value, repeat('x', 10000) AS text FROM range(2000)) TO 'CLOUD://lake/large.csv'");
    assert_eq!(cloud.sql("SELECT sum(value), sum(length(text)) FROM 'CLOUD://lake/large.csv'"), ["1999000,20000000"]);

    for (key, sql, parts) in [
        (KEY, "COPY (SELECT 1) TO 'CLOUD://lake/by org/'", &["is not empty"][..]),
        (KEY, "COPY (SELECT 1) TO 'CLOUD://absent/a.parquet'", &["absent", "404"]),
        (KEY, "SELECT * FROM 'CLOUD://lake/absent.parquet'", &["no such file"]),
        (WRONG_KEY, "COPY (SELECT 1) TO 'CLOUD://lake/a.parquet'", &["403"]),
        (WRONG_KEY, "SELECT * FROM 'CLOUD://lake/orders.parquet'", &["403"]),
    ] {
        let message = cloud.sql_with(cloud.variables(key), sql).unwrap_err();
        assert_mentions(&message, parts);
        assert!(!message.contains(key), "{message}");
    }
}

const JOBS: &str = "
[defaults]
lake_root = 'CLOUD://lake/sap data'
columns = ['KUNNR', 'NAME1', 'LAND1']
[jobs.replaced]
table = 'KNA1'
[jobs.merged]
table = 'KNA1'
write = 'merge'
deletes = true
partition_by = ['LAND1']
[jobs.joined]
sql = 'SELECT r.* FROM lake.replaced r JOIN lake.merged m ON r.kunnr = m.kunnr AND r.name1 = m.name1'
to = 'CLOUD://other/joined'
format = 'delta'
";

fn runs_jobs(cloud: &Cloud) {
    let sap = Simulator::start(generation(3)).unwrap();
    cloud.write("spile.toml", &(sap.config_toml() + &JOBS.replace("CLOUD", cloud.scheme)));
    let customer = |number, name| [("KUNNR", number), ("NAME1", name), ("LAND1", "DE")];
    sap.change("KNA1", &[&customer("CHANGED", "Before"), &customer("GONE", "Gone")], &[]).unwrap();
    let run = || {
        let lines = spile(&cloud.folder, cloud.variables(KEY), &["run", "--format", "json"]).unwrap();
        let customers = cloud.sql("SELECT kunnr, land1, name1 FROM sim.kna1");
        let customers = Vec::from_iter(customers.iter().map(|row| row.replace('"', "")));
        for (format, path) in
            [("parquet", "lake/sap data/replaced"), ("delta", "lake/sap data/merged"), ("delta", "other/joined")]
        {
            assert_eq!(cloud.peer(&[format, path, "kunnr", "land1", "name1"]), customers, "{path}");
        }
        let mut reports = lines.iter().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let merged = reports.find(|report| report["job"] == "merged").unwrap();
        (
            ["inserted", "updated", "deleted", "unchanged"].map(|key| merged[key].as_u64().unwrap()),
            customers.len() as u64,
        )
    };
    let (counts, all) = run();
    assert_eq!(counts, [all, 0, 0, 0]);
    sap.change("KNA1", &[&customer("CHANGED", "After"), &customer("NEW", "New")], &[&[("KUNNR", "GONE")]]).unwrap();
    assert_eq!(run(), ([1, 1, 1, all - 2], all));
    spile(&cloud.folder, cloud.variables(KEY), &["verify", "merged", "replaced"]).unwrap();

    let read = sap.stats().rows_read;
    assert_mentions(&spile(&cloud.folder, cloud.variables(WRONG_KEY), &["run", "merged"]).unwrap_err(), &["403"]);
    assert_eq!(sap.stats().rows_read, read, "SAP was read for a target that cannot be written");
}

#[test]
#[ignore = "needs MinIO, and Python with pyarrow and deltalake"]
fn jobs_replace_and_merge_in_s3() {
    runs_jobs(&Cloud::start("s3"));
}

#[test]
#[ignore = "needs Azurite, and Python with pyarrow and deltalake"]
fn jobs_replace_and_merge_in_azure() {
    runs_jobs(&Cloud::start("az"));
}

#[test]
#[ignore = "needs MinIO, and Python with pyarrow"]
fn sql_writes_and_reads_s3_with_keys_from_variables_profiles_and_programs() {
    let cloud = Cloud::start("s3");
    copies_and_reads(&cloud);
    let endpoint = cloud.endpoint();
    cloud.write("keys.json", &format!(r#"{{"Version":1,"AccessKeyId":"{ACCOUNT}","SecretAccessKey":"{KEY}"}}"#));
    let keys = |name, key| format!("[{name}]\r\naws_access_key_id = {ACCOUNT}\r\naws_secret_access_key={key}\r\n");
    cloud.write(".aws/credentials", &(keys("default", KEY) + &keys("wrong", WRONG_KEY)));
    cloud.write(
        ".aws/config",
        &format!(
            "# Made by hand\n[default]\nendpoint_url = {endpoint}\ns3 =\n  addressing_style = path\n\
             [profile wrong]\nendpoint_url = {endpoint}\n\
             [profile program]\nendpoint_url = {endpoint}\ncredential_process = cat \"keys.json\"\n"
        ),
    );
    // Should a profile not be read, the request for a machine's role stays with the emulator.
    let guard = [("AWS_METADATA_ENDPOINT", endpoint.clone())];
    let count = |profile: &str, more: Variables| {
        let variables = [&guard[..], &[("AWS_PROFILE", profile.into())], &more].concat();
        cloud.sql_with(variables, "SELECT count(*) > 0 FROM 's3://lake/orders.parquet'")
    };
    assert_eq!(count("", vec![]).unwrap(), ["true"]);
    assert_eq!(count("program", vec![]).unwrap(), ["true"]);
    assert_eq!(count("wrong", cloud.variables(KEY)).unwrap(), ["true"]);
    assert_mentions(&count("wrong", vec![]).unwrap_err(), &["403"]);
    assert_mentions(&count("absent", vec![("AWS_ENDPOINT_URL", endpoint)]).unwrap_err(), &["AWS_PROFILE names absent"]);
}

#[test]
#[ignore = "needs Azurite, and Python with pyarrow"]
fn sql_writes_and_reads_azure_with_a_key_or_a_connection_string() {
    let cloud = Cloud::start("az");
    copies_and_reads(&cloud);
    let sql = format!(
        "SELECT count(*) > 0 FROM 'abfss://lake@{ACCOUNT}.dfs.core.windows.net/orders.parquet'
         JOIN 'abfss://other@{ACCOUNT}.dfs.core.windows.net/orders.csv' USING (vbeln)"
    );
    let count = |secret: &str| {
        let string = format!("AccountName={ACCOUNT};{secret};BlobEndpoint={};", cloud.endpoint());
        let guards = [("AZURE_STORAGE_ENDPOINT", cloud.endpoint()), ("AZURE_MSI_ENDPOINT", cloud.endpoint())];
        cloud.sql_with([&guards[..], &[("AZURE_STORAGE_CONNECTION_STRING", string)]].concat(), &sql)
    };
    assert_eq!(count(&format!("AccountKey={KEY}")).unwrap(), ["true"]);
    let refusal = count("SharedAccessSignature=sv=2022-11-02&sp=r&sr=c&se=2099-01-01&sig=Tr0ub4dor").unwrap_err();
    assert!(refusal.contains("403") && !refusal.contains("Tr0ub4dor"), "{refusal}");
}

/// There is no emulator to be had, so this shows only where the request goes.
#[test]
fn a_copy_to_google_puts_its_file_in_the_bucket() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let account = serde_json::json!({
        "gcs_base_url": format!("http://{}", listener.local_addr().unwrap()),
        "disable_oauth": true, "client_email": "", "private_key": "", "private_key_id": "",
    });
    let endpoint = account["gcs_base_url"].as_str().unwrap().into();
    let server = std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let request = Vec::from_iter(lines.take_while(|line| line != "42"));
        stream.write_all(b"HTTP/1.1 200 OK\r\nETag: \"1\"\r\nContent-Length: 0\r\n\r\n").unwrap();
        request
    });
    let variables = vec![("GOOGLE_BASE_URL", endpoint), ("GOOGLE_SERVICE_ACCOUNT_KEY", account.to_string())];
    spile(&tempfile::tempdir().unwrap(), variables, &["sql", "COPY (SELECT 42 AS n) TO 'gs://lake/n.csv'"]).unwrap();
    let request = server.join().unwrap();
    assert_eq!([&request[0], &request[request.len() - 1]], ["PUT /lake/n%2Ecsv HTTP/1.1", "n"]);
}
