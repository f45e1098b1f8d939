//! The consumers' bootstrap address: a TCP forwarder that stands in for a name under a global load balancer.
//!
//! As with DNS, a flip affects only new connections, and clients soon go to the brokers' advertised listeners.

use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::{fmt, io, thread};

use anyhow::Result;
use parking_lot::Mutex;
use twinlog_rig::free_port;

use crate::site::Site;

pub struct Address {
    front: SocketAddr,
    back: Arc<Mutex<String>>,
}

impl Address {
    pub fn leading_to(site: &Site) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, free_port()?))?;
        let address = Self { front: listener.local_addr()?, back: Arc::new(site.bootstrap.clone().into()) };
        let back = address.back.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let broker = back.lock().clone();
                // The client learns of any failure by the closing of its socket.
                thread::spawn(move || forward(&client, &broker));
            }
        });
        Ok(address)
    }

    pub fn flip_to(&self, site: &Site) {
        self.back.lock().clone_from(&site.bootstrap);
    }
}

fn forward(client: &TcpStream, broker: &str) -> io::Result<()> {
    let broker = &TcpStream::connect(broker)?;
    let pump = |mut from: &TcpStream, mut to: &TcpStream| {
        let _ = io::copy(&mut from, &mut to);
        to.shutdown(Shutdown::Both)
    };
    thread::scope(|scope| {
        scope.spawn(|| pump(client, broker));
        pump(broker, client)
    })
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.front.fmt(f)
    }
}
