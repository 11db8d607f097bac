//! SNC with Kerberos.

use spile::config::Protection;
use spile::rfc::gss::{Context, Library};
use spile::rfc::snc::Channel;
use spile::rfc::{Request, RfcError, record};
use spile::sim::{Options, Simulator};

use super::{DIRECT, LOGON, kerberos, options, ping, pool};
use crate::sap::assert_mentions;

pub const LIBRARY: &str = "libgssapi_krb5.so.2";
pub const KEYS: &str = "snc_lib = 'libgssapi_krb5.so.2'\nsnc_partnername = 'p:CN=SAPServiceSIM@SPILE.TEST'\n";
const NO_USER: &str = "client = '100'\n";

pub fn simulator(snc_qop: u8) -> Simulator {
    Simulator::start(Options { snc_lib: Some(LIBRARY.into()), snc_qop, no_compression: true, ..options(3) }).unwrap()
}

#[tokio::test]
#[ignore = "needs Python and MIT Kerberos"]
async fn a_ticket_logs_on_and_long_calls_pass_at_each_level() {
    if !kerberos::is_ready() {
        return;
    }
    let sim = simulator(1);
    // More than the 21 pieces that go without an acknowledgement.
    let rows: Vec<_> = (0..2500).flat_map(|row| record::utf16(&format!("{row:132}"))).collect();
    let request = Request::new("STFC_STRUCTURE").table("RFCTABLE", 264, rows.clone());
    for level in 1..=3 {
        let pool = pool(&sim, &[DIRECT, KEYS, NO_USER, &format!("snc_qop = {level}\n")]);
        assert!(pool.call(&request).await.unwrap().table("RFCTABLE").unwrap().to_vec().unwrap().starts_with(&rows));
        assert_eq!(pool.destination().is_encrypted(), level == 3);
    }
    ping(&pool(&sim, &[DIRECT, KEYS, NO_USER, "snc_myname = 'p/krb5:DEMO@SPILE.TEST'\n"])).await.unwrap();
    let guest = ping(&pool(&sim, &[DIRECT, KEYS, NO_USER, "snc_myname = 'p:GUEST@SPILE.TEST'\n"])).await;
    assert!(matches!(guest, Err(RfcError::Logon { .. })), "{guest:?}");
}

#[tokio::test]
#[ignore = "needs Python and MIT Kerberos"]
async fn no_logon_is_sent_unless_snc_comes_about() {
    if !kerberos::is_ready() {
        return;
    }
    let (strict, plain) = (simulator(3), Simulator::start(options(3)).unwrap());
    for (sim, keys, expected) in [
        (&plain, KEYS.into(), "SNC with SAP"),
        (&strict, KEYS.replace("libgssapi_krb5", "libmissing"), "cannot load libmissing.so.2"),
        (&strict, KEYS.replace("SIM@", "NONE@"), "not found in Kerberos database"),
        (&strict, KEYS.replace("SIM@", "OTHER@"), "SNC with SAP"),
        (&strict, format!("{KEYS}snc_myname = 'p:NOBODY@SPILE.TEST'\n"), "klist"),
        (&strict, format!("{KEYS}snc_qop = 2\n"), "level 2, not 3"),
        (&strict, String::new(), "SNC required"),
    ] {
        assert_mentions(&ping(&pool(sim, &[DIRECT, &keys, LOGON])).await.unwrap_err().to_string(), &[expected]);
        assert_eq!(sim.stats().logons, 0);
    }
}

#[test]
#[ignore = "needs Python and MIT Kerberos"]
fn a_channel_hides_its_data_and_takes_nothing_changed_repeated_or_weaker() {
    if !kerberos::is_ready() {
        return;
    }
    const DATA: &[u8] = b"salaries of the board";
    let library = Library::load(LIBRARY.as_ref()).unwrap();
    for level in [Protection::Integrity, Protection::Privacy] {
        let (mut ours, mut theirs) =
            (Context::towards(library, "CN=SAPServiceSIM", None).unwrap(), Context::new(library));
        let answer = theirs.accept(&ours.initiate(None).unwrap()).unwrap();
        ours.initiate(Some(&answer)).unwrap();
        let [mut ours, mut theirs] = [ours, theirs].map(|context| Channel { context, mechanism: 2, level });
        let mut open = |frame: &[u8]| {
            let mut data = Vec::new();
            ours.unprotect(frame, &mut data).map(|()| data)
        };
        let frame = theirs.protect(DATA).unwrap();
        assert_eq!(frame.windows(DATA.len()).any(|part| part == DATA), level == Protection::Integrity);
        assert_eq!(open(&frame).unwrap(), DATA);
        let mut changed = theirs.protect(DATA).unwrap();
        *changed.last_mut().unwrap() ^= 1;
        theirs.level = Protection::Authentication;
        for wrong in [frame, changed, theirs.protect(DATA).unwrap(), DATA.into()] {
            assert!(open(&wrong).is_err());
        }
    }
}
