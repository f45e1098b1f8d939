//! Apache Kafka's jars, fetched by Maven into its own repository, and the JVMs that run them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{Prerequisite, install};

/// The Kafka version used unless another is asked for.
pub const DEFAULT_VERSION: &str = "4.3.1";
/// The environment variable through which `cargo xtask test --kafka` gives tests the version.
pub const VERSION_VARIABLE: &str = "TWINLOG_TEST_KAFKA";

/// JVM flags that trade peak speed for a quick start and little memory.
pub const QUICK_START: &[&str] = &["-Xms128m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"];

const JAVA: Prerequisite = Prerequisite { probe: "command -v java", package: "default-jre-headless" };
const JAVAC: Prerequisite = Prerequisite { probe: "command -v javac", package: "default-jdk-headless" };
const MAVEN: Prerequisite = Prerequisite { probe: "command -v mvn", package: "maven" };

/// The class path of some of Kafka's artifacts.
#[derive(Clone, Debug)]
pub struct Jars {
    classpath: String,
}

impl Jars {
    /// The broker and the command-line tools.
    pub fn kafka(version: &str) -> Result<Self> {
        Self::fetch(&["kafka_2.13", "kafka-tools"], version)
    }

    /// MirrorMaker 2.
    pub fn mirror_maker(version: &str) -> Result<Self> {
        Self::fetch(&["connect-mirror", "connect-runtime"], version)
    }

    /// A `java` command that lacks only further flags, a class and its arguments. It logs warnings and errors.
    pub fn java(&self) -> Command {
        let mut java = Command::new("java");
        java.env("CLASSPATH", &self.classpath).args([
            "-XX:-UsePerfData",
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            "-Dorg.slf4j.simpleLogger.showDateTime=true",
            "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
        ]);
        java
    }

    /// A `java` command that starts a class quickly, and lacks only its arguments.
    pub fn class(&self, class: &str) -> Command {
        let mut java = self.java();
        java.args(QUICK_START).arg(class);
        java
    }

    /// Compiles a Java file into `dir`, and adds that to the class path. A warning is an error.
    pub fn with_compiled(self, source: &Path, dir: &Path) -> Result<Self> {
        install(&[JAVAC])?;
        let mut javac = Command::new("javac");
        javac.args(QUICK_START.iter().map(|flag| format!("-J{flag}"))).env("CLASSPATH", &self.classpath);
        output(javac.args(["-Xlint:all", "-Werror", "-d"]).arg(dir).arg(source)).context("javac failed")?;
        Ok(Self { classpath: format!("{}:{}", dir.display(), self.classpath) })
    }

    /// Runs a short-lived class and returns its standard output.
    pub(crate) fn run(&self, class: &str, args: &[&str]) -> Result<String> {
        output(self.class(class).args(args)).with_context(|| format!("{class} failed"))
    }

    fn fetch(artifacts: &[&str], version: &str) -> Result<Self> {
        ensure!(
            version.split('.').map(|part| part.parse::<u32>().is_ok()).eq([true; 3]),
            "`{version}` is not a Kafka version such as {DEFAULT_VERSION}"
        );
        let name = format!("{}-{version}", artifacts[0]);
        let dir = cache_dir()?.join(&name);
        fs::create_dir_all(&dir)?;
        // Tests that start together must not run Maven on one directory at once.
        let lock = File::create(dir.join("lock"))?;
        lock.lock()?;

        install(&[JAVA])?;
        let (pom, pom_file, list) = (pom(artifacts, version), dir.join("pom.xml"), dir.join("classpath"));
        let cached = fs::read_to_string(&pom_file).is_ok_and(|saved| saved == pom)
            && fs::read_to_string(&list).is_ok_and(|list| list.split(':').all(|jar| Path::new(jar).exists()));
        if !cached {
            install(&[MAVEN])?;
            eprintln!("Fetching {name} with Maven");
            fs::write(&list, "")?;
            fs::write(&pom_file, pom)?;
            let mut maven = Command::new("mvn");
            maven.current_dir(&dir).args(["--batch-mode", "--quiet", "-Dmdep.outputFile=classpath"]);
            output(maven.arg("org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"))
                .with_context(|| format!("Maven could not fetch {name}"))?;
        }
        Ok(Self { classpath: fs::read_to_string(list)? })
    }
}

/// Where the rig keeps what outlives a checkout.
pub fn cache_dir() -> Result<PathBuf> {
    let dir = std::env::home_dir().context("there is no home directory to cache Kafka in")?.join(".cache/twinlog");
    fs::create_dir_all(&dir).with_context(|| format!("cannot create {}", dir.display()))?;
    Ok(dir)
}

/// The Kafka version of this test run.
pub(crate) fn version_under_test() -> String {
    std::env::var(VERSION_VARIABLE).unwrap_or_else(|_| DEFAULT_VERSION.into())
}

/// SLF4J 2 ignores the older bindings that some Kafka versions bring, so every version logs the same way.
fn pom(artifacts: &[&str], version: &str) -> String {
    let coordinates = |group: &str, artifact: &str, version: &str| {
        format!("<groupId>{group}</groupId><artifactId>{artifact}</artifactId><version>{version}</version>")
    };
    let kafka = artifacts.iter().map(|artifact| coordinates("org.apache.kafka", artifact, version));
    let logging = ["slf4j-api", "slf4j-simple"].map(|artifact| coordinates("org.slf4j", artifact, "2.0.17"));
    format!(
        "<project><modelVersion>4.0.0</modelVersion>{}<dependencies><dependency>{}</dependency></dependencies></project>",
        coordinates("twinlog", "rig", "1"),
        kafka.chain(logging).collect::<Vec<_>>().join("</dependency><dependency>")
    )
}

pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    ensure!(output.status.success(), "{}\n{stdout}{}", output.status, String::from_utf8_lossy(&output.stderr));
    Ok(stdout.into())
}
