//! Loopback ports for servers.

use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};

/// Below the ports that systems give to outgoing connections, so none takes a broker's port while it is stopped.
const PORTS: Range<u16> = 20_000..29_000;

/// A port that nothing listens on, and that this process has not handed out before.
pub fn free_port() -> Result<u16> {
    static TRIED: AtomicUsize = AtomicUsize::new(0);
    // Processes that start together have close ids: spread them over the range.
    let first = std::process::id() as usize * 211;
    let next = || PORTS.start + ((first + TRIED.fetch_add(1, Ordering::Relaxed)) % PORTS.len()) as u16;
    let mut candidates = std::iter::repeat_with(next).take(PORTS.len());
    candidates.find(|&port| ensure_free(port).is_ok()).with_context(|| format!("no port in {PORTS:?} is free"))
}

/// The value for `bootstrap.servers`.
pub(crate) fn addresses(ports: impl IntoIterator<Item = u16>) -> String {
    ports.into_iter().map(|port| format!("127.0.0.1:{port}")).collect::<Vec<_>>().join(",")
}

pub(crate) fn ensure_free(port: u16) -> Result<()> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).with_context(|| format!("cannot listen on 127.0.0.1:{port}"))?;
    Ok(())
}
