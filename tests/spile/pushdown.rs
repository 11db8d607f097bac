//! What reaches SAP of a filter, a join or a condition in Open SQL.

use spile::sim::Options;

use crate::sap::{Sap, assert_mentions, generation};

fn orders(number: u8) -> Sap {
    let fields = ["ID,X,NUMC,2,0", "AUART,,CHAR,4,0", "ERDAT,,DATS,8,0", "AEDAT,,DATS,8,0"];
    let rows = ["01,TA,20230301,00000000", "02,TA,20240132,20240201", "03,OR,20190101,\\N", "04,TA,20230302,99991231"];
    Sap::new(generation(number)).table("ZO", &fields, &rows)
}

#[tokio::test]
async fn date_filters_find_replaced_values() {
    for number in 1..=3 {
        let sap = orders(number);
        let ids = async |filter: &str| sap.sorted(&format!("SELECT id FROM sim.zo WHERE {filter}")).await;
        assert_eq!(ids("aedat = DATE '1970-01-01'").await, ["01", "03"]);
        assert_eq!(ids("aedat >= DATE '2099-01-01'").await, ["04"]);
        assert_eq!(ids("erdat < DATE '2020-01-01'").await, ["02", "03"]);
        assert_eq!(ids("auart = 'TA' AND (erdat > '2023-03-01')").await, ["04"]);
        assert_eq!(ids("lower(auart) = 'or'").await, ["03"]);
    }
}

#[tokio::test]
async fn explain_shows_the_condition_or_why_there_is_none() {
    let sap = Sap::new(generation(3));
    let cases = [
        (
            "erdat < DATE '2024-02-01' AND auart <> 'x' AND erdat >= '2024-01-01'",
            "ERDAT >= '20240101' AND ERDAT <= '20240131'",
        ),
        (
            "erdat BETWEEN TIMESTAMP '2024-01-01 08:00:00' AND TIMESTAMP '2024-01-03 08:00:00'",
            "ERDAT >= '20240102' AND ERDAT <= '20240103'",
        ),
        ("extract(year FROM erdat) = 2024", "ERDAT >= '20240101' AND ERDAT <= '20241231'"),
        ("erdat < DATE '2020-01-01'", "not_pushed=[erdat: the replacement for invalid dates passes"),
        ("NOT (auart = 'TA' OR netwr <= 10.005)", "NETWR >= '10.01'"),
        ("netwr > 100", "NETWR >= '100.01'"),
        ("auart IN ('TA', 'OR', 'KB', 'RE', 'TOOLONG')", "AUART IN ('KB','OR','RE','TA')"),
        ("bstnk LIKE 'A\\_1%'", "BSTNK LIKE 'A#_1%' ESCAPE '#'"),
        ("aedat > DATE '1970-01-01'", "AEDAT <> '00000000'"),
        ("bstnk = ''", "BSTNK = ' ' OR BSTNK IS NULL"),
        ("erzet > '12:00:00'", "ERZET >= '120001'"),
        ("kunnr = alpha_in('1000', 10)", "KUNNR = '0000001000'"),
        ("kunnr = 1000", "KUNNR = '0000001000'"),
        ("bstnk = 'UPPER LEFT DOOR'", "not_pushed=[bstnk"),
    ];
    for (filter, expected) in cases {
        assert_mentions(&sap.scan_in(&format!("EXPLAIN SELECT vbeln FROM sim.vbak WHERE {filter}")).await, &[expected]);
    }
    sap.set("pushdown", false).await;
    assert!(!sap.scan_in("EXPLAIN SELECT vbeln FROM sim.vbak WHERE auart = 'TA'").await.contains("AUART"));
}

#[tokio::test]
async fn a_range_of_text_finds_the_same_rows_however_the_database_sorts() {
    let rows = ["1,10", "2,A1", "3,Aa", "4,M1", "5,Ma", "6,P", "7,_", "8,a"];
    let cases = [
        ("t >= 'M'", "45678", ""),
        ("t > 'AM' AND t < 'b'", "345678", ""),
        ("t BETWEEN 'AM' AND 'N'", "345", "T >= 'A' AND T <= 'N'"),
        ("t BETWEEN 'M1' AND 'P'", "456", "T >= 'M1' AND T <= 'P'"),
        ("t > '10'", "2345678", "T > '10'"),
    ];
    for linguistic_collation in [false, true] {
        let sap = Sap::new(Options { linguistic_collation, ..generation(3) });
        let sap = sap.table("ZT", &["ID,X,NUMC,1,0", "T,,CHAR,4,0"], &rows);
        for (filter, ids, sent) in cases {
            assert_eq!(sap.sorted(&format!("SELECT id FROM sim.zt WHERE {filter}")).await.concat(), ids, "{filter}");
            assert_eq!(sap.reads("ZT").pop().unwrap().condition, sent);
        }
    }
}

#[tokio::test]
async fn a_number_finds_its_padded_text() {
    let sap =
        Sap::new(generation(3)).table("ZY", &["ID,X,CHAR,1,0", "GJAHR,,NUMC,4,0"], &["A,2024", "B,0007", "C,2025"]);
    let ids = async |filter: &str| sap.sorted(&format!("SELECT id FROM sim.zy WHERE {filter}")).await.concat();
    assert_eq!(ids("gjahr = 2024").await, "A");
    assert_eq!(sap.reads("ZY")[0].condition, "GJAHR = '2024'");
    assert_eq!(ids("gjahr IN (7, 2025, 123456)").await, "BC");
    assert_eq!(ids("gjahr BETWEEN -1 AND 999").await, "B");
    assert_eq!(ids("10000 > gjahr").await, "ABC");
}

#[tokio::test]
async fn a_filter_that_cannot_match_as_typed_shows_the_form_that_does() {
    let sap = Sap::new(generation(3));
    let cases = [
        ("hkont = '400000'", "hkont = '0000400000'"),
        ("augdt IS NULL", "augdt = DATE '1970-01-01'"),
        ("buzei IN ('1', '2')", "buzei = '001'"),
        ("augdt = DATE '9999-12-31'", "augdt = DATE '2099-12-31'"),
        ("hkont BETWEEN '400000' AND '400100'", "'0000400000'"),
        ("kunnr IS NULL", "kunnr = ''"),
        ("bukrs = '20000'", "at most 4 characters"),
    ];
    for (filter, form) in cases {
        assert_eq!(sap.rows(&format!("SELECT count(*) FROM sim.bseg WHERE {filter}")).await, ["0"]);
        assert_mentions(&sap.spile.report().take_notices().concat(), &[form]);
    }
    assert!(sap.reads("BSEG").iter().all(|read| !read.condition.contains("BUKRS = ")));
    sap.rows("SELECT belnr FROM sim.bseg WHERE hkont = '0000400000' AND augdt = DATE '1970-01-01'").await;
    assert_eq!(sap.spile.report().take_notices(), [""; 0]);
    sap.assert_no_dump();
}

#[tokio::test]
async fn a_list_of_keys_finds_the_nulls_that_read_as_one_of_them() {
    let sap = orders(3);
    let table = sap.spile.system("sim").unwrap().table("ZO").await.unwrap();
    let list = spile::source::KeyList { columns: vec![3], keys: [vec!["00000000".into()]].into() };
    let [condition] = &list.conditions(&table)[..] else { panic!() };
    assert_eq!(sap.sorted(&sap_table(&condition.to_string())).await, ["01", "03"]);
}

#[tokio::test]
async fn a_long_list_goes_in_several_calls() {
    let rows: Vec<_> = (0..3_000).map(|n| format!("{n:04}")).collect();
    let sap = Sap::new(generation(3)).table("ZL", &["K,X,NUMC,4,0"], &rows);
    let wanted: Vec<_> = rows.iter().step_by(2).cloned().collect();
    assert_eq!(sap.sorted(&format!("SELECT k FROM sim.zl WHERE k IN ('{}')", wanted.join("','"))).await, wanted);
    assert_eq!((sap.reads("ZL").len(), sap.sim.stats().rows_read), (4, 1_500));
}

#[tokio::test]
async fn keys_from_a_small_file_reach_sap_in_either_join_order() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("customers.csv").display().to_string();
    for (options, partitioned) in
        [(generation(3), false), (generation(3), true), (Options { no_row_counts: true, ..generation(1) }, false)]
    {
        let sap = Sap::new(Options { scale: 10_000, ..options });
        if partitioned {
            sap.rows("SET datafusion.optimizer.hash_join_single_partition_threshold = 0").await;
            sap.rows("SET datafusion.optimizer.hash_join_single_partition_threshold_rows = 0").await;
        }
        let customers: Vec<_> =
            sap.sorted("SELECT kunnr FROM sim.kna1").await.into_iter().step_by(7).take(50).collect();
        std::fs::write(&file, format!("kunnr\n{}\n", customers.join("\n"))).unwrap();
        let all = sap.rows("SELECT kunnr, vbeln FROM sim.vbak").await;
        let expected =
            crate::sap::sorted(all.into_iter().filter(|row| customers.contains(&row[..10].into())).collect());
        assert!((1..5_000).contains(&expected.len()));
        for from in [format!("sim.vbak v JOIN '{file}' c"), format!("'{file}' c JOIN sim.vbak v")] {
            let before = sap.sim.stats().rows_read;
            assert_eq!(
                sap.sorted(&format!("SELECT c.kunnr, v.vbeln FROM {from} ON v.kunnr = c.kunnr")).await,
                expected
            );
            assert!(
                sap.sim.stats().rows_read - before < expected.len() as u64 + 10,
                "{from}, partitioned: {partitioned}"
            );
        }
    }
}

#[tokio::test]
async fn a_join_on_several_columns_sends_each() {
    let sap = Sap::new(Options { scale: 3_000, ..generation(3) });
    let sql = "SELECT s.belnr, s.buzei FROM sim.bseg s JOIN (SELECT * FROM sim.bkpf ORDER BY belnr LIMIT 3) h USING (bukrs, belnr, gjahr)";
    let pushed = sap.sorted(sql).await;
    assert_mentions(&sap.reads("BSEG")[0].condition, &["BUKRS ", "BELNR ", "GJAHR "]);
    sap.set("pushdown", false).await;
    assert!(!pushed.is_empty() && sap.sorted(sql).await == pushed);
}

#[tokio::test]
async fn one_row_of_the_bigger_table_is_read_first() {
    let sap = Sap::new(Options { scale: 100_000, ..generation(3) });
    let order = sap.rows("SELECT vbeln FROM sim.vbak LIMIT 1").await.remove(0);
    let sql = format!("SELECT name1 FROM sim.kna1 JOIN sim.vbak USING (kunnr) WHERE vbeln = '{order}'");
    assert_eq!(sap.rows(&sql).await.len(), 1);
    assert!(sap.sim.stats().rows_read < 10);
}

#[tokio::test]
async fn the_filtered_or_small_side_is_read_first_wherever_it_stands() {
    let sap = Sap::new(Options { scale: 5_000, no_row_counts: true, ..generation(3) });
    sap.rows("SELECT p.matnr FROM sim.vbap p JOIN sim.vbak v USING (vbeln) WHERE v.erdat > current_date - 7").await;
    assert!(sap.sim.stats().rows_read < 1_000);

    let sap = Sap::new(Options { scale: 5_000, ..generation(3) });
    let three = "SELECT p.matnr FROM sim.vbak v JOIN sim.vbap p ON p.vbeln = v.vbeln \
                 JOIN (VALUES ('0000001000')) k (kunnr) ON k.kunnr = v.kunnr";
    assert!(!sap.rows(three).await.is_empty());
    sap.rows("SELECT vbeln FROM sim.vbak JOIN (VALUES ('0000001000'), ('0000001001')) k (kunnr) USING (kunnr) WHERE aedat = '1970-01-01'").await;
    assert!(sap.sim.stats().rows_read < 1_000);
}

#[tokio::test]
async fn only_a_join_has_sap_count_rows() {
    let sap = Sap::new(generation(3));
    assert!(!sap.scan_in("EXPLAIN SELECT vbeln FROM sim.vbak").await.contains("estimated_rows"));
    let plan = sap.rows("EXPLAIN SELECT 1 FROM sim.vbak JOIN sim.kna1 USING (kunnr)").await.concat();
    assert_mentions(&plan, &["table=sim.VBAK, columns=1, estimated_rows=60"]);
}

fn sap_table(condition: &str) -> String {
    format!("SELECT id FROM sap_table('sim', 'zo', '{}')", condition.replace('\'', "''"))
}

#[tokio::test]
async fn open_sql_is_taken_as_users_write_it() {
    let long = (0..1_200).map(|n| format!("'{:02}'", n % 60)).collect::<Vec<_>>().join(" , ");
    let cases = [
        ("AUART = 'TA' AND (ERDAT > '20230301')", "0204"),
        ("(zo~erdat ge'20230301'and ZO~AEDAT EQ '00000000')\n\tor not(auart='TA')", "0103"),
        ("aedat is null or aedat is initial", "0103"),
        ("erdat not between '20190101' and '20230301' and auart like 'T_'", "0204"),
        ("aedat GT erdat", "0204"),
        (&format!("id in ( {long} ) and id not in (1,2)"), "0304"),
        ("", "01020304"),
    ];
    for number in 1..=3 {
        let sap = orders(number);
        for (condition, ids) in cases {
            assert_eq!(sap.sorted(&sap_table(condition)).await.concat(), ids, "{condition}");
        }
        assert_eq!(sap.rows(&format!("{} WHERE auart = 'OR'", sap_table("ID GE 2"))).await, ["03"]);
        sap.assert_no_dump();
    }
}

#[tokio::test]
async fn open_sql_that_would_dump_or_be_logged_is_refused_before_the_call() {
    let sap = orders(3);
    let cases = [
        ("AUART = 'TOOLONG'", "at most 4 characters"),
        ("ERDAT > '2024-01-01'", "YYYYMMDD"),
        ("AUART LIKE 'A#' ESCAPE '#'", "must stand before"),
        ("AUART = ERDAT", "compare them in SQL"),
        ("NOPE = '1'", "no field NOPE"),
        ("AUART = TA", "single quotes"),
        ("AUART = 'TA", "closing quote"),
        ("AUART = ‘TA’", "plain single quotes"),
        ("AUART = 'TA' ORDER BY ID", "found ORDER"),
        ("ID IN ( SELECT ID FROM ZO )", "found SELECT"),
        ("AUART = 'a|b'", "refuses and logs"),
        (&"(".repeat(500), "nested"),
    ];
    for (condition, message) in cases {
        assert_mentions(&sap.error(&sap_table(condition)).await, &["ZO", message]);
    }
    assert_eq!(sap.reads("ZO"), []);
}

#[tokio::test]
async fn tables_are_found_by_name_or_text() {
    let sap = Sap::new(generation(1));
    let system = sap.spile.system("sim").unwrap();
    let names =
        async |pattern| system.tables(pattern).await.unwrap().into_iter().map(|entry| entry.name).collect::<Vec<_>>();
    assert_eq!(names(Some("vba*")).await, ["VBAK", "VBAP"]);
    assert_eq!(names(Some("ACCOUNTING document")).await, ["BKPF", "BSEG"]);
    assert!(names(None).await.len() > 10);
}
