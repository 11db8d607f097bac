//! `COPY`: its targets, its options, and what a failure leaves behind.

use std::sync::{Arc, Mutex};

use arrow::array::{Int64Array, RecordBatch};
use arrow::datatypes::SchemaRef;
use arrow::util::display::array_value_to_string;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::{SendableRecordBatchStream, SessionStateBuilder, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use datafusion::prelude::SessionContext;
use futures::channel::mpsc;
use futures::{SinkExt, StreamExt, TryStreamExt};
use object_store::ObjectStore;
use object_store::memory::InMemory;
use parquet::basic::Compression;
use parquet::file::reader::{FileReader, SerializedFileReader};
use tempfile::TempDir;

/// A session with an empty folder, `@` in SQL, and an empty store, `mem://lake`.
struct Lake {
    context: SessionContext,
    folder: TempDir,
    store: Arc<InMemory>,
}

impl Lake {
    fn new() -> Self {
        let mut state = SessionStateBuilder::new().with_default_features().build();
        spile::sql::copy::register(&mut state).unwrap();
        let context = SessionContext::new_with_state(state).enable_url_table();
        let store = Arc::new(InMemory::new());
        context.register_object_store(ObjectStoreUrl::parse("mem://lake").unwrap().as_ref(), store.clone());
        Self { context, folder: tempfile::tempdir().unwrap(), store }
    }

    /// The result's rows, with `|` between cells.
    async fn try_sql(&self, sql: &str) -> Result<Vec<String>> {
        let state = self.context.state();
        let sql = sql.replace('@', self.folder.path().to_str().unwrap());
        let mut statement = state.sql_to_statement(&sql, &Default::default())?;
        spile::sql::copy::prepare(&mut statement, &state)?;
        let batches =
            self.context.execute_logical_plan(state.statement_to_plan(statement).await?).await?.collect().await?;
        let line = |batch: &RecordBatch, row| {
            batch
                .columns()
                .iter()
                .map(|column| array_value_to_string(column, row).unwrap())
                .collect::<Vec<_>>()
                .join("|")
        };
        Ok(batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |row| line(batch, row))).collect())
    }

    async fn sql(&self, sql: &str) -> Vec<String> {
        self.try_sql(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    async fn assert_fails(&self, sql: &str, message: &str) {
        let error = self.try_sql(sql).await.unwrap_err().to_string();
        assert!(error.contains(message), "{sql}: {error}");
    }

    /// Every file in the folder and the store, hidden ones too.
    async fn files(&self) -> Vec<String> {
        let mut files: Vec<_> = self.store.list(None).map_ok(|o| o.location.to_string()).try_collect().await.unwrap();
        files.extend(crate::desk::file_names(self.folder.path()));
        files.sort();
        files
    }

    /// Makes a table `feed` of whatever is sent, for one query. A send returns once the query has taken it.
    fn feed(&self) -> mpsc::Sender<Result<RecordBatch>> {
        let (sender, receiver) = mpsc::channel(0);
        let schema = numbers().schema();
        let feed = Arc::new(Feed(schema.clone(), Mutex::new(Some(receiver))));
        self.context.deregister_table("feed").unwrap();
        self.context.register_table("feed", Arc::new(StreamingTable::try_new(schema, vec![feed]).unwrap())).unwrap();
        sender
    }
}

#[derive(Debug)]
struct Feed(SchemaRef, Mutex<Option<mpsc::Receiver<Result<RecordBatch>>>>);

impl PartitionStream for Feed {
    fn schema(&self) -> &SchemaRef {
        &self.0
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        Box::pin(RecordBatchStreamAdapter::new(self.0.clone(), self.1.lock().unwrap().take().unwrap()))
    }
}

fn numbers() -> RecordBatch {
    let column = Arc::new(Int64Array::from_iter_values(0..40));
    RecordBatch::try_from_iter([("n", column.clone() as _), ("k", column as _)]).unwrap()
}

const ROOTS: [&str; 2] = ["@", "mem://lake"];

#[tokio::test]
async fn files_and_folders_are_written_as_users_name_them() {
    for root in ROOTS {
        for (target, format, file) in [
            ("a/b/orders.parquet", "", "a/b/orders.parquet"),
            ("a b/orders.parquet", "STORED AS PARQUET", "a b/orders.parquet"),
            ("a/orders/", "", "a/orders/part-"),
            ("a/orders", "", "a/orders/part-"),
            ("a/orders/", "STORED AS PARQUET", "a/orders/part-"),
            ("a/orders", "STORED AS PARQUET", "a/orders/part-"),
        ] {
            let lake = Lake::new();
            assert_eq!(lake.sql(&format!("COPY (VALUES (1, 'x')) TO '{root}/{target}' {format}")).await, ["1"]);
            let files = lake.files().await;
            assert!(matches!(&files[..], [only] if only.starts_with(file)), "{target}: {files:?}");
            assert_eq!(lake.sql(&format!("SELECT * FROM '{root}/{}'", files[0])).await, ["1|x"]);
        }
    }
}

#[tokio::test]
async fn order_is_kept_and_repeated_names_are_numbered() {
    let lake = Lake::new();
    let join = "SELECT * FROM range(20000) a JOIN range(20000) b ON a.value = b.value ORDER BY a.value DESC";
    lake.sql(&format!("COPY ({join}) TO '@/x.parquet'")).await;
    let expected: Vec<_> = (0..20_000).rev().map(|n| format!("{n}|{n}")).collect();
    assert_eq!(lake.sql("SELECT value, value_1 FROM '@/x.parquet'").await, expected);
}

#[tokio::test]
async fn an_empty_result_is_a_file_with_the_columns() {
    let lake = Lake::new();
    for (target, rest) in [("@/x.parquet", ""), ("@/y/", ""), ("@/z/", "PARTITIONED BY (k)"), ("@/x.csv", "")] {
        lake.sql(&format!("COPY (SELECT 1 AS n, 2 AS k WHERE false) TO '{target}' {rest}")).await;
        assert_eq!(lake.sql(&format!("SELECT count(n), count(k) FROM '{target}'")).await, ["0|0"]);
    }
}

#[tokio::test]
async fn a_folder_with_files_is_refused_before_anything_is_read() {
    for root in ROOTS {
        let lake = Lake::new();
        lake.sql(&format!("COPY (VALUES (1)) TO '{root}/out/deep/earlier.csv'")).await;
        let feed = lake.feed();
        for format in ["PARQUET", "CSV", "JSON"] {
            lake.assert_fails(&format!("COPY feed TO '{root}/out' STORED AS {format}"), "is not empty").await;
        }
        assert!(!feed.is_closed());
        assert_eq!(lake.files().await, ["out/deep/earlier.csv"]);
    }
}

#[tokio::test]
async fn an_empty_folder_is_filled_and_its_table_sees_the_rows() {
    let lake = Lake::new();
    std::fs::create_dir(lake.folder.path().join("out")).unwrap();
    lake.sql("CREATE EXTERNAL TABLE t (n BIGINT) STORED AS PARQUET LOCATION '@/out/'").await;
    assert_eq!(lake.sql("SELECT count(*) FROM t").await, ["0"]);
    lake.sql("COPY (SELECT 1 AS n) TO '@/out'").await;
    assert_eq!(lake.sql("SELECT n FROM t").await, ["1"]);
    lake.sql("INSERT INTO t VALUES (2)").await;
    assert_eq!(lake.sql("SELECT n FROM t ORDER BY n").await, ["1", "2"]);
    assert_eq!(lake.files().await.len(), 2);
}

#[tokio::test]
async fn a_failed_or_cancelled_copy_changes_nothing() {
    let targets =
        ["x.parquet'", "new.csv'", "out/'", "out/' PARTITIONED BY (k)", "out/' STORED AS JSON PARTITIONED BY (k)"];
    for root in ROOTS {
        let lake = Lake::new();
        lake.sql(&format!("COPY (VALUES ('earlier')) TO '{root}/x.parquet'")).await;
        for (target, cancel) in targets.iter().flat_map(|target| [(target, false), (target, true)]) {
            let mut feed = lake.feed();
            let sql = format!("COPY feed TO '{root}/{target}");
            let fail = async {
                for _ in 0..3 {
                    feed.send(Ok(numbers())).await.unwrap();
                }
                let mut visible = lake.files().await;
                visible.retain(|file| !file.starts_with('.'));
                assert_eq!(visible, ["x.parquet"], "during {sql}");
                if !cancel {
                    feed.send(Err(DataFusionError::Execution("connection lost".into()))).await.unwrap();
                    std::future::pending::<()>().await;
                }
            };
            tokio::select! {
                () = lake.assert_fails(&sql, "Execution error: connection lost") => {}
                () = fail => {}
            }
            assert_eq!(lake.files().await, ["x.parquet"], "after {sql}");
        }
        assert_eq!(lake.sql(&format!("SELECT * FROM '{root}/x.parquet'")).await, ["earlier"]);
        lake.sql(&format!("COPY (VALUES ('later')) TO '{root}/x.parquet'")).await;
        assert_eq!(lake.sql(&format!("SELECT * FROM '{root}/x.parquet'")).await, ["later"]);
    }
}

#[tokio::test]
async fn a_copy_that_is_overtaken_withdraws_its_files() {
    for root in ROOTS {
        let lake = Lake::new();
        let mut feed = lake.feed();
        let overtake = async {
            feed.send(Ok(numbers())).await.unwrap();
            lake.sql(&format!("COPY (VALUES (1)) TO '{root}/out/'")).await;
            feed.close_channel();
        };
        let slow = format!("COPY feed TO '{root}/out/' PARTITIONED BY (k)");
        tokio::join!(lake.assert_fails(&slow, "is not empty"), overtake);
        assert_eq!(lake.files().await.len(), 1);
    }
}

#[tokio::test]
async fn partition_values_stay_text() {
    for root in ROOTS {
        let lake = Lake::new();
        let values = "VALUES (1, 'a/b'), (2, '..'), (3, ''), (4, NULL), (5, '%2F'), (6, 'Köln = 1'), (7, '0010')";
        lake.sql(&format!("COPY (SELECT * FROM ({values}) t(n, k)) TO '{root}/out' PARTITIONED BY (k)")).await;
        let files = lake.files().await;
        let folders: Vec<_> = files.iter().map(|file| file.rsplit_once('/').unwrap().0).collect();
        let expected = ["%252F", ".%2E", "", "0010", "K%C3%B6ln%20%3D%201", "__HIVE_DEFAULT_PARTITION__", "a%2Fb"];
        assert_eq!(folders, expected.map(|value| format!("out/k={value}")));
        let table = format!("t (n BIGINT, k VARCHAR) STORED AS PARQUET PARTITIONED BY (k) LOCATION '{root}/out/'");
        lake.sql(&format!("CREATE EXTERNAL TABLE {table}")).await;
        let read = lake.sql("SELECT coalesce(k, 'null') FROM t ORDER BY n").await;
        assert_eq!(read, ["a/b", "..", "", "null", "%2F", "Köln = 1", "0010"]);
    }
}

#[tokio::test]
async fn hundreds_of_mixed_partitions_give_one_ordered_file_each() {
    let lake = Lake::new();
    let rows = "SELECT value AS n, value % 500 AS k FROM range(20000) ORDER BY n DESC";
    assert_eq!(lake.sql(&format!("COPY ({rows}) TO 'mem://lake/out' PARTITIONED BY (k)")).await, ["20000"]);
    assert_eq!(lake.files().await.len(), 500);
    for k in (0..500).step_by(37) {
        let expected: Vec<_> = (0..40).rev().map(|n| (n * 500 + k).to_string()).collect();
        assert_eq!(lake.sql(&format!("SELECT n FROM 'mem://lake/out/k={k}/'")).await, expected);
    }
}

#[tokio::test]
async fn a_large_file_is_uploaded_in_parts() {
    let lake = Lake::new();
    let rows = "SELECT value, repeat('x', 100000) || value AS text FROM range(200)";
    lake.sql(&format!("COPY ({rows}) TO 'mem://lake/x.parquet' OPTIONS (compression none, max_row_group_size 30)"))
        .await;
    assert!(lake.store.list(None).next().await.unwrap().unwrap().size > 20_000_000);
    assert_eq!(
        lake.sql("SELECT count(*) FROM 'mem://lake/x.parquet' WHERE substr(text, 100001) = value").await,
        ["200"]
    );
}

#[tokio::test]
async fn options_are_followed_or_refused() {
    let lake = Lake::new();
    let copy = |options: &str| format!("COPY (SELECT value AS n FROM range(5)) TO '@/x.parquet' {options}");
    let compression = async |options| {
        lake.sql(&copy(options)).await;
        assert_eq!(lake.sql("SELECT sum(n) FROM '@/x.parquet'").await, ["10"]);
        let file =
            SerializedFileReader::new(std::fs::File::open(lake.folder.path().join("x.parquet")).unwrap()).unwrap();
        assert!(file.metadata().file_metadata().created_by().unwrap().starts_with("spile"));
        file.metadata().row_group(0).column(0).compression()
    };
    assert!(matches!(compression("").await, Compression::ZSTD(_)));
    assert!(matches!(compression("OPTIONS (compression 'gzip')").await, Compression::GZIP(_)));
    assert_eq!(compression("OPTIONS ('format.compression' 'SNAPPY')").await, Compression::SNAPPY);
    lake.sql("SET datafusion.execution.parquet.compression = 'lz4_raw'").await;
    assert_eq!(compression("").await, Compression::LZ4_RAW);
    for (options, message) in [
        ("OPTIONS (bloom_filter_on_write true)", "has no option bloom_filter_on_write"),
        ("OPTIONS (compression 'zip')", "zip"),
        ("OPTIONS (compression 'lzo')", "lzo"),
        ("OPTIONS (max_row_group_size 0)", "max_row_group_size"),
    ] {
        lake.assert_fails(&copy(options), message).await;
    }
    lake.assert_fails("COPY (SELECT 1 AS n) TO '@/y' PARTITIONED BY (n)", "every column is a partition column").await;
    lake.assert_fails("COPY (SELECT 1) TO '@/y[1].parquet'", "is a pattern").await;
    lake.assert_fails("COPY (SELECT 1) TO '@/x.parquet/y.parquet'", "x.parquet is a file").await;
}

#[tokio::test]
async fn text_formats_keep_their_options() {
    let lake = Lake::new();
    lake.sql("COPY (SELECT 1 AS n, 'a;b' AS k) TO '@/x.csv' OPTIONS (delimiter ';')").await;
    lake.sql("COPY (SELECT 1 AS n) TO '@/x.json'").await;
    let text = |name| std::fs::read_to_string(lake.folder.path().join(name)).unwrap();
    assert_eq!([text("x.csv"), text("x.json")], ["n;k\n1;\"a;b\"\n", "{\"n\":1}\n"]);
    let format = "STORED AS CSV OPTIONS (compression gzip)";
    lake.sql(&format!("COPY (SELECT * FROM range(20000)) TO '@/x.csv.gz' {format}")).await;
    lake.sql(&format!("CREATE EXTERNAL TABLE t LOCATION '@/x.csv.gz' {format}")).await;
    assert_eq!(lake.sql("SELECT count(value) FROM t").await, ["20000"]);
}
