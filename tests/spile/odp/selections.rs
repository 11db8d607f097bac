//! Selections give the same rows whatever SAP makes of them.

use super::*;
use crate::sap::assert_mentions;

#[tokio::test]
async fn every_option_selects_what_sql_does_whether_or_not_sap_applies_it() {
    let cases = [
        ("{ field = 'kind', low = 'A' }", "kind = 'A'", Some("KIND eq 'A'")),
        ("{ field = 'ID', low = [2, 7] }", "id IN ('000002', '000007')", Some("(ID ge '000002' and ID le '000007')")),
        ("{ field = 'ID', option = 'GT', low = 8 }", "id > '000008'", Some("ID ge '000008'")),
        (
            "{ field = 'ID', option = 'GE', low = 8 }, { field = 'ID', option = 'LT', low = 2 }",
            "id >= '000008' OR id < '000002'",
            None,
        ),
        (
            "{ field = 'ID', option = 'LE', low = 5 }, { field = 'ID', sign = 'E', low = 3 }",
            "id <= '000005' AND id <> '000003'",
            Some("ID le '000005'"),
        ),
        ("{ field = 'PRICE', option = 'NB', low = 2.5, high = 9.5 }", "price NOT BETWEEN 2.5 AND 9.5", None),
        ("{ field = 'CITY', low = '*y 1*' }, { field = 'KIND', option = 'NE', low = 'B' }", "city = 'City 10'", None),
        ("{ field = 'CITY', option = 'NP', low = 'City +' }", "city NOT LIKE 'City _'", None),
        ("{ field = 'CITY', low = \"O'Fallon, IL\" }", "city = 'O''Fallon, IL'", Some("CITY eq 'O''Fallon, IL'")),
        ("{ field = 'KIND', low = '' }", "kind = ''", Some("KIND eq ''")),
        ("{ field = 'ERDAT', low = '00000000' }", "id = '000011'", None),
        (
            "{ field = 'ERDAT', low = 2024-01-03, high = '@To' }",
            "erdat BETWEEN '2024-01-03' AND '2024-01-05'",
            Some("(ERDAT ge datetime'2024-01-03T00:00:00' and ERDAT le datetime'2024-01-05T00:00:00')"),
        ),
    ];
    for is_ignored in [false, true] {
        let mut nightly =
            docs_with("ABR", "columns = 'ID'\nparams.To = '20240105'\n", |it| it.ignore_filter = is_ignored);
        nightly.sap.sim.change("ZDOC", &[&[("ID", "11"), ("CITY", "O'Fallon, IL")]], &[]).unwrap();
        let job = nightly.jobs.clone();
        for (selections, condition, filter) in cases {
            nightly.jobs = format!("{job}selections = [{selections}]");
            nightly.run("docs", &["update_mode=F"]).await;
            let expected = nightly.sap.sorted(&format!("SELECT id FROM sim.zdoc WHERE {condition}")).await;
            assert!(!expected.is_empty());
            assert_eq!(nightly.rows("SELECT * FROM lake.docs").await, expected, "{selections}");
            assert_eq!(reads(&nightly).last().unwrap().option("$filter"), filter);
        }
    }
}

#[tokio::test]
async fn a_record_that_leaves_or_enters_its_selections_leaves_or_enters_the_target() {
    for (process, is_ignored, is_sent) in [("ABR", false, true), ("ABR", true, true), ("AIMD", false, false)] {
        let nightly =
            docs_with(process, "selections = { field = 'KIND', low = 'A' }", |it| it.ignore_filter = is_ignored);
        assert_eq!(nightly.counts("docs", &[]).await, [5, 0, 0, 0]);
        assert_eq!(reads(&nightly)[0].option("$filter").is_some(), is_sent);
        change(&nightly, 1);
        for row in ["ID=4 KIND=B", "ID=5 KIND=A", "ID=6 KIND=A CITY=Stays"] {
            nightly.upsert("ZDOC", row);
        }
        assert_eq!(nightly.counts("docs", &[]).await, [2, 1, 2, 0]);
        let expected = nightly.sap.sorted(&format!("{COLUMNS} sim.zdoc WHERE kind = 'A'")).await;
        assert_eq!(nightly.rows(&format!("{COLUMNS} lake.docs")).await, expected);
    }
}

#[tokio::test]
async fn a_log_keeps_deletions_that_have_only_their_key() {
    let nightly =
        docs_with("AIMD", "write = 'append'\nselections = { field = 'KIND', low = 'A' }", |it| it.ignore_filter = true);
    nightly.run("docs", &[]).await;
    change(&nightly, 1);
    nightly.run("docs", &[]).await;
    assert_eq!(
        nightly.rows("SELECT id, odq_changemode FROM lake.docs WHERE _sequence > 5").await,
        ["000002,D", "000021,U"]
    );
}

#[tokio::test]
async fn selections_are_fixed_at_the_initialisation() {
    let nightly =
        docs("ABR", "selections = { field = '@Field', low = '@Kind' }\nparams.Field = 'KIND'\ndeletes = true");
    assert_mentions(&nightly.error("docs", &["@Kind=A", "@Field=KIMD"]).await, &["selections", "did you mean KIND"]);
    assert_mentions(&nightly.error("docs", &["@Kind=A' or KIND eq 'B"]).await, &["selections", "KIND"]);
    nightly.run("docs", &["@Kind=A"]).await;
    assert_mentions(
        &nightly.error("docs", &["@Kind=B"]).await,
        &["KIND I EQ 'A'", "KIND I EQ 'B'", "subscriptions delete"],
    );
    unsubscribe(&nightly, &["@Kind=B"], false).await.unwrap();
    assert_eq!(nightly.counts("docs", &["@Kind=B"]).await, [5, 0, 5, 0]);
}
