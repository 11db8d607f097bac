//! `sap_call`

use spile::sim::Options;

use crate::sap::{Sap, assert_mentions, generation};

const ORDERS: &str = "sap_call('sim', 'BAPI_SALESORDER_GETLIST', 'SALES_ORDERS'";

#[tokio::test]
async fn a_bapi_lists_what_its_table_holds() {
    let sap = Sap::new(Options { scale: 500, ..generation(3) });
    let listed = format!("SELECT sd_doc, doc_date, creation_time, sold_to, net_val_hd, currency FROM {ORDERS})");
    let stored = sap.sorted("SELECT vbeln, audat, erzet, kunnr, netwr, waerk FROM sim.vbak").await;
    assert_eq!(stored.len(), 500);
    assert_eq!(sap.sorted(&listed).await, stored);
    assert_eq!(sap.rows(&format!("SELECT count(*) FROM {ORDERS})")).await, ["500"]);

    let customer = sap.rows("SELECT max(kunnr) FROM sim.vbak").await.remove(0);
    assert_eq!(
        sap.sorted(&format!(r#"SELECT sd_doc FROM {ORDERS}, '{{"customer_number": "{customer}"}}')"#)).await,
        sap.sorted(&format!("SELECT vbeln FROM sim.vbak WHERE kunnr = '{customer}'")).await
    );
}

#[tokio::test]
async fn structures_scalars_and_tables_keep_their_types() {
    let sap = Sap::new(generation(3));
    let inputs = r#"{"IMPORTSTRUCT": {"rfcfloat": 1.5, "RFCINT4": -7, "RFCHEX3": "0aFF", "RFCCHAR4": "a'\"b",
        "RFCDATE": "2024-02-29", "RFCTIME": "23:59:58", "RFCCHAR1": true, "RFCDATA1": null},
        "RFCTABLE": [{"RFCCHAR4": 12}]}"#
        .replace('\'', "''");
    let select = "SELECT rfcfloat, rfcint4, rfchex3, rfcchar4, rfcdate, rfctime, rfcchar1 FROM";
    let call = |result| format!("{select} sap_call('sim', 'stfc_structure', '{result}', '{inputs}')");
    assert_eq!(sap.rows(&call("echostruct")).await, ["1.5,-7,0aff00,a'\"b,2024-02-29,23:59:58,X"]);
    let table = sap.rows(&call("RFCTABLE")).await;
    assert_eq!((table.len(), table[0].as_str()), (2, "0.0,0,000000,12,1970-01-01,00:00:00,"));
    let echo =
        r#"SELECT * FROM sap_call('sim', 'STFC_CONNECTION', 'ECHOTEXT', '{"REQUTEXT": 12345678901234567890.10}')"#;
    assert_eq!(sap.rows(echo).await, ["12345678901234567890.10"]);
}

#[tokio::test]
async fn an_error_in_return_fails_the_query() {
    let sap = Sap::new(generation(3));
    let error = sap.error(&format!(r#"SELECT * FROM {ORDERS}, '{{"CUSTOMER_NUMBER": "NOBODY"}}')"#)).await;
    assert_mentions(&error, &["BAPI_SALESORDER_GETLIST", "Customer NOBODY has no sales orders", "V1204"]);
}

#[tokio::test]
async fn planning_never_calls_and_each_call_ends_its_session() {
    let sap = Sap::new(generation(3));
    let query = format!("SELECT * FROM {ORDERS})");
    assert_mentions(&sap.scan_in(&format!("EXPLAIN {query}")).await, &["function=sim.BAPI_SALESORDER_GETLIST"]);
    let before = sap.sim.stats();
    sap.rows(&format!("EXPLAIN {query}")).await;
    assert_eq!(sap.sim.stats().calls, before.calls);
    sap.rows(&query).await;
    sap.rows(&query).await;
    assert_eq!((sap.sim.stats().calls, sap.sim.stats().logons), (before.calls + 2, before.logons + 1));
}

#[tokio::test]
async fn a_dropped_call_is_not_made_again() {
    let query = "SELECT * FROM sap_call('sim', 'STFC_CONNECTION', 'ECHOTEXT')";
    // The first call looks up the interface.
    let sap = Sap::new(Options { drop_every: Some(2), ..generation(3) });
    assert_mentions(&sap.error(query).await, &["was lost during STFC_CONNECTION"]);
    assert_eq!(sap.sim.stats().calls, 2);
}

#[tokio::test]
async fn slips_are_named_before_anything_runs() {
    let sap = Sap::new(generation(3));
    for (arguments, wanted) in [
        ("'NO_SUCH', 'X'", "has no function NO_SUCH"),
        ("'STFC_CONNECTION', 'ECHOTXT'", "did you mean ECHOTEXT"),
        (r#"'STFC_CONNECTION', 'ECHOTEXT', '{"REQTEXT": "a"}'"#, "did you mean REQUTEXT"),
        ("'STFC_CONNECTION', 'ECHOTEXT', '[1]'", "must be a JSON object"),
        (r#"'STFC_STRUCTURE', 'ECHOSTRUCT', '{"IMPORTSTRUCT": {"RFCCHAR4": "abcde"}}'"#, "in RFCCHAR4"),
        (r#"'STFC_STRUCTURE', 'ECHOSTRUCT', '{"IMPORTSTRUCT": {"RFCINT4": 1.5}}'"#, "in RFCINT4"),
        ("'STFC_CONNECTION'", "sap_call takes texts"),
    ] {
        assert_mentions(&sap.error(&format!("EXPLAIN SELECT * FROM sap_call('sim', {arguments})")).await, &[wanted]);
    }
    sap.assert_no_dump();
}
