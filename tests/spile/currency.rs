//! Amounts with the decimal point where their currency has it.

use crate::sap::{Sap, assert_mentions, generation};

const HEADER: &str = "field,key,ddic_type,length,decimals,ref_table,ref_field\n";

/// Items with one amount in their own currency, one in their header's, and one whose currency is out of reach.
fn documents(number: u8) -> Sap {
    let sap = Sap::new(generation(number));
    sap.sim
        .add_table("ZH", &format!("{HEADER}DOC,X,CHAR,2,0,,\nWAERS,,CUKY,5,0,,\n"), "DOC,WAERS\n01,KWD\n02,JPY\n")
        .unwrap();
    let fields = "DOC,X,CHAR,2,0,,\nITEM,X,NUMC,1,0,,\nCUR,,CUKY,5,0,,\nOWN,,CURR,13,2,ZI,CUR\nHEAD,,CURR,13,2,ZH,WAERS\nLOST,,CURR,13,2,T001,WAERS\n";
    let rows = "DOC,ITEM,CUR,OWN,HEAD,LOST\n01,1,JPY,1.00,123.45,0.00\n01,2,EUR,-12.50,0.01,0.00\n02,1,,3.00,99999999999.99,5.00\n";
    sap.sim.add_table("ZI", &format!("{HEADER}{fields}"), rows).unwrap();
    sap
}

#[tokio::test]
async fn amounts_follow_tcurx_wherever_their_currency_is() {
    for number in 1..=3 {
        let sap = documents(number);
        let sql = "SELECT own, head FROM sim.zi ORDER BY doc, item";
        assert_eq!(sap.rows(sql).await, ["1.00,123.45", "-12.50,0.01", "3.00,99999999999.99"]);
        sap.set("adjust_currency_decimals", true).await;
        assert_eq!(sap.rows(sql).await, ["100.00000,12.34500", "-12.50000,0.00100", "3.00000,9999999999999.00000"]);
        assert_eq!(sap.rows("SELECT item FROM sim.zi WHERE own = 100").await, ["1"]);
        assert_eq!(sap.rows("SELECT sum(lost) FROM sim.zi WHERE doc = '01'").await, ["0.00000"]);
        assert_mentions(&sap.error("SELECT lost FROM sim.zi").await, &["ZI.LOST", "DOC '02'", "T001.WAERS"]);
        assert_mentions(&sap.error("SELECT sap_amount(own, cur) FROM sim.zi").await, &["adjusted already"]);
    }
}

#[tokio::test]
async fn sap_amount_adjusts_one_value() {
    let sap = documents(3);
    assert_eq!(
        sap.rows("SELECT sap_amount(1.00, 'JPY'), sap_amount(123.45, 'KWD', 'sim'), sap_amount(5, NULL)").await,
        ["100.00000,12.34500,NULL"]
    );
    let sums = sap.sorted("SELECT cur, sap_amount(sum(own), cur) FROM sim.zi GROUP BY cur").await;
    assert_eq!(sums, [",3.00000", "EUR,-12.50000", "JPY,100.00000"]);
}

#[tokio::test]
async fn bseg_takes_its_currencies_from_bkpf_and_t001() {
    let sap = Sap::with_settings(generation(3), "package_size = 300000\n");
    let joined = "SELECT s.bukrs, s.belnr, s.buzei, sap_amount(s.wrbtr, h.waers), sap_amount(s.dmbtr, c.waers) \
                  FROM sim.bseg s JOIN sim.bkpf h USING (bukrs, belnr, gjahr) JOIN sim.t001 c ON c.bukrs = s.bukrs";
    let expected = sap.sorted(joined).await;
    sap.set("adjust_currency_decimals", true).await;
    assert_eq!(sap.sorted("SELECT bukrs, belnr, buzei, wrbtr, dmbtr FROM sim.bseg").await, expected);
    for table in ["bseg", "vbak", "vbap", "acdoca", "kna1", "bkpf"] {
        assert!(!sap.rows(&format!("SELECT * FROM sim.{table}")).await.is_empty());
    }
}
