//! The simulator's OData services, as a third-party client sees them.

use serde_json::{Value, json};

use crate::peers::python;
use crate::sap::{Sap, generation};

#[tokio::test]
#[ignore = "needs Python with pyodata"]
async fn pyodata_reads_the_catalog_a_table_and_an_odp() {
    let sap = Sap::new(generation(3));
    sap.set("converts_dates", false).await;
    let time = "'PT' || to_char(erzet, '%HH%MM%SS')";
    let orders = sap.sorted(&format!("SELECT vbeln, erdat, {time}, netwr, waerk, kunnr FROM sim.vbak")).await;
    let read: Value = serde_json::from_slice(&python(&["tests/peers/read_odata.py", &sap.sim.url()])).unwrap();
    assert_eq!(orders.len(), 60);
    assert_eq!(read["table"], json!(orders));
    assert_eq!(read["odp"], json!(orders));
    assert_eq!(read["filtered"], json!(Vec::from_iter(orders.iter().filter(|row| row.contains(",EUR,")).take(3))));
    assert_eq!(
        read["services"],
        json!(["ZHIERARCHY_SRV", "ZMASTER_SRV", "ZSALES_QA_SRV", "ZSALES_SRV", "ZTABLES_SRV"])
    );
    assert_eq!((&read["subscribed"], &read["history"]), (&json!([false, true]), &json!([true])));
    assert_eq!(sap.sim.odata_requests().iter().filter(|request| request.option("$skiptoken").is_some()).count(), 2);
}
