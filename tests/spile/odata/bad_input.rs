//! Replies and names that must end in a clear error.

use super::*;
use crate::sap::assert_mentions;

async fn error_of(sap: &Sap) -> String {
    sap.error(&format!("SELECT * FROM {THINGS}")).await
}

#[tokio::test]
async fn a_body_that_is_no_whole_page_is_an_error() {
    let whole = page(0..3, "");
    let cases = [
        (&whole[..whole.len() - 2], "the page is cut off"),
        (&whole[..30], "the page is cut off"),
        ("", "the page is cut off"),
        ("<feed><entry></entry>", "the page is cut off"),
        (r#"{"d":{"Id":"1"}}"#, "no list of entities"),
        (r#"{"d":{"results":[{"Id":{"a":1}}]}}"#, "unlike its $metadata"),
        (r#"{"value":[{"Id":"1"}],"error":{"code":"TIME_OUT"}}"#, "TIME_OUT"),
        (r#"{"value":[{"@removed":{}}]}"#, "does not tell its Id"),
        (&format!(r#"{{"value":[{{"Other":{}"#, "[".repeat(100_000)), "JSON is broken"),
        ("<service/>", "no Atom feed"),
        (
            "<!DOCTYPE html><html><style>p{}</style><body><p>Redirecting to your provider</p>",
            "\"Redirecting to your provider\"",
        ),
    ];
    for (body, message) in cases {
        assert_mentions(&error_of(&serving(&[], body)).await, &["sim.ZTEST/Things", message]);
    }
    let sap = scripted(model(2, "", &[])[..300].into(), |_| None);
    assert_mentions(&error_of(&sap).await, &["$metadata is cut off"]);
}

#[tokio::test]
async fn a_logon_page_is_a_refused_logon_and_is_not_tried_again() {
    let sap = scripted(model(2, "", &[]), |_| Some(ODataFault::LogonPage));
    for _ in 0..2 {
        assert_mentions(&error_of(&sap).await, &["HTML logon page", "DEMO"]);
    }
    assert_eq!(requests(&sap).len(), 1);
}

#[tokio::test]
async fn links_that_go_round_end_in_an_error() {
    let sap = scripted(model(2, "", &[]), |request| {
        let next = if request.option("$skiptoken") == Some("a") { "b" } else { "a" };
        reply(200, page(0..2, &format!(r#","__next":"Things?$skiptoken={next}""#)))
    });
    assert_mentions(&error_of(&sap).await, &["loop"]);
    assert_eq!(requests(&sap).len(), 3);

    let mut token = 0;
    let sap = scripted(model(2, "", &[]), move |_| {
        token += 1;
        reply(200, page([], &format!(r#","__next":"Things?$skiptoken={token}""#)))
    });
    assert_mentions(&error_of(&sap).await, &["loop"]);

    let back =
        || Some(ODataFault::Reply { status: 302, headers: vec![("location", "Things".into())], body: "".into() });
    assert_mentions(&error_of(&scripted(model(2, "", &[]), move |_| back())).await, &["redirects", "loop"]);
}

#[tokio::test]
async fn nothing_goes_to_another_origin() {
    let other = simulated(|_| {});
    let elsewhere = format!("{}/sap/opu/odata/sap/ZTABLES_SRV/VBAK", other.sim.url());
    let moved = |status| ODataFault::Reply { status, headers: vec![("location", elsewhere.clone())], body: "".into() };
    let linked = |link: &str| reply(200, page(0..1, &format!(r#","__next":"{link}""#))).unwrap();
    for answer in [moved(302), moved(307), moved(202), linked(&elsewhere), linked(&elsewhere["http:".len()..])] {
        let sap = scripted(model(2, "", &[]), move |_| Some(answer.clone()));
        assert_mentions(&error_of(&sap).await, &[&other.sim.url(), "credentials go to the configured url only"]);
    }
    for atom in [false, true] {
        let sap =
            simulated(|it| (it.link_origin, it.page_rows, it.atom_only) = (Some(other.sim.url()), Some(25), atom));
        assert_eq!(sap.rows(&format!("SELECT count(*) FROM {ORDERS}")).await, ["60"], "links from behind a proxy");
        let error = sap.error(&format!("SELECT * FROM sap_odata('sim', '{elsewhere}', 'VBAK')")).await;
        assert_mentions(&error, &["must be at the system's url"]);
    }
    assert_eq!(other.sim.stats().http_connections, 0);
}

#[tokio::test]
async fn an_error_reply_shows_saps_message_and_the_remedy() {
    for atom in [false, true] {
        let sap = simulated(|switches| switches.atom_only = atom);
        let error = sap.error("SELECT * FROM sap_odata('sim', 'ZNONE', 'VBAK')").await;
        assert_mentions(
            &error,
            &["403", "/IWFND/MED/170", "No service found", "/IWFND/ERROR_LOG", "/IWFND/MAINT_SERVICE"],
        );
        let error = sap.error("SELECT * FROM sap_odata('sim', '/sap/opu/odata4/sap/znone/', 'VBAK')").await;
        assert_mentions(&error, &["404", "not published"]);
        assert_mentions(
            &sap.error("SELECT * FROM sap_odata('sim', 'ZTABLES_SRV', 'VBAK', 'NOPE eq 1')").await,
            &["400"],
        );
    }
    let sap = scripted(model(2, "", &[]), |_| reply(500, "<html><h1>500 Connection timed out</h1></html>"));
    assert_mentions(&error_of(&sap).await, &["Connection timed out", "package_size"]);
    let sap = scripted(model(2, "", &[r#"Plant String sap:required-in-filter="true""#]), |_| reply(400, ""));
    assert_mentions(&error_of(&sap).await, &["needs a filter on Plant"]);
}

#[tokio::test]
async fn names_are_taken_as_people_paste_them_and_stay_names() {
    let sap = simulated(|_| {});
    let count = |service: &str, set: &str| format!("SELECT count(*) FROM sap_odata('sim', '{service}', '{set}')");
    let path = "/sap/opu/odata/sap/ZTABLES_SRV";
    for service in
        [" ZTABLES_SRV ", "ZTABLES_SRV;v=0001", path, &format!("{}{path}/$metadata?sap-client=100", sap.sim.url())]
    {
        assert_eq!(sap.rows(&count(service, "vbak")).await, ["60"]);
    }
    assert_mentions(&sap.error(&count(&format!("{path}?sap-client=200"), "VBAK")).await, &["client 200"]);
    assert_mentions(&sap.error(&count("ZTABLES_SRV", "VBAKK")).await, &["did you mean VBAK?"]);
    assert_mentions(&sap.error(&count("X/../ZTABLES_SRV?a=", "VBAK")).await, &["/IWFND/MED/170"]);
    assert_mentions(&sap.error("SELECT * FROM sap_odata('sim', 'ZTABLES_SRV')").await, &["sap_odata takes texts"]);
}
