//! A process that runs many consumers of one client library, so that few JVMs are started.
//!
//! Each connection to it is one consumer. The drill sends the line `subscribe|assign TOPIC PAUSE KEY=VALUE...`, where
//! the pause is the milliseconds spent on each record. The host answers with each record's value on a line, or with
//! `failed REASON`. At a second line from the drill it closes the consumer, which commits, and then the connection.

use std::net::{Ipv4Addr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::Result;
use twinlog_rig::{DEFAULT_VERSION, Jars, Process, free_port, patiently};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Client {
    Java,
    Librdkafka,
}

/// Dropping it kills its consumers, which neither commit nor leave their groups.
pub struct Host {
    port: u16,
    _process: Process,
}

pub struct Launcher {
    jars: Jars,
    dir: PathBuf,
}

impl Launcher {
    pub fn prepare(dir: &Path) -> Result<Self> {
        let source = dir.join("Host.java");
        fs::write(&source, include_str!("Host.java"))?;
        Ok(Self { jars: Jars::kafka(DEFAULT_VERSION)?.with_compiled(&source, dir)?, dir: dir.into() })
    }

    pub fn launch(&self, client: Client) -> Result<Host> {
        let port = free_port()?;
        let mut command = match client {
            Client::Java => self.jars.class("Host"),
            Client::Librdkafka => {
                let mut drill = Command::new(env::current_exe()?);
                drill.arg("--host");
                drill
            }
        };
        let log = self.dir.join(format!("{client:?}-{port}.log"));
        Ok(Host { port, _process: Process::spawn(command.arg(port.to_string()), &log)? })
    }
}

impl Host {
    pub(super) fn connect(&self) -> Result<TcpStream> {
        patiently(|| Ok(TcpStream::connect((Ipv4Addr::LOCALHOST, self.port))?))
    }
}
