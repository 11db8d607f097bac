//! A job's settings, worked out without SAP.

mod expressions;
mod parameters;

use std::time::Duration;

use spile::Config;
use spile::job::settings::{Changes, Format, Source, TableSource, Write, assignment};
use spile::job::{Job, Overrides};

use crate::sap::assert_mentions;

/// Five lines.
const SYSTEM: &str = "[systems.erp]\nashost = 'h'\nsysnr = 0\nclient = 100\nuser = 'U'\n";

/// Arguments such as `param A=1` and `set to=x`.
fn overrides(arguments: &[&str]) -> Overrides {
    let of =
        |kind| arguments.iter().filter_map(|text| text.strip_prefix(kind)).map(|t| assignment(t).unwrap()).collect();
    Overrides { params: of("param "), set: of("set ") }
}

/// For a run that starts late on 14 July 2024 in UTC, which is the 15th in Berlin.
fn resolve(config: &Config, name: &str, arguments: &[&str]) -> Result<Job, String> {
    let now = "2024-07-14T22:30:45.123Z".parse().unwrap();
    Job::resolve(config, name, &overrides(arguments), now).map_err(|error| error.to_string())
}

/// The job `orders`, whose `keys` start on line 10.
fn job(keys: &str, arguments: &[&str]) -> Result<Job, String> {
    let text = format!("{SYSTEM}[defaults]\nlake_root = '/lake'\ntimezone = 'Europe/Berlin'\n[jobs.orders]\n{keys}");
    resolve(&Config::parse(&text, None).map_err(|error| error.to_string())?, "orders", arguments)
}

fn table(job: Job) -> TableSource {
    let Source::Table(table) = job.source else { panic!("{job:?}") };
    table
}

const LAYERED: &str = r#"
[defaults]
system = "ERP"
lake_root = "s3://lake-prod/sap"
compression = "zstd"
incremental.overlap = "2h"

[env.qa]
defaults.lake_root = "az://lake-qa/"
jobs.items.incremental.overlap = "1d 12h"

[jobs.items]
table = "vbap"
incremental = { created = "erdat", changed = "AEDAT" }
to = "sales/items"
max_date_replacement = 2999-12-31

[jobs.Customers]
table = "KNA1"
columns = "KUNNR, NAME1"

[jobs.totals]
sql = """
SELECT 1
FROM lake.items"""
to = 'reports\totals'
"#;

#[test]
fn defaults_lie_under_a_job_and_the_environment_and_command_line_over_it() {
    let [prod, qa] = [None, Some("QA")].map(|env| Config::parse(&format!("{SYSTEM}{LAYERED}"), env).unwrap());
    let seen = |config, arguments| {
        let job = resolve(config, "ITEMS", arguments).unwrap();
        assert_eq!((job.write, job.format, job.system.as_str()), (Write::Merge, Format::Delta, "erp"));
        let (to, incremental) = (job.to.to_string(), table(job).incremental.unwrap());
        assert_eq!(
            incremental.changes,
            Changes::Dates { created: Some("ERDAT".into()), changed: vec!["AEDAT".into()] }
        );
        (to, incremental.overlap.unwrap())
    };
    assert_eq!(seen(&prod, &[]), ("s3://lake-prod/sap/sales/items".into(), Duration::from_hours(2)));
    assert_eq!(seen(&qa, &[]), ("az://lake-qa/sales/items".into(), Duration::from_hours(36)));
    let set = ["set to=/first", "set TO=/tmp/items", "set incremental.overlap=90 min"];
    assert_eq!(seen(&qa, &set), ("/tmp/items".into(), Duration::from_mins(90)));

    let customers = resolve(&prod, "customers", &[]).unwrap();
    assert_eq!((customers.to.to_string().as_str(), customers.write), ("s3://lake-prod/sap/Customers", Write::Replace));
    assert!(resolve(&prod, "customers", &["set columns=*"]).unwrap().columns.is_empty());
    assert_eq!(customers.columns, ["KUNNR", "NAME1"]);
    assert_eq!(resolve(&prod, "customers", &[r#"set columns=["A", "B"]"#]).unwrap().columns, ["A", "B"]);
    assert_eq!(resolve(&prod, "totals", &[]).unwrap().to.to_string(), "s3://lake-prod/sap/reports/totals");
    assert!(table(resolve(&prod, "items", &["set incremental=false"]).unwrap()).incremental.is_none());
}

#[test]
fn a_file_from_windows_gives_the_same_jobs_and_the_same_line_numbers() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("spile.toml");
    let clean = format!("{SYSTEM}{LAYERED}[jobs.bad]\ntable = 'T'\nwrite = 'mrege'\n");
    let windows = format!("\u{feff}{clean}").replace('\n', "\r\n");
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let seen = [clean.into_bytes(), windows.into_bytes(), utf16].map(|bytes| {
        std::fs::write(&path, bytes).unwrap();
        let config = Config::load(Some(&path), None).unwrap();
        let local = resolve(&config, "totals", &["set lake_root=lake"]).unwrap();
        assert_eq!(local.to.to_string(), folder.path().join("lake/reports/totals").display().to_string());
        assert_eq!(resolve(&config, "items", &[]).unwrap().options, [("max_date_replacement", "2999-12-31".into())]);
        let fault = format!("{}: line 34: jobs.bad.write cannot be \"mrege\"; did you mean merge?", path.display());
        assert_eq!(resolve(&config, "bad", &[]).unwrap_err(), fault);
        format!("{:?}", local.source)
    });
    assert!(seen[0] == seen[1] && seen[1] == seen[2], "{seen:?}");
}

#[test]
fn slips_are_named_with_their_line_and_key() {
    for (keys, expected) in [
        ("tabel = 'VBAK'", "line 10: jobs.orders.tabel is an unknown key; did you mean table?"),
        ("to = 'x'", "line 9: jobs.orders has no source; give one of table, "),
        ("table = 'T'\nfilter = 'A = 1'", "line 11: jobs.orders.filter is an unknown key; did you mean where?"),
        ("table = 'T'\nTable = 'U'", "line 11: jobs.orders.Table stands twice"),
        ("table = 'T'\nsql = 'SELECT 1'", "a job has one source"),
        ("sql = 'SELECT 1'\nincremental.created = 'A'", "line 11: jobs.orders.incremental goes with table"),
        ("sql = 'SELECT 1'\nwrite = 'merge'", "line 9: jobs.orders.key is missing"),
        (
            "table = 'T'\nsystem = 'epr'",
            "line 11: jobs.orders.system names epr, which is not defined; did you mean erp?",
        ),
        ("table = 'T'\n[jobs.orders.incremental]\ncraeted = 'A'", "line 12: jobs.orders.incremental.craeted is an"),
        ("table = 'T'\nincremental.created = 'A'\nwrite = 'replace'", "line 12: jobs.orders.write = \"replace\" with"),
        ("table = 'T'\nincremental = { created = 'A', overlap = 2 }", "overlap takes a duration with its unit"),
        ("table = 'T'\nwrite = 'merge'\nformat = 'parquet'", "line 12: jobs.orders.format"),
        ("table = 'T'\nmax_file_size = '1 XB'", "line 11: jobs.orders.max_file_size takes a size"),
        ("table = 'T'\ntimezone = 'Europe/Berln'", "did you mean Europe/Berlin?"),
        ("table = 'T'\nto = 's3:/lake/t'", "line 11: jobs.orders.to is refused: a cloud location starts with s3://"),
        ("table = 'T'\nmin_date_replacement = 'never'", "line 11: jobs.orders.min_date_replacement"),
        ("table = 'T'\nmin_date_replacement = null", "put text in quotes"),
        ("table = VBAK", "line 10: table: "),
        ("table = “VBAK”", "replace the curly quotes"),
        ("table = 'T'\nwhere = \"A = '#{ X(\"y\") }#'\"", "'''three single quotes'''"),
        ("table = 'T'\n[systems.qa]\nashost = 'h'\nsysnr = 0\nclient = 1000", "line 14: [systems.qa]: client takes"),
    ] {
        assert_mentions(&job(keys, &[]).unwrap_err(), &[expected]);
    }
    assert_eq!(job("table = 'T'", &["set wirte=x"]).unwrap_err(), "--set wirte is an unknown key; did you mean write?");
}

#[test]
fn sizes_take_units() {
    for (text, bytes) in [("5000", 5_000), ("'128MB'", 128_000_000), ("'1.5 gib'", 3 << 29), ("1_000", 1_000)] {
        assert_eq!(job(&format!("table = 'T'\nmax_file_size = {text}"), &[]).unwrap().max_file_size, Some(bytes));
    }
}

#[test]
fn jobs_are_picked_by_name_or_pattern_in_the_order_of_the_file() {
    let config = Config::parse(&format!("{SYSTEM}{LAYERED}"), None).unwrap();
    let select = |patterns: &[&str]| Job::select(&config, &Vec::from_iter(patterns.iter().map(|p| p.to_string())));
    assert_eq!(select(&[]).unwrap(), ["items", "Customers", "totals"]);
    assert_eq!(select(&["tot*", "*TO*", "items"]).unwrap(), ["items", "Customers", "totals"]);
    assert_eq!(select(&["customers"]).unwrap(), ["Customers"]);
    assert_eq!(select(&["items", "totlas"]).unwrap_err().to_string(), "there is no job totlas; did you mean totals?");
    let mistyped = Config::parse(&format!("{SYSTEM}{LAYERED}[env.dev.jobs.itmes]\nto = 'x'"), Some("dev")).unwrap();
    let refusal = Job::select(&mistyped, &["items".into()]).unwrap_err().to_string();
    assert_mentions(&refusal, &["env.dev.jobs.itmes has no source", "did you mean items?"]);
    assert_mentions(&select(&["x*"]).unwrap_err().to_string(), &["there are items, Customers, totals"]);
}

#[test]
fn jobs_of_one_run_use_every_parameter_and_share_no_folder() {
    let together = |second: &str, arguments: &[&str]| {
        let jobs = ["table = 'T'\nparams.Plant = '1'\nto = 'a'", second].map(|keys| job(keys, arguments).unwrap());
        Job::check_together(&jobs, &overrides(arguments)).map_err(|error| error.to_string())
    };
    assert_eq!(together("table = 'T'\nto = 'a@Year'", &["param plant=2", "param Year=2024"]), Ok(()));
    assert_mentions(&together("table = 'T'", &["param Plnat=2"]).unwrap_err(), &["Plnat", "did you mean Plant?"]);
    for to in ["a", "./a/", "a/b", "b/../a"] {
        assert_mentions(&together(&format!("table = 'T'\nto = '{to}'"), &[]).unwrap_err(), &["its own folder"]);
    }
}
