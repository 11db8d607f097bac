//! Full, delta and recovery loads, and whose subscription they use.

use spile::job::Status;
use spile::sim::{SECOND_PASSWORD, SECOND_USER};

use super::*;
use crate::jobs::nightly::outcomes;
use crate::sap::assert_mentions;

#[tokio::test]
async fn a_delta_job_initialises_once_and_then_reads_changes() {
    let nightly = docs("ABR", "");
    let first = nightly.run("docs", &[]).await;
    assert_eq!((first.rows_read, first.counts.inserted, reads(&nightly).len()), (10, 10, 3));
    assert_eq!(first.position.as_ref(), tokens(&nightly).last());
    assert_eq!(first.replaced_dates["aedat"], 10);
    for night in 1..=3 {
        change(&nightly, night);
    }
    assert_eq!(nightly.counts("docs", &[]).await, [3, 1, 3, 0]);
    assert_eq!(reads(&nightly).len(), 6);
    assert_current(&nightly).await;
    assert_eq!(nightly.counts("docs", &[]).await, [0; 4]);
    assert_eq!(initialisations(&nightly), 1);
    assert_eq!(
        nightly.rows("SELECT * FROM lake.docs WHERE id = '000001'").await,
        ["000001,2024-01-01,1970-01-01,N3,B,300.00"]
    );
    let jobs = nightly.process(&[], None);
    assert!(jobs.verify(jobs.select(&[]).unwrap().remove(0)).await.unwrap().is_equal());
}

#[tokio::test]
async fn a_full_load_a_dry_run_and_a_query_leave_the_subscription_alone() {
    let nightly = docs("ABR", "");
    assert_eq!(nightly.run("docs", &["update_mode=F", "to=copy"]).await.position, None);
    nightly.process(&[], None).run(&[], true, |it| assert_eq!(it.status, Status::DryRun)).await.unwrap();
    assert!(nightly.sap.sim.odp_subscriptions().is_empty());

    let position = nightly.run("docs", &[]).await.position;
    change(&nightly, 1);
    let full = nightly.run("docs", &["update_mode=full"]).await;
    assert_eq!((full.position, full.counts.inserted, full.counts.updated), (position, 1, 1));
    nightly.rows("SELECT * FROM sap_odata('sim', 'ZSALES_SRV', 'EntityOfZDOCS')").await;
    assert_eq!(tokens(&nightly).len(), 1);
    assert_eq!(nightly.counts("docs", &[]).await, [0, 0, 1, 2]);
    assert_current(&nightly).await;
}

#[tokio::test]
async fn a_recovery_replaces_the_last_run_however_often_it_is_made() {
    for (process, write) in [("ADDD", "merge"), ("ABR", "merge"), ("ABR", "append")] {
        for brings_newer in [false, true] {
            let nightly = docs_with(process, &format!("write = '{write}'"), |it| it.repeat_brings_newer = brings_newer);
            let check = async || {
                if write == "append" { assert_log_adds_up(&nightly).await } else { assert_current(&nightly).await }
            };
            nightly.run("docs", &[]).await;
            assert_mentions(&nightly.error("docs", &["update_mode=R"]).await, &["no delta to recover"]);
            change(&nightly, 1);
            let read = nightly.run("docs", &[]).await.rows_read;
            for _ in 0..2 {
                assert_eq!(nightly.run("docs", &["update_mode=R"]).await.rows_read, read);
                check().await;
            }
            change(&nightly, 2);
            assert_eq!(nightly.run("docs", &["update_mode=recovery"]).await.rows_read > read, brings_newer);
            nightly.run("docs", &[]).await;
            check().await;
        }
    }
}

#[tokio::test]
async fn an_initialisation_without_data_keeps_the_rows_of_the_target() {
    let nightly = docs("ABR", "write = 'merge'\ndeletes = true\nextract_data_on_delta_init = '@Data'");
    nightly.run("docs", &["update_mode=F", "@Data=true"]).await;
    nightly.upsert("ZDOC", "ID=99 CITY=Unseen");
    let outcome = nightly.run("docs", &["@Data=false"]).await;
    assert_eq!((outcome.rows_read, outcome.counts.inserted, outcome.counts.deleted), (0, 0, 0));
    assert_mentions(&outcome.steps[0], &["SAP still extracts"]);
    change(&nightly, 1);
    assert_eq!(nightly.counts("docs", &["@Data=false"]).await, [1, 1, 1, 0]);
    let count = nightly.try_run("docs", &["@Data=false", "to=empty", "odp.service=ZSALES_QA_SRV"], None).await;
    assert_eq!((count.status, count.counts.inserted), (Status::Ok, 0));
}

#[tokio::test]
async fn each_suffix_has_its_own_subscription_and_none_takes_over_another() {
    let mut nightly = docs("ABR", "subscription_suffix = 'PROD'\nsubscribers.QA.service = 'ZSALES_QA_SRV'");
    nightly.jobs += &format!(
        "\nsubscribers.DEV.system = 'other'\n[systems.other]\nurl = '{}'\nclient = '100'\nuser = '{SECOND_USER}'\n\
         password = '{SECOND_PASSWORD}'",
        nightly.sap.sim.url()
    );
    let subscribers = [&[][..], &["subscription_suffix=qa", "to=qa"], &["subscription_suffix=DEV", "to=dev"]];
    for arguments in subscribers {
        nightly.run("docs", arguments).await;
    }
    let all = Vec::from_iter(nightly.sap.sim.odp_subscriptions().into_keys());
    assert_eq!(all, ["ZSALES_QA_SRV/EntityOfZDOCS/DEMO", SUBSCRIPTION, "ZSALES_SRV/EntityOfZDOCS/DEMO2"]);
    let stranger = ["subscription_suffix=TEST", "to=test"];
    assert_mentions(&nightly.error("docs", &stranger).await, &["someone else's", "subscriptions adopt docs"]);
    assert_mentions(&unsubscribe(&nightly, &stranger, false).await.unwrap_err().to_string(), &["--force"]);
    assert_mentions(
        &nightly.error("docs", &["subscription_suffix=TEST"]).await,
        &["subscription_suffix", "another `to`"],
    );
    change(&nightly, 1);
    for arguments in subscribers {
        assert_eq!(nightly.counts("docs", arguments).await, [1, 1, 1, 0]);
    }
}

#[tokio::test]
async fn of_two_jobs_on_one_subscription_only_one_gets_it() {
    let mut nightly = docs_with("ABR", "", |it| it.first_page_ms = 100);
    nightly.jobs += &nightly.jobs.replace("docs", "twin");
    let failed = outcomes(&nightly.process(&[], None), "*").await.into_iter().filter(|it| it.status == Status::Failed);
    assert_eq!((failed.count(), initialisations(&nightly)), (1, 1));
}

#[tokio::test]
async fn the_package_size_is_turned_into_rows() {
    let nightly = docs_with("ABR", "", |it| it.page_rows = None);
    let mut rows = Vec::new();
    for size in ["1", "2000", "4000"] {
        nightly.run("docs", &["update_mode=F", &format!("package_size={size}")]).await;
        let preference = reads(&nightly).pop().unwrap().preferences.remove(0);
        rows.push(preference.strip_prefix("odata.maxpagesize=").unwrap().parse::<usize>().unwrap());
    }
    assert!(rows[0] == 1 && rows[1] > 1 && rows[2] / 2 == rows[1], "{rows:?}");
    assert!(reads(&nightly).iter().all(|request| request.option("$skip").or(request.option("$top")).is_none()));
}

#[tokio::test]
async fn dates_follow_the_rules_and_identify_rows_as_stored() {
    let nightly = docs("AIMD", "key = ['ERDAT']\nmin_date_replacement = 'null'\nmax_date_replacement = '@Max'");
    nightly.upsert("ZDOC", "ID=11 ERDAT=99991231");
    nightly.upsert("ZDOC", "ID=12 ERDAT=99990101");
    assert_eq!(nightly.counts("docs", &["@Max=20500101"]).await, [12, 0, 0, 0]);
    let rows = nightly.rows("SELECT erdat, erdat_stored, aedat FROM lake.docs WHERE id > '000010'").await;
    assert_eq!(rows, ["2050-01-01,99990101,NULL", "2050-01-01,99991231,NULL"]);
    assert_mentions(&nightly.error("docs", &["@Max=keep"]).await, &["max_date_replacement"]);

    let as_text = docs("AIMD", "converts_dates = false");
    as_text.run("docs", &[]).await;
    assert_eq!(as_text.rows("SELECT erdat, aedat FROM lake.docs WHERE id = '000002'").await, ["20240102,00000000"]);
}

#[tokio::test]
async fn a_source_without_a_delta_is_read_in_full_only() {
    let nightly = docs("ABR", "");
    let customers = ["odp.service=ZMASTER_SRV", "odp.entity_set=EntityOf0CUSTOMER_ATTR"];
    assert_mentions(&nightly.error("docs", &customers).await, &["update_mode", "has no delta"]);
    assert_eq!(
        nightly.counts("docs", &[&customers[..], &["update_mode=F", "columns=KUNNR"]].concat()).await,
        [20, 0, 0, 0]
    );
    assert_eq!(nightly.rows("SELECT * FROM lake.docs").await, nightly.sap.sorted("SELECT kunnr FROM sim.kna1").await);
}

#[tokio::test]
async fn a_source_without_a_delta_does_not_end_the_subscription_of_its_neighbour() {
    let nightly = docs("ABR", "");
    nightly.run("docs", &[]).await;
    let model = r#"<Edmx><DataServices><Schema Namespace="Z">
        <EntityType Name="Row"><Property Name="ID" Type="Edm.String"/></EntityType>
        <EntityContainer><EntitySet Name="EntityOfZDOCS" EntityType="Z.Row" change-tracking="true"/>
        <EntitySet Name="EntityOfZTEXTS" EntityType="Z.Row"/>
        <FunctionImport Name="SubscribedToEntityOfZDOCS" ReturnType="Z.ChangeTrackingDetails"/>
        <FunctionImport Name="TerminateDeltasForEntityOfZDOCS" ReturnType="Z.SubscriptionTerminationDetails"/>
        </EntityContainer></Schema></DataServices></Edmx>"#;
    let reply = spile::sim::ODataFault::Reply { status: 200, headers: Vec::new(), body: model.into() };
    nightly.sap.sim.on_odata(move |_, request| request.path.ends_with("$metadata").then(|| reply.clone()));
    let done = unsubscribe(&nightly, &["odp.entity_set=EntityOfZTEXTS", "to=texts"], true).await.unwrap();
    assert_mentions(&done, &["did not exist"]);
    assert_eq!(tokens(&nightly).len(), 1);
}
