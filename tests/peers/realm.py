"""Runs a command within a throwaway Kerberos realm: a real MIT KDC on loopback, tickets, and a key for the simulator.

The default ticket is DEMO's, and there is one for GUEST. The server's key is that of CN=SAPServiceSIM.
"""

import os
import socket
import subprocess
import sys
import tempfile
import time

PROFILE = """
[libdefaults]
default_realm = SPILE.TEST
udp_preference_limit = 1
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
rdns = false
[kdcdefaults]
kdc_listen = 127.0.0.1:{port}
kdc_tcp_listen = 127.0.0.1:{port}
[realms]
SPILE.TEST = {{
    kdc = 127.0.0.1:{port}
    database_name = {folder}/database
    key_stash_file = {folder}/stash
}}
[logging]
default = FILE:{folder}/log
"""
KEYTABS = {"GUEST": "users", "DEMO": "users", "CN=SAPServiceSIM": "server", "CN=SAPServiceOTHER": "other"}


def run(*command: str) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def create(folder: str, port: int) -> None:
    os.environ.update(
        SPILE_REALM="SPILE.TEST",
        KRB5_CONFIG=f"{folder}/krb5.conf",
        KRB5_KDC_PROFILE=f"{folder}/krb5.conf",
        KRB5_KTNAME=f"{folder}/server",
        KRB5CCNAME=f"DIR:{folder}/tickets",
        KRB5RCACHEDIR=folder,
    )
    with open(f"{folder}/krb5.conf", "w") as profile:
        profile.write(PROFILE.format(folder=folder, port=port))
    run("/usr/sbin/kdb5_util", "create", "-s", "-P", "master")
    for name, keytab in KEYTABS.items():
        run("/usr/sbin/kadmin.local", "addprinc", "-randkey", name)
        run("/usr/sbin/kadmin.local", "ktadd", "-k", f"{folder}/{keytab}", name)


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def main(folder: str, command: list[str]) -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
        create(folder, port)
    with subprocess.Popen(["/usr/sbin/krb5kdc", "-n"], stderr=subprocess.DEVNULL) as kdc:
        try:
            while kdc.poll() is None and not listens(port):
                time.sleep(0.02)
            for name in ("GUEST", "DEMO"):
                run("kinit", "-k", "-t", f"{folder}/users", name)
            return subprocess.call(command)
        finally:
            kdc.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(scratch, sys.argv[1:]))
