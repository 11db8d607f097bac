//! `odata` jobs.

use super::mock_sap::{self, Mock};
use super::*;
use crate::jobs::nightly::Nightly;
use crate::sap::assert_mentions;

const DOCS: &str = "[jobs.docs]\nodata = { service = 'ZTABLES_SRV', entity_set = 'zdoc' }\nto = 'docs'\n";
const THINGS_JOB: &str = "[jobs.things]\nodata = { service = 'ZTEST', entity_set = 'Things' }\nto = 'things'\n";

#[tokio::test]
async fn a_job_lands_what_rfc_reads_and_merges_its_changes() {
    let nightly = Nightly::with_docs(50, &format!("{DOCS}write = 'merge'\ndeletes = true\npackage_size = 5000"));
    assert_eq!(nightly.counts("docs", &[]).await, [50, 0, 0, 0]);
    nightly.upsert("ZDOC", "ID=000003 ERDAT=20240101 CITY=Ulm");
    nightly.delete("ZDOC", "ID=000004");
    assert_eq!(nightly.counts("docs", &[]).await, [0, 1, 1, 48]);
    let expected = nightly.rows("SELECT * EXCLUDE (mandt) FROM sim.zdoc").await;
    assert_eq!(nightly.rows("SELECT * FROM lake.docs").await, expected);
    assert_mentions(&nightly.error("docs", &["odata.entity_set=VBAK"]).await, &["holds the entity set"]);
}

#[tokio::test]
async fn selections_are_sent_where_that_is_safe_and_always_applied() {
    let selections =
        "selections = [{ field = 'kind', low = '@Kind' }, { field = 'ERDAT', option = 'GE', low = '2024-01-01' },
        { field = 'AEDAT', option = 'LT', low = '20200101' }, { field = 'ID', low = '3', high = '8' }]";
    let nightly = Nightly::with_docs(20, &format!("{DOCS}columns = ['CITY']\n{selections}"));
    nightly.run("docs", &["@Kind=A"]).await;
    let request = requests(&nightly.sap).remove(0);
    assert_eq!(request.option("$filter"), Some("ERDAT ge datetime'2024-01-01T00:00:00' and KIND eq 'A'"));
    assert_eq!(request.option("$select"), Some("ID,ERDAT,AEDAT,CITY,KIND"));
    assert_eq!(nightly.rows("SELECT * FROM lake.docs").await, ["City 4,000004", "City 6,000006", "City 8,000008"]);
    assert_eq!(nightly.counts("docs", &["@Kind='"]).await, [0; 4]);
    assert_eq!(nightly.counts("docs", &["@Kind=B"]).await, [3, 0, 0, 0], "a window is merged");
}

#[tokio::test]
async fn timestamps_select_and_every_type_can_be_merged() {
    let row = |id, second| {
        format!(
            r#"{{"Id":"{id}","Changed":"/Date({second}000)/","Open":true,"Home":{{"City":"Ulm","Floor":null}},"At":"PT1H","Tag":"AQ=="}}"#
        )
    };
    let body = format!(r#"{{"d":{{"results":[{},{}]}}}}"#, row(1, 1_706_659_199), row(2, 1_706_659_200));
    let sap = serving(&["Changed DateTime", "Open Boolean", "Home Z.Place", "At Time", "Tag Binary"], body);
    let selections =
        "selections = [{ field = 'Changed', option = 'GE', low = '@Since' }, { field = 'Open', low = 'X' }]";
    let nightly = Nightly::on(sap, &format!("{THINGS_JOB}{selections}"));
    assert_eq!(nightly.counts("things", &["@Since=20240131"]).await, [1, 0, 0, 0]);
    assert_eq!(requests(&nightly.sap)[0].option("$filter"), Some("Changed ge datetime'2024-01-31T00:00:00'"));
    assert_eq!(
        nightly.rows("SELECT * FROM lake.things").await,
        ["2,2024-01-31T00:00:00Z,true,{city: Ulm, floor: NULL},01:00:00,01"]
    );
    assert_eq!(nightly.counts("things", &["@Since=2024-01-31T00:59:59+01:00"]).await, [1, 0, 0, 1]);
    assert_mentions(&nightly.error("things", &["@Since=yesterday"]).await, &["selections", "Changed takes a time"]);
}

#[tokio::test]
async fn a_timestamp_in_the_key_and_an_unset_flag_select() {
    let model = model(2, r#"sap:pageable="false""#, &["At DateTime", "Open Boolean"])
        .replace("</Key>", r#"<PropertyRef Name="At"/></Key>"#);
    let body = r#"{"d":{"results":[{"Id":"a","At":"2024-01-30T23:59:59","Open":false},
        {"Id":"b","At":"2024-01-31T00:00:00","Open":false},{"Id":"c","At":"2024-01-31T00:00:00","Open":true}]}}"#;
    let selections = "selections = [{ field = 'At', option = 'GE', low = '20240131' }, { field = 'Open', low = '' }]";
    let job = format!("{THINGS_JOB}write = 'merge'\n{selections}");
    let nightly = Nightly::on(scripted(model, move |_| reply(200, body)), &job);
    nightly.run("things", &[]).await;
    assert_eq!(nightly.rows("SELECT id FROM lake.things").await, ["b"]);
}

#[tokio::test]
async fn a_log_of_changes_is_selected_by_timestamps_and_flags() {
    let model = model(2, r#"sap:change-tracking="true""#, &["At DateTime", "Open Boolean", "ODQ_CHANGEMODE String"]);
    let mut pages = [
        "",
        r#"{"Id":"a","At":"2024-02-01T00:00:00","Open":true,"ODQ_CHANGEMODE":"C"},
        {"Id":"b","At":"2024-01-01T00:00:00","Open":true,"ODQ_CHANGEMODE":"D"},
        {"Id":"c","At":null,"Open":false,"ODQ_CHANGEMODE":"D"}"#,
    ]
    .into_iter()
    .zip(1..)
    .map(|(rows, token)| format!(r#"{{"d":{{"results":[{rows}],"__delta":"Things?!deltatoken='D{token}'"}}}}"#));
    let selections = "selections = [{ field = 'At', option = 'GE', low = '20240131' }, { field = 'Open', low = 'X' }]";
    let job = format!("{}update_mode = 'D'\nwrite = 'append'\n{selections}", THINGS_JOB.replace("odata =", "odp ="));
    let nightly = Nightly::on(scripted(model, move |_| reply(200, pages.next().unwrap())), &job);
    nightly.run("things", &[]).await;
    nightly.run("things", &[]).await;
    assert_eq!(nightly.rows("SELECT id FROM lake.things").await, ["a", "c"]);
}

#[tokio::test]
async fn digits_are_selected_with_or_without_their_leading_zeros() {
    let body = r#"{"d":{"results":[{"Id":"a","Item":"9"},{"Id":"b","Item":"20"},{"Id":"c","Item":"000030"},{"Id":"d","Item":"200"}]}}"#;
    let sap = serving(&[r#"Item String MaxLength="6" sap:display-format="NonNegative""#], body);
    let nightly =
        Nightly::on(sap, &format!("{THINGS_JOB}selections = [{{ field = 'Item', low = '10', high = '30' }}]"));
    nightly.run("things", &[]).await;
    assert_eq!(nightly.rows("SELECT * FROM lake.things").await, ["b,20", "c,000030"]);
}

#[tokio::test]
async fn dates_that_read_alike_stay_apart_in_a_key() {
    let model = model(2, r#"sap:pageable="false""#, &[r#"Until DateTime sap:display-format="Date""#])
        .replace("</Key>", r#"<PropertyRef Name="Until"/></Key>"#);
    let body = r#"{"d":{"results":[{"Id":"1","Until":"9999-12-31"},{"Id":"1","Until":"9999-01-01"},{"Id":"1","Until":null}]}}"#;
    let nightly = Nightly::on(scripted(model, move |_| reply(200, body)), &format!("{THINGS_JOB}write = 'merge'"));
    assert_eq!(nightly.counts("things", &[]).await, [3, 0, 0, 0]);
    assert_eq!(nightly.rows("SELECT until_stored FROM lake.things").await, ["00000000", "99990101", "99991231"]);
}

#[tokio::test]
async fn a_bad_reply_leaves_rows_and_position_as_they_were() {
    let delta = |rows: &str, end: &str| format!(r#"{{"d":{{"results":[{rows}]{end}}}}}"#);
    let (change, link) = (r#"{"Id":"1","Size":2}"#, r#","__delta":"Things?!deltatoken='D2'""#);
    let bad = [
        (reply(200, &delta(change, link)[..40]), "cut off"),
        (Some(ODataFault::LogonPage), "logon page"),
        (reply(200, delta(r#"{"Id":"1","Size":"big"}"#, link)), "\"big\""),
        (reply(200, delta(r#"{"Id":"1"}"#, link)), "a change lacks Size"),
        (reply(200, delta(change, "")), "without a link"),
        (reply(410, ""), "expired"),
    ];
    let first = reply(200, delta(r#"{"Id":"1","Size":1}"#, &link.replace("D2", "D1")));
    let (faults, messages): (Vec<_>, Vec<_>) = bad.into_iter().unzip();
    let mut replies = [vec![first], faults, vec![reply(200, delta(change, link))]].concat().into_iter();
    let sap = scripted(model(2, "", &["Size Int32"]), move |_| replies.next().unwrap());
    let nightly = Nightly::on(sap, &format!("{THINGS_JOB}update_mode = 'delta'"));
    nightly.run("things", &[]).await;
    for message in messages {
        assert_mentions(&nightly.error("things", &[]).await, &[message]);
        assert_eq!(nightly.rows("SELECT * FROM lake.things").await, ["1,1"]);
    }
    assert_eq!(nightly.counts("things", &[]).await, [0, 1, 0, 0]);
    assert!(requests(&nightly.sap)[1..].iter().all(|request| request.option("!deltatoken") == Some("'D1'")));
}

#[tokio::test]
async fn a_delta_is_refused_where_there_is_none_or_it_would_subscribe_to_an_odp() {
    let nightly = Nightly::with_docs(3, &format!("{DOCS}update_mode = 'D'"));
    let odp = ["odata.service=ZSALES_SRV", "odata.entity_set=EntityOf2LIS_11_VAHDR"];
    assert_mentions(&nightly.error("docs", &odp).await, &["write odp in place of odata"]);
    assert!(requests(&nightly.sap).is_empty());
    assert_mentions(&nightly.error("docs", &[]).await, &["update_mode", "gives no delta link"]);
}

#[tokio::test]
#[ignore = "needs Python with mock-sap"]
async fn a_job_follows_the_deltas_of_mock_sap() {
    for (service, set) in [mock_sap::V2, mock_sap::V4] {
        let mock = Mock::start();
        let job =
            format!("odata = {{ service = '{service}', entity_set = '{set}' }}\nupdate_mode = 'delta'\nto = 'orders'");
        let nightly =
            Nightly::on(simulated(|_| {}), &format!("{}[jobs.orders]\nsystem = 'mock'\n{job}", mock.settings));
        assert_eq!(nightly.counts("orders", &[]).await, [25, 0, 0, 0]);
        let orders = nightly.rows("SELECT salesorder FROM lake.orders").await;
        mock.change(&orders[0], &orders[1]).await;
        assert_eq!(nightly.counts("orders", &[]).await, [0, 1, 1, 0]);
        let expected = nightly.rows(&format!("SELECT * FROM sap_odata('mock', '{service}', '{set}')")).await;
        assert_eq!(nightly.rows("SELECT * FROM lake.orders").await, expected);
    }
}
