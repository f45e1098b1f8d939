//! Two clusters that outlive the command that starts them.
//!
//! A background process owns them and listens on a Unix socket. `down` asks that process to end, so it never
//! signals a saved process id that may since have passed to something else.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Result, bail};
use twinlog_rig::{Cluster, DEFAULT_VERSION, Jars, Options, Profile, cache_dir};

const PORTS: [u16; 2] = [19092, 29092];

pub fn up() -> Result<()> {
    let listening = |port| TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok();
    if UnixStream::connect(socket()?).is_err() || !PORTS.into_iter().all(listening) {
        stop_server()?;
        Jars::kafka(DEFAULT_VERSION)?;
        start_server()?;
    }
    let [first, second] = PORTS;
    println!("Two Apache Kafka {DEFAULT_VERSION} clusters are up, on 127.0.0.1:{first} and 127.0.0.1:{second}.");
    println!("`cargo xtask kafka down` stops them and deletes their data.");
    Ok(())
}

pub fn down() -> Result<()> {
    println!("{}", if stop_server()? { "The clusters are down." } else { "The clusters were not up." });
    Ok(())
}

/// Starts the clusters, prints a line, and keeps them until a client sends a byte.
pub fn serve() -> Result<()> {
    let options = |port| Options { ports: vec![port], profile: Profile::Standard, ..Options::default() };
    let clusters = Cluster::start_all(PORTS.map(options))?;
    // A killed server leaves its socket behind.
    let _ = std::fs::remove_file(socket()?);
    let listener = UnixListener::bind(socket()?)?;
    println!("ready");
    loop {
        let (mut client, _) = listener.accept()?;
        if client.read_exact(&mut [0]).is_ok() {
            // Before `client` closes, since `down` waits for that.
            drop(clusters);
            return Ok(std::fs::remove_file(socket()?)?);
        }
    }
}

fn start_server() -> Result<()> {
    let (output, input) = io::pipe()?;
    let mut server = Command::new(std::env::current_exe()?)
        .args(["kafka", "serve"])
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(input.try_clone()?)
        .stderr(input)
        .spawn()?;
    let mut failure = Vec::new();
    for line in BufReader::new(output).lines() {
        match line?.as_str() {
            "ready" => return Ok(()),
            line => failure.push(line.trim_start_matches("error: ").to_owned()),
        }
    }
    server.wait()?;
    bail!("the clusters did not start: {}", failure.join("\n"))
}

/// Returns whether there was a server to stop.
fn stop_server() -> Result<bool> {
    let Ok(mut server) = UnixStream::connect(socket()?) else { return Ok(false) };
    server.write_all(&[0])?;
    server.read_to_end(&mut Vec::new())?;
    Ok(true)
}

fn socket() -> Result<PathBuf> {
    Ok(cache_dir()?.join("kafka.sock"))
}
