//! A real MIT Kerberos KDC on loopback, with a ticket for `DEMO` and a key for the simulator.

use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

const MARK: &str = "SPILE_TEST_REALM";

/// Whether the calling test runs within the realm. If not, it is run there now, and need not go on.
///
/// The GSS-API library finds its files through the environment, which only a new process can be given safely.
pub fn is_ready() -> bool {
    if std::env::var_os(MARK).is_some() {
        return true;
    }
    let folder = tempfile::tempdir().unwrap();
    let _kdc = start(folder.path());
    let test = std::thread::current().name().unwrap().to_owned();
    let printed = run(folder.path(), std::env::current_exe().unwrap(), &["--exact", "--include-ignored", &test]);
    assert!(printed.contains(" 1 passed"), "{printed}");
    false
}

struct Kdc(Child);

impl Drop for Kdc {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn start(folder: &Path) -> Kdc {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let profile = format!(
        "[libdefaults]\ndefault_realm = SPILE.TEST\nudp_preference_limit = 1\ndns_lookup_kdc = false\n\
         dns_lookup_realm = false\ndns_canonicalize_hostname = false\nrdns = false\n\
         [kdcdefaults]\nkdc_listen = 127.0.0.1:{port}\nkdc_tcp_listen = 127.0.0.1:{port}\n\
         [realms]\nSPILE.TEST = {{\nkdc = 127.0.0.1:{port}\ndatabase_name = {0}/database\nkey_stash_file = {0}/stash\n}}\n\
         [logging]\ndefault = FILE:{0}/log\n",
        folder.display()
    );
    std::fs::write(folder.join("krb5.conf"), profile).unwrap();
    run(folder, "/usr/sbin/kdb5_util", &["create", "-s", "-P", "master"]);
    // The simulator does not get the key of SAPServiceOTHER.
    for (name, keytab) in
        [("DEMO", "users"), ("GUEST", "users"), ("SAPServiceSIM", "server"), ("SAPServiceOTHER", "other")]
    {
        run(folder, "/usr/sbin/kadmin.local", &["addprinc", "-randkey", name]);
        run(folder, "/usr/sbin/kadmin.local", &["ktadd", "-k", &folder.join(keytab).display().to_string(), name]);
    }
    let kdc = Kdc(command(folder, "/usr/sbin/krb5kdc").arg("-n").stderr(Stdio::null()).spawn().unwrap());
    let listens = |_: &u32| TcpStream::connect(("127.0.0.1", port)).inspect_err(|_| pause()).is_ok();
    (0..1000).find(listens).expect("the KDC listens");
    for name in ["GUEST", "DEMO"] {
        run(folder, "kinit", &["-k", "-t", &folder.join("users").display().to_string(), name]);
    }
    kdc
}

fn pause() {
    std::thread::sleep(Duration::from_millis(20));
}

fn command(folder: &Path, program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command.env(MARK, "1").env("KRB5RCACHEDIR", folder).env("KRB5CCNAME", format!("DIR:{}/tickets", folder.display()));
    let files = [("KRB5_CONFIG", "krb5.conf"), ("KRB5_KDC_PROFILE", "krb5.conf"), ("KRB5_KTNAME", "server")];
    command.envs(files.map(|(variable, file)| (variable, folder.join(file))));
    command
}

fn run(folder: &Path, program: impl AsRef<Path>, arguments: &[&str]) -> String {
    let shown = program.as_ref().display().to_string();
    let output = command(folder, program).args(arguments).output().unwrap_or_else(|error| panic!("{shown}: {error}"));
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{shown}: {printed}");
    printed
}
