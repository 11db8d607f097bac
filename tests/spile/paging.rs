//! However a table is cut into pages and column groups, each row comes once and whole.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use spile::sim::{Fault, Options};

use crate::sap::{Sap, assert_mentions, generation, sorted};

/// Fields that take three calls side by side, and values for them that show the row they belong to.
const WIDE: [&str; 3] = ["A,,CHAR,300,0", "B,,CHAR,300,0", "C,,CHAR,300,0"];

fn widened(keys: impl IntoIterator<Item = String>) -> Vec<String> {
    keys.into_iter().enumerate().map(|(row, key)| format!("{key},a{row},b{row},c{row}")).collect()
}

fn systems() -> Vec<Options> {
    let linguistic = |options| Options { linguistic_collation: true, ..options };
    let clustered = Options { clustered_subsets: true, ..generation(1) };
    let wide = Options { sapds: true, ..generation(1) };
    vec![
        generation(1),
        linguistic(clustered),
        wide,
        linguistic(generation(2)),
        generation(3),
        linguistic(generation(3)),
    ]
}

/// Reads the table in pages of about ten rows: all columns, and then one.
async fn assert_reads_whole(options: Options, class: &str, keys: &[&str], rows: &[String]) {
    let sap = Sap::new(options.clone()).table_of_class(class, "/NS/ZT", &[keys, &WIDE].concat(), rows);
    sap.set("package_size", 20_000).await;
    sap.set("converts_dates", false).await;
    let expected = sorted(rows.iter().map(|row| row.replace("\\N", "")).collect());
    assert_eq!(sap.sorted("SELECT * FROM sim.\"/ns/zt\"").await, expected, "{options:?}");
    let last_cells = sorted(rows.iter().map(|row| row.rsplit(',').next().unwrap().into()).collect());
    assert_eq!(sap.sorted("SELECT c FROM sim.\"/ns/zt\"").await, last_cells, "{options:?}");
    assert!(sap.reads("/NS/ZT").iter().all(|read| read.rowskips == 0));
    sap.assert_no_dump();
}

#[tokio::test]
async fn composite_keys_of_every_type_page_exactly() {
    let keys = ["K,X,CHAR,4,0", "D,X,DATS,8,0", "N,X,INT4,10,0", "P,X,DEC,7,2"];
    let dates = ["00000000", "20230229", "20240101", "99991231", "99999999"];
    let key =
        |n: i32| format!("{},{},{},{}.50", ["", "1000", "A"][n as usize % 3], dates[n as usize % 5], n % 7 - 2, n);
    for options in systems() {
        assert_reads_whole(options, "CLUSTER", &keys, &widened((0..150).map(key))).await;
    }
}

#[tokio::test]
async fn keys_that_cannot_be_sent_as_literals_page_exactly() {
    let odd =
        ["UPPER LEFT DOOR", "a|b", "it's", "(open", "Ä", "ä", "zz", " x", "😀", &"long".repeat(20)].map(String::from);
    let key = |n: usize| format!("{}{}", odd[n % odd.len()], n);
    for options in systems() {
        assert_reads_whole(options, "POOL", &["K,X,CHAR,90,0"], &widened((0..200).map(key))).await;
    }
}

#[tokio::test]
async fn skewed_keys_page_exactly() {
    let key = |n: u64| format!("{:010}", if n < 100 { n } else { n.pow(4) });
    for options in systems() {
        assert_reads_whole(options, "TRANSP", &["K,X,CHAR,10,0"], &widened((0..250).map(key))).await;
    }
}

#[tokio::test]
async fn views_with_repeated_missing_or_null_keys_page_exactly() {
    let rows = widened((0..120).map(|n| format!("K{}", n % 5)));
    let with_nulls: Vec<_> = rows.iter().map(|row| row.replace("K3", "\\N")).collect();
    for options in systems().into_iter().filter(|options| options.generation > 1 || options.sapds) {
        assert_reads_whole(options.clone(), "VIEW", &["K,X,CHAR,4,0"], &rows).await;
        assert_reads_whole(options, "VIEW", &["K,,CHAR,4,0"], &with_nulls).await;
    }
    let sap = Sap::new(generation(1)).table_of_class("VIEW", "ZV", &[&["K,X,CHAR,4,0"], &WIDE[..]].concat(), &rows);
    assert_mentions(&sap.error("SELECT * FROM sim.zv").await, &["ZV", "no unique key", "fewer columns"]);
    assert_eq!(sap.rows("SELECT count(a) FROM sim.zv").await, ["120"]);
}

#[tokio::test]
async fn null_and_blank_in_a_views_key_sort_as_one() {
    let rows: Vec<_> = "bdgf2eABcx".chars().enumerate().map(|(n, c)| format!("{},{c}", ["", "\\N"][n % 2])).collect();
    let expected = sorted(rows.iter().map(|row| row[row.len() - 1..].into()).collect());
    for options in systems() {
        let sap = Sap::new(options).table_of_class("VIEW", "ZV", &["A,,CHAR,1,0", "B,,CHAR,1,0"], &rows);
        for package_size in [4, 8, 12] {
            sap.set("package_size", package_size).await;
            assert_eq!(sap.sorted("SELECT b FROM sim.zv").await, expected);
        }
    }
}

#[tokio::test]
async fn a_short_string_key_cuts_pages_and_one_that_cannot_dumps_once() {
    let options = Options { memory_limit_rows: Some(30), ..generation(3) };
    let rows = |first: &str| (0..100).map(|n| format!("{first},{n:03}")).collect::<Vec<_>>();
    let sap = Sap::with_settings(options, "package_size = 400\n")
        .table("ZS", &["S,X,SSTRING,20,0", "K,X,NUMC,3,0"], &rows("text"))
        .table("ZP", &["P,X,ACCP,6,0", "K,X,NUMC,3,0"], &rows(""));
    assert_eq!(sap.sorted("SELECT * FROM sim.zs").await, rows("text"));
    assert_mentions(&sap.error("SELECT * FROM sim.zp").await, &["ZP", "share the part of the key"]);
    assert_eq!(sap.sim.stats().short_dumps, 1);
}

#[tokio::test]
async fn only_the_logon_client_is_read_unless_the_table_spans_clients() {
    for number in 1..=3 {
        let sap = Sap::new(generation(number)).table("ZT", &["MANDT,X,CLNT,3,0", "K,X,CHAR,1,0"], &["100,A", "200,B"]);
        assert_eq!(sap.rows("SELECT * FROM sim.zt WHERE mandt = '100'").await, ["100,A"]);
        assert_eq!(sap.rows("SELECT count(DISTINCT mandt) > 1 FROM sim.t000").await, ["true"]);
    }
}

#[tokio::test]
async fn the_demo_tables_read_alike_on_every_generation() {
    let newest = Sap::new(generation(3));
    for options in [generation(1), generation(2), Options { bods: true, ..generation(1) }] {
        let sap = Sap::new(options);
        sap.set("package_size", 600_000).await;
        for table in ["vbak", "kna1", "mara", "bkpf", "bseg", "t000", "t001", "tcurx", "cdhdr", "dd02v"] {
            let sql = format!("SELECT * FROM sim.{table}");
            let expected = newest.sorted(&sql).await;
            assert!(!expected.is_empty() && sap.sorted(&sql).await == expected, "{table}");
        }
        sap.assert_no_dump();
    }
}

#[tokio::test]
async fn a_limit_reads_only_its_rows() {
    let sap = Sap::new(Options { scale: 5_000_000, ..generation(3) });
    assert_eq!(sap.rows("SELECT vbeln, erdat FROM sim.vbak LIMIT 5").await.len(), 5);
    assert_eq!((sap.reads("VBAK").len(), sap.sim.stats().rows_read), (1, 6));
    let sap = Sap::new(Options { scale: 50_000, ..generation(1) });
    assert_eq!(sap.rows("SELECT * FROM sim.vbak LIMIT 5").await.len(), 5);
    assert!(sap.sim.stats().rows_read < 300);
}

/// A table of a key, one dense column and 60 that are empty, but for `filled`.
fn sparse_table(options: Options, rows: usize, filled: impl Fn(usize, usize) -> bool) -> (Sap, Vec<String>) {
    let fields = ["K,X,NUMC,5,0".into(), "DENSE,,CHAR,10,0".into()].into_iter();
    let fields: Vec<_> = fields.chain((0..60).map(|column| format!("S{column},,CHAR,20,0"))).collect();
    let cells = |row| {
        (0..60).map(|column| if filled(row, column) { format!("s{row}") } else { String::new() }).collect::<Vec<_>>()
    };
    let rows: Vec<_> = (0..rows).map(|row| format!("{:05},d{row},{}", 2 * row, cells(row).join(","))).collect();
    (Sap::with_settings(options, "package_size = 500000\n").table("ZS", &fields, &rows), rows)
}

#[tokio::test]
async fn a_sparse_column_that_suddenly_fills_stays_exact() {
    for number in 1..=3 {
        let filled =
            |row, column| (column == 7 && row > 900) || (column == 41 && row == 640) || (column < 2 && row % 90 == 3);
        let (sap, rows) = sparse_table(generation(number), 1_200, filled);
        assert_eq!(sap.sorted("SELECT * FROM sim.zs").await, rows);
        assert!(sap.reads("ZS").iter().any(|read| read.condition.contains("S41 <> ' '")));
        assert!(sap.sim.stats().cells_sent < 1_200 * 62 * 2 / 3);
    }
}

#[tokio::test]
async fn a_row_deleted_between_calls_never_looks_initial() {
    for number in 1..=3 {
        let (sap, mut rows) = sparse_table(generation(number), 1_000, |row, column| row == 700 && column == 5);
        sap.rows("SELECT * FROM sim.zs WHERE k < '00800'").await;
        let mut deleted = false;
        sap.sim.on_read(move |system, read| {
            if read.condition.contains("<>") && !std::mem::replace(&mut deleted, true) {
                system.change("ZS", &[], &[&[("K", "01400")]]).unwrap();
            }
            None
        });
        rows.remove(700);
        assert_eq!(sap.sorted("SELECT * FROM sim.zs WHERE k BETWEEN '01300' AND '01500'").await, rows[650..750]);
    }
}

#[tokio::test]
async fn rows_that_come_and_go_at_every_call_never_shift_columns() {
    for number in 1..=3 {
        let stable = widened((0..200).map(|n| format!("{:04}", 2 * n)));
        let sap = Sap::new(generation(number)).table("ZT", &[&["K,X,NUMC,4,0"], &WIDE[..]].concat(), &stable);
        sap.set("package_size", 100_000).await;
        let mut random = fastrand::Rng::with_seed(7);
        sap.sim.on_read(move |system, _| {
            for _ in 0..10 {
                let [new, old] = [(); 2].map(|()| format!("{:04}", 2 * random.u32(..200) + 1));
                system
                    .change("ZT", &[&[("K", &new), ("A", &new), ("B", &new), ("C", &new)]], &[&[("K", &old)]])
                    .unwrap();
            }
            None
        });
        let rows = sap.sorted("SELECT * FROM sim.zt").await;
        let (kept, passing): (Vec<_>, Vec<_>) = rows.into_iter().partition(|row| row.contains('a'));
        assert_eq!(kept, stable);
        assert!(passing.iter().all(|row| *row == [&row[..4]; 4].join(",")), "{passing:?}");
        assert!(passing.windows(2).all(|pair| pair[0] != pair[1]));
    }
}

#[tokio::test]
async fn a_dropped_connection_is_retried_and_a_dead_one_fails_the_read() {
    let expected = Sap::new(generation(3)).sorted("SELECT * FROM sim.bseg").await;
    let sap = Sap::with_settings(generation(3), "package_size = 200000\n");
    let mut calls = 0;
    sap.sim.on_read(move |_, _| {
        calls += 1;
        [(5, Fault::Drop), (0, Fault::CutOff)].into_iter().find(|(at, _)| calls % 11 == *at).map(|(_, fault)| fault)
    });
    assert!(sap.sorted("SELECT * FROM sim.bseg").await == expected);

    sap.sim.on_read(|_, read| read.condition.contains('>').then_some(Fault::CutOff));
    assert_mentions(&sap.error("SELECT * FROM sim.bseg").await, &["BSEG", "lost"]);
    sap.sim.on_read(|_, _| Some(Fault::Corrupt));
    assert_mentions(&sap.error("SELECT * FROM sim.bseg").await, &["BSEG", "corrupt"]);
}

#[tokio::test]
async fn a_page_too_large_for_sap_is_halved() {
    let sql = "SELECT vbeln, posnr, netwr FROM sim.vbap";
    let expected = Sap::new(generation(3)).sorted(sql).await;
    for number in 1..=3 {
        let memory = Options { memory_limit_rows: Some(40), ..generation(number) };
        for options in [memory, Options { time_limit_rows: Some(40), ..generation(number) }] {
            let sap = Sap::new(options);
            assert_eq!(sap.sorted(sql).await, expected);
            assert!((1..=12).contains(&sap.sim.stats().short_dumps));
        }
    }
    let sap = Sap::new(generation(3));
    let dumps = Arc::new(AtomicUsize::new(0));
    let counted = dumps.clone();
    sap.sim.on_read(move |_, read| {
        (!read.no_data).then(|| counted.fetch_add(1, Relaxed)).map(|_| Fault::Dump("MESSAGE_TYPE_X".into()))
    });
    assert_mentions(&sap.error(sql).await, &["VBAP", "MESSAGE_TYPE_X"]);
    assert_eq!(dumps.load(Relaxed), 1, "any other dump is not tried again");
}

#[tokio::test]
async fn a_wide_function_that_the_user_may_not_call_is_passed_over() {
    let denied = Options { sapds: true, denied_functions: vec!["/SAPDS/RFC_READ_TABLE2".into()], ..generation(1) };
    assert_eq!(Sap::new(denied).rows("SELECT count(*) FROM sim.vbak").await, ["60"]);
}

#[tokio::test]
async fn bseg_costs_sap_a_third_of_its_cells_and_one_pass_for_each_call() {
    let sap =
        Sap::with_settings(Options { scale: 4_000, ..generation(3) }, "max_connections = 3\npackage_size = 16000000\n");
    let batches = sap.context.sql("SELECT * FROM sim.bseg").await.unwrap().collect().await.unwrap();
    let rows: u64 = batches.iter().map(|batch| batch.num_rows() as u64).sum();
    let stats = sap.sim.stats();
    assert!(stats.cells_sent * 3 < rows * 331, "{rows} rows, {stats:?}");
    assert!(stats.rows_read < 4 * rows && stats.logons <= 3, "{rows} rows, {stats:?}");
}

#[tokio::test]
async fn a_plan_gives_all_rows_each_time_it_is_run() {
    let sap = Sap::with_settings(generation(3), "package_size = 20000\n");
    let plan = sap.context.sql("SELECT vbeln FROM sim.vbak").await.unwrap().create_physical_plan().await.unwrap();
    for _ in 0..2 {
        let batches = datafusion::physical_plan::collect(plan.clone(), sap.context.task_ctx()).await.unwrap();
        assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 60);
    }
}
