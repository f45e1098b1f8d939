//! An MIT Kerberos realm on loopback, which looks nothing up in DNS.

use std::fs;
use std::net::{Ipv4Addr, TcpStream};
use std::process::Command;

use anyhow::Result;

use crate::jars::output;
use crate::{Prerequisite, Process, Scratch, free_port, install, patiently};

const SERVER: Prerequisite = Prerequisite {
    probe: "test -x /usr/sbin/krb5kdc && test -x /usr/sbin/kadmin.local",
    package: "krb5-kdc krb5-admin-server",
};

/// A key distribution centre. Dropping it ends it and deletes its keys.
pub struct Kdc {
    process: Option<Process>,
    dir: Scratch,
}

impl Kdc {
    /// The realm of all its principals.
    pub const REALM: &str = "TWINLOG.TEST";

    /// Starts one, and returns once it listens.
    pub fn start() -> Result<Self> {
        install(&[SERVER])?;
        let mut kdc = Self { process: None, dir: Scratch::new_in(std::env::temp_dir())? };
        let (realm, port, dir) = (Self::REALM, free_port()?, kdc.dir.path().display());
        let config = format!(
            "[libdefaults]\n\
             default_realm = {realm}\n\
             dns_lookup_kdc = false\n\
             dns_lookup_realm = false\n\
             dns_canonicalize_hostname = false\n\
             rdns = false\n\
             [realms]\n\
             {realm} = {{\n\
             kdc = 127.0.0.1:{port}\n\
             kdc_listen = 127.0.0.1:{port}\n\
             kdc_tcp_listen = 127.0.0.1:{port}\n\
             database_name = {dir}/database\n\
             key_stash_file = {dir}/stash\n\
             }}\n"
        );
        fs::write(kdc.config(), config)?;
        output(kdc.command("kdb5_util").args(["create", "-s", "-P", "master"]))?;
        kdc.process = Some(Process::spawn(kdc.command("krb5kdc").arg("-n"), &kdc.dir.path().join("log"))?);
        patiently(|| Ok(TcpStream::connect((Ipv4Addr::LOCALHOST, port))?))?;
        Ok(kdc)
    }

    /// The path of its `krb5.conf`.
    pub fn config(&self) -> String {
        self.path("krb5.conf")
    }

    /// A path that is deleted with it, such as for a ticket cache.
    pub fn path(&self, name: &str) -> String {
        self.dir.path().join(name).display().to_string()
    }

    /// Creates a principal, and gives the path of its keytab.
    pub fn add(&self, principal: &str) -> Result<String> {
        let keytab = self.path(&format!("{}.keytab", principal.replace('/', "_")));
        output(self.command("kadmin.local").args(["addprinc", "-randkey", principal]))?;
        output(self.command("kadmin.local").args(["ktadd", "-k", &keytab, principal]))?;
        Ok(keytab)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(format!("/usr/sbin/{program}"));
        command.env("KRB5_CONFIG", self.config()).env("KRB5_KDC_PROFILE", self.config());
        command
    }
}
