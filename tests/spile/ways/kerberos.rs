//! Moves a test into the realm of a real MIT Kerberos KDC.

use crate::peers::python;

/// Whether the calling test runs within the realm. If not, it is run there now, and need not go on.
///
/// The GSS-API library finds its files through the environment, which only a new process can be given safely.
pub fn is_ready() -> bool {
    if std::env::var_os("SPILE_REALM").is_some() {
        return true;
    }
    let (tests, thread) = (std::env::current_exe().unwrap().display().to_string(), std::thread::current());
    let test = thread.name().unwrap();
    let printed = python(&["tests/peers/realm.py", &tests, "--exact", "--include-ignored", "--no-capture", test]);
    assert!(String::from_utf8_lossy(&printed).contains(" 1 passed"));
    false
}
