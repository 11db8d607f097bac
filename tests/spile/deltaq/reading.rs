//! Full reads: their values, by either transfer method and in every layout, and what is checked before a request.

use spile::sim::{DeltaqOptions, Options};
use spile::source::check::Verdict;
use spile::source::deltaq::{Settings, Transfer};

use super::{HIERARCHIES, MATERIALS, ORDERS, packets_of, read, sap};
use crate::sap::{Sap, assert_mentions};

async fn activate(sap: &Sap, name: &str, transfer: Transfer) {
    sap.spile.system("sim").unwrap().datasource(name).await.unwrap().activate(Some(transfer)).await.unwrap();
}

#[tokio::test]
async fn a_datasource_has_the_rows_of_its_table_by_either_method_and_in_any_layout() {
    let columns = "vbeln, erdat, erzet, ernam, netwr, waerk, kunnr, aedat, gueen, bstnk, upd_tmstmp";
    let odd = DeltaqOptions { other_layouts: true, leading_sign: true, no_segment_rows: true, ..packets_of(25) };
    for options in [packets_of(7), odd] {
        let sap = sap(options);
        sap.set("adjust_currency_decimals", true).await;
        let expected = sap.sorted(&format!("SELECT {columns} FROM sim.vbak")).await;
        for transfer in [Transfer::Trfc, Transfer::Idoc] {
            activate(&sap, ORDERS, transfer).await;
            assert_eq!(sap.rows(&format!("SELECT {columns} FROM sap_deltaq('sim', '2lis_11_vahdr')")).await, expected);
        }
        assert_eq!(sap.rows(&format!("SELECT count(*) FROM sap_deltaq('sim', '{ORDERS}')")).await, ["60"]);
        assert!(sap.sim.deltaq_requests().iter().all(|(_, mode)| mode == "F"));
        sap.assert_no_dump();
    }
}

#[tokio::test]
async fn every_type_arrives_whole() {
    let fields = [
        "ID,X,DATS,8,0",
        "T,,CHAR,8,0",
        "P,,DEC,23,2",
        "I,,INT4,10,0",
        "L,,INT8,19,0",
        "F,,FLTP,16,0",
        "R,,RAW,3,0",
        "Z,,TIMS,6,0",
    ];
    let rows = [
        "00000000,  größ😀,-999999999999999999999.99,-2147483648,-9223372036854775808,-1.2345678901234567e-300,00FF10,240000",
        "20240229,,0.01,2147483647,0,0,,120000",
    ];
    let expected = [
        "1970-01-01,  größ😀,-999999999999999999999.99,-2147483648,-9223372036854775808,-1.2345678901234568e-300,00ff10,23:59:59",
        "2024-02-29,,0.01,2147483647,0,0.0,000000,12:00:00",
    ];
    for (leading_sign, transfer) in [(false, Transfer::Trfc), (true, Transfer::Idoc)] {
        let sap = sap(DeltaqOptions { leading_sign, ..packets_of(2) });
        let sap = sap.table("ZTYPES", &fields, &rows);
        sap.sim
            .add_extractors("= /ABC/ALL_TYPES_WITH_LONG_NAME TRAN - ZTYPES ZOXTYPES Types\nID T P I L F R Z")
            .unwrap();
        activate(&sap, "/ABC/ALL_TYPES_WITH_LONG_NAME", transfer).await;
        let found = sap.rows("SELECT * FROM sap_deltaq('sim', '/ABC/ALL_TYPES_WITH_LONG_NAME')").await;
        assert_eq!(found, expected);
    }
}

#[tokio::test]
async fn a_record_may_fill_a_row_or_span_several() {
    for width in [990, 991, 2500] {
        let (first, second) = ("a".repeat(width - 1) + "z", "b".repeat(width));
        let fields = ["ID,X,CHAR,5,0".into(), format!("TEXT,,CHAR,{width},0"), "LAST,,CHAR,5,0".into()];
        let sap = sap(packets_of(5)).table("ZWIDE", &fields, &[format!("1,{first},one"), format!("2,{second},fifth")]);
        sap.sim.add_extractors("= ZWIDE TRAN - ZWIDE ZOXWIDE Wide\nID TEXT LAST").unwrap();
        let rows = sap.rows("SELECT * FROM sap_deltaq('sim', 'ZWIDE')").await;
        assert_eq!(rows, [format!("1,{first},one"), format!("2,{second},fifth")]);
        let by_idoc = read(&sap, "ZWIDE", Settings { transfer: Some(Transfer::Idoc), ..Settings::default() }).await;
        assert_eq!(by_idoc.is_err_and(|error| error.contains("transfer = \"trfc\"")), width > 990);
    }
}

#[tokio::test]
async fn filters_become_selections_and_change_no_result() {
    let sap = sap(packets_of(20));
    let filters = [
        ("vkorg = '1000' AND ernam <> 'X'", "VKORG I EQ '1000'"),
        ("erdat BETWEEN DATE '2023-01-01' AND DATE '2023-12-31'", "ERDAT I BT '20230101' '20231231'"),
        ("erdat >= DATE '2024-01-01' AND vkorg IN ('1000', '2000')", "VKORG I EQ '2000'"),
        ("vkorg = '1000' OR netwr > 100", "columns=3"),
    ];
    for (filter, sent) in filters {
        let query = |source: &str| format!("SELECT vbeln FROM {source} WHERE {filter}");
        let ours = query(&format!("sap_deltaq('sim', '{ORDERS}')"));
        assert_mentions(&sap.scan_in(&format!("EXPLAIN {ours}")).await, &[sent]);
        assert_eq!(sap.sorted(&ours).await, sap.sorted(&query("sim.vbak")).await, "{filter}");
    }
    assert_eq!(sap.sim.deltaq_requests().len(), filters.len(), "a plan sends no request");
}

#[tokio::test]
async fn requests_share_one_registration_and_one_that_is_given_up_harms_no_other() {
    let sap = sap(packets_of(5));
    assert_eq!(sap.rows(&format!("SELECT vbeln FROM sap_deltaq('sim', '{ORDERS}') LIMIT 2")).await.len(), 2);
    let both = |orders: &str, customers: &str| {
        format!(
            "SELECT vbeln, name1 FROM {orders} o JOIN {customers} c ON o.kunnr = c.kunnr UNION ALL SELECT vbeln, ernam FROM {orders}"
        )
    };
    let ours = both(&format!("sap_deltaq('sim', '{ORDERS}')"), "sap_deltaq('sim', '0CUSTOMER_ATTR')");
    assert_eq!(sap.sorted(&ours).await, sap.sorted(&both("sim.vbak", "sim.kna1")).await);
}

#[tokio::test]
async fn a_hierarchy_has_its_texts_intervals_and_links_whichever_packet_brings_them() {
    for transfer in [Transfer::Trfc, Transfer::Idoc] {
        let sap = sap(DeltaqOptions { shuffle_packets: Some(1), ..packets_of(4) });
        activate(&sap, HIERARCHIES, transfer).await;
        let from = format!("sap_deltaq('sim', '{HIERARCHIES}', 'FUNCTIONS', '0101')");
        let rows = sap.rows(&format!("SELECT nodename, parentname, txtmd, leafto, linkid, dateto FROM {from}")).await;
        assert_eq!(rows.len(), 9);
        assert_eq!(rows[1], "ADMIN,COMPANY,Administration & office,NULL,NULL,1970-01-01");
        assert_eq!(rows[6], "0000004000-0000004999,PLANTS,NULL,0000004999,NULL,2099-12-31");
        assert_eq!(rows[8], "0000001000,OPERATIONS,NULL,NULL,00000003,2099-12-31");
        let error = sap.error(&format!("SELECT * FROM {}", from.replace("0101')", "0102')"))).await;
        assert_mentions(&error, &["Hierarchy FUNCTIONS was not found"]);
        assert_mentions(&sap.error(&format!("SELECT * FROM sap_deltaq('sim', '{HIERARCHIES}')")).await, &["name one"]);
    }
}

#[tokio::test]
async fn a_name_that_the_system_lacks_stops_the_read_before_any_request_until_the_profile_has_it() {
    let query = format!("SELECT count(*) FROM sap_deltaq('sim', '{ORDERS}')");
    for (rename, key) in [("UPDMODE=MODE", "update_mode"), ("RQDRECORD=RECORDS", "packet_rows")] {
        let deltaq = DeltaqOptions { rename_idoc_field: Some(rename.into()), ..DeltaqOptions::default() };
        let (sap, (old, new)) = (sap(deltaq.clone()), rename.split_once('=').unwrap());
        assert_mentions(&sap.error(&query).await, &[old, &format!("deltaq_profile.{key}"), "--save-metadata"]);
        assert_eq!(sap.sim.deltaq_requests(), []);
        let options = Options { scale: 60, deltaq, ..Options::default() };
        assert_eq!(Sap::with_settings(options, &format!("deltaq_profile.{key} = '{new}'")).rows(&query).await, ["60"]);
    }
    let sap = Sap::with_settings(Options::default(), "deltaq_profile.activate_function = 'Z_NONE'");
    assert_mentions(&sap.error(&query).await, &["Z_NONE", "deltaq_profile.activate_function"]);
    sap.assert_no_dump();
    let error = spile::Config::parse(&(sap.sim.config_toml() + "deltaq_profile.reqest = 'X'"), None).unwrap_err();
    assert_mentions(&error.to_string(), &["did you mean deltaq_profile.request"]);
}

#[tokio::test]
async fn synchronization_covers_activation_and_timestamps_but_not_a_changed_structure() {
    let sap = sap(packets_of(100));
    let manual = || Settings { automatic_synchronization: false, ..Settings::default() };
    assert_mentions(&read(&sap, MATERIALS, manual()).await.unwrap_err(), &["not activated", "spile activate"]);
    let all = read(&sap, MATERIALS, Settings::default()).await.unwrap();
    assert_eq!(read(&sap, MATERIALS, manual()).await.unwrap(), all);

    // A transport gives the same DataSource another timestamp.
    let row = [
        ("OLTPSOURCE", MATERIALS),
        ("OBJVERS", "A"),
        ("TYPE", "ATTR"),
        ("DELTA", "AIMD"),
        ("EXSTRUCT", "BIW_MARA_S"),
        ("TSTPDAT", "20200101"),
    ];
    sap.sim.change("ROOSOURCE", &[&row], &[]).unwrap();
    assert_mentions(&read(&sap, MATERIALS, manual()).await.unwrap_err(), &["R3 016", "spile activate"]);
    assert_eq!(read(&sap, MATERIALS, Settings::default()).await.unwrap(), all);

    sap.sim.add_extractors("= 0MATERIAL_ATTR ATTR AIMD MARA BIW_MARA_S Fewer\nMATNR MTART").unwrap();
    assert_mentions(&read(&sap, MATERIALS, Settings::default()).await.unwrap_err(), &["has changed", "spile activate"]);
    activate(&sap, MATERIALS, Transfer::Trfc).await;
    assert_eq!(read(&sap, MATERIALS, Settings::default()).await.unwrap().num_columns(), 2);
}

#[tokio::test]
async fn the_check_names_each_missing_step() {
    let steps = [
        ("TBDLS", &[("LOGSYS", "SPILE01")][..], "receiver", "RSAP_BIW_CONNECT_40"),
        ("RFCDES", &[("RFCDEST", "SPILE01")], "destination", "SM59"),
        ("EDIPOA", &[("PORT", "A000000001")], "port", "WE21"),
        ("EDPP1", &[("PARNUM", "SPILE01"), ("PARTYP", "LS")], "partner", "WE20"),
        ("EDP13", &[("RCVPRN", "SPILE01"), ("RCVPRT", "LS"), ("MESTYP", "RSSEND")], "RSSEND", "WE20"),
        ("EDP21", &[("SNDPRN", "SPILE01"), ("SNDPRT", "LS"), ("MESTYP", "RSRQST")], "RSRQST", "WE20"),
        ("QSENDDEST", &[("DEST", "SPILE01")], "scheduler", "SMQS"),
        ("RSBASIDOC", &[("SLOGSYS", "SIMCLNT100"), ("RLOGSYS", "SPILE01")], "connection", "RSAP_BIW_CONNECT_40"),
    ];
    let sap = sap(DeltaqOptions::default());
    let system = sap.spile.system("sim").unwrap();
    let missing = async || {
        Vec::from_iter(
            system
                .check_deltaq()
                .await
                .into_iter()
                .filter_map(|it| (it.verdict != Verdict::Ok).then_some((it.step, it.text))),
        )
    };
    assert_eq!(missing().await, []);
    let metadata = system.deltaq_metadata().await.unwrap();
    assert_eq!(metadata["idoc_types"]["RSINFO"][0]["fields"][1]["name"], "INFOIDOCNR");
    assert_eq!(metadata["functions"]["RSC1_INIT_DELETE"]["exceptions"][0], "NOT_FOUND");

    for (count, (table, key, step, remedy)) in (1..).zip(steps) {
        sap.sim.change(table, &[], &[key]).unwrap();
        let missing = missing().await;
        assert_eq!(missing.len(), count, "{missing:?}");
        assert_mentions(&missing.iter().find(|(name, _)| name.ends_with(step)).unwrap().1, &[remedy]);
    }
    sap.sim.set_deltaq(DeltaqOptions { deny_registration: true, ..DeltaqOptions::default() });
    assert_mentions(&missing().await.last().unwrap().1, &["not allowed", "reginfo"]);
    assert_eq!(sap.sim.deltaq_requests(), []);
}
