//! One Kafka server: its directory, its properties file and its JVM.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::proxy::Route;
use crate::tether::POLL_INTERVAL;
use crate::{Jars, Options, Process};

const START_TIMEOUT: Duration = Duration::from_secs(120);

/// A node's place in its cluster. It has a role if it has that role's port.
#[derive(Clone, Copy)]
pub(crate) struct Seat {
    pub id: usize,
    pub broker_port: Option<u16>,
    pub controller_port: Option<u16>,
    pub proxy: Option<Route>,
}

pub(crate) struct Node {
    id: usize,
    dir: PathBuf,
    server: Command,
    process: Option<Process>,
}

impl Node {
    /// Writes the node's properties and formats its storage. `more` has the address of each of the options' listeners.
    pub fn format(
        seat: Seat,
        voters: &str,
        cluster_id: &str,
        root: &Path,
        options: &Options,
        more: &BTreeMap<String, String>,
    ) -> Result<Self> {
        let dir = root.join(format!("node-{}", seat.id));
        fs::create_dir(&dir)?;
        let file = dir.join("server.properties").display().to_string();
        fs::write(&file, seat.properties(voters, &dir, options, more) + &options.properties())?;
        let jars = Jars::kafka(&options.version)?;
        jars.run("kafka.tools.StorageTool", &["format", "--cluster-id", cluster_id, "--config", &file])?;

        let mut server = jars.java();
        server.args(options.profile.jvm_flags()).args(&options.jvm_flags);
        // Codecs unpack their native libraries there, and a killed JVM leaves them behind.
        server.arg(format!("-Djava.io.tmpdir={}", dir.display()));
        server.args(["-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info", "kafka.Kafka", &file]);
        Ok(Self { id: seat.id, dir, server, process: None })
    }

    /// Starts the JVM, and returns once the node serves requests.
    pub fn start(&mut self) -> Result<()> {
        ensure!(self.process.is_none(), "Kafka node {} is already running", self.id);
        let mut process = Process::spawn(&self.server, &self.log_file())?;
        wait_until_started(&mut process).with_context(|| format!("Kafka node {} did not start", self.id))?;
        self.process = Some(process);
        Ok(())
    }

    /// Where the JVM has written since its last start.
    pub fn log_file(&self) -> PathBuf {
        self.dir.join("server.log")
    }

    pub fn pid(&self) -> Option<u32> {
        self.process.as_ref().map(Process::id)
    }

    /// Hands over the JVM, for the caller to end.
    pub fn take_process(&mut self) -> Result<Process> {
        self.process.take().with_context(|| format!("Kafka node {} is not running", self.id))
    }
}

fn wait_until_started(process: &mut Process) -> Result<()> {
    let deadline = Instant::now() + START_TIMEOUT;
    while !process.log()?.contains("Kafka Server started") {
        process.ensure_running()?;
        ensure!(Instant::now() < deadline, "it was not ready after {START_TIMEOUT:?}:\n{}", process.log()?);
        std::thread::sleep(POLL_INTERVAL);
    }
    Ok(())
}

impl Seat {
    fn properties(self, voters: &str, dir: &Path, options: &Options, more: &BTreeMap<String, String>) -> String {
        let roles = [self.broker_port.and(Some("broker")), self.controller_port.and(Some("controller"))];
        let proxied = self.proxy.map(|route| route.back);
        let ports = [("PLAINTEXT", self.broker_port), ("PROXIED", proxied), ("CONTROLLER", self.controller_port)];
        let listeners = ports.into_iter().filter_map(|(name, port)| Some(format!("{name}://127.0.0.1:{}", port?)));
        let more: String = more.iter().map(|(name, address)| format!(",{name}://{address}")).collect();
        let protocols: String =
            options.listeners.iter().map(|(name, protocol)| format!(",{name}:{protocol}")).collect();
        // Kafka 3.6 refuses to advertise a controller's listener.
        let advertised = self.broker_port.zip(self.proxy).map(|(direct, Route { front, .. })| {
            format!("advertised.listeners=PLAINTEXT://127.0.0.1:{direct},PROXIED://127.0.0.1:{front}{more}\n")
        });
        format!(
            "node.id={}\n\
             process.roles={}\n\
             listeners={}{more}\n\
             log.dirs={}\n\
             controller.quorum.voters={voters}\n\
             controller.listener.names=CONTROLLER\n\
             inter.broker.listener.name=PLAINTEXT\n\
             listener.security.protocol.map=PLAINTEXT:PLAINTEXT,PROXIED:PLAINTEXT,CONTROLLER:PLAINTEXT{protocols}\n\
             {}",
            self.id,
            roles.into_iter().flatten().collect::<Vec<_>>().join(","),
            listeners.collect::<Vec<_>>().join(","),
            dir.join("data").display(),
            advertised.unwrap_or_default(),
        )
    }
}
