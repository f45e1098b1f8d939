//! A faulty network between some clients and a cluster.
//!
//! Each broker has a second listener that advertises the proxy's port, so a client that starts from
//! [`Proxy::bootstrap`] stays behind the proxy, and all others go direct.

mod connection;

use std::collections::HashMap;
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use parking_lot::{Condvar, Mutex};

use crate::free_port;
use crate::ports::addresses;

/// The state of the network between the proxy's clients and all brokers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Link {
    /// Requests and answers pass.
    #[default]
    Up,
    /// Connections are closed, new ones too, and whatever was on its way is lost.
    Reset,
    /// Nothing passes and nobody is told. As with TCP, what was sent arrives late if the link comes up again.
    Silent,
}

/// A request on its way to a broker. It must expect an answer, which a write with `acks=0` does not.
pub struct Request {
    /// The id of the broker.
    pub broker: i32,
    /// The header and the body, without the length before them.
    pub frame: Vec<u8>,
}

impl Request {
    /// Whether it writes records.
    pub fn is_produce(&self) -> bool {
        self.frame.starts_with(&[0, 0])
    }
}

/// What becomes of a request. Those behind it on its connection keep their order, and so do their answers.
#[derive(Clone, Debug)]
pub enum Fate {
    /// It reaches the broker, and its answer the client.
    Pass,
    /// It reaches the broker this long after it was sent, even if its sender has gone by then.
    Delay(Duration),
    /// It never reaches the broker, and its connection is closed.
    Drop,
    /// The broker acts on it, and the answer leaves no sooner than this long after it was sent.
    DelayAnswer(Duration),
    /// The broker acts on it, and the connection is closed in place of the answer.
    DropAnswer,
    /// It never reaches the broker, and the client gets this header and body.
    Answer(Vec<u8>),
}

type Hook = dyn Fn(&Request) -> Fate + Send + Sync;

/// The controls of a cluster's proxy. Clones control the same one.
#[derive(Clone)]
pub struct Proxy(Arc<Shared>);

struct Shared {
    routes: Vec<Route>,
    bootstrap: String,
    state: Mutex<State>,
    link_changed: Condvar,
}

#[derive(Default)]
struct State {
    link: Link,
    hook: Option<Arc<Hook>>,
    /// The clients' sockets, by a number that is never reused.
    clients: HashMap<u64, Arc<TcpStream>>,
    accepted: u64,
    is_closed: bool,
}

/// The port that clients are told of, and that of the broker's listener behind it.
#[derive(Clone, Copy)]
pub(crate) struct Route {
    pub front: u16,
    pub back: u16,
}

impl Proxy {
    /// The value for `bootstrap.servers`.
    pub fn bootstrap(&self) -> &str {
        &self.0.bootstrap
    }

    /// Cuts or mends the link.
    pub fn set_link(&self, link: Link) {
        let mut state = self.0.state.lock();
        state.link = link;
        if link == Link::Reset {
            state.clients.drain().for_each(|(_, client)| close(&client));
        }
        self.0.link_changed.notify_all();
    }

    /// Lets `hook` decide the fate of each request from now on. A hook that blocks holds the request, and those
    /// behind it on its connection. They go on when it returns, even if their sender has gone.
    pub fn intercept(&self, hook: impl Fn(&Request) -> Fate + Send + Sync + 'static) {
        self.0.state.lock().hook = Some(Arc::new(hook));
    }

    /// Removes the hook.
    pub fn stop_intercepting(&self) {
        self.0.state.lock().hook = None;
    }

    pub(crate) fn start(brokers: usize) -> Result<Self> {
        let route = |_| Ok(Route { front: free_port()?, back: free_port()? });
        let routes = (0..brokers).map(route).collect::<Result<Vec<_>>>()?;
        let listeners = routes.iter().map(|route| TcpListener::bind((Ipv4Addr::LOCALHOST, route.front)));
        let listeners = listeners.collect::<Result<Vec<_>, _>>()?;
        let bootstrap = addresses(routes.iter().map(|route| route.front));
        let shared = Arc::new(Shared { routes, bootstrap, state: Mutex::default(), link_changed: Condvar::new() });
        for ((broker, listener), &route) in (1..).zip(listeners).zip(&shared.routes) {
            let shared = shared.clone();
            thread::spawn(move || shared.accept(&listener, broker, route.back));
        }
        Ok(Self(shared))
    }

    /// The route of each broker, in the order of their ids.
    pub(crate) fn routes(&self) -> &[Route] {
        &self.0.routes
    }

    /// Ends all connections and stops listening.
    pub(crate) fn close(&self) {
        self.0.state.lock().is_closed = true;
        self.set_link(Link::Reset);
        for route in self.routes() {
            // Wakes the thread that waits in `accept`.
            let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, route.front));
        }
    }
}

impl Shared {
    fn accept(self: Arc<Self>, listener: &TcpListener, broker: i32, port: u16) {
        for client in listener.incoming().flatten().map(Arc::new) {
            let mut state = self.state.lock();
            if state.is_closed {
                return;
            }
            if state.link != Link::Reset {
                state.accepted += 1;
                let (id, shared) = (state.accepted, self.clone());
                state.clients.insert(id, client.clone());
                thread::spawn(move || {
                    // The client learns of any failure by the closing of its socket.
                    let _ = connection::serve(&shared, id, &client, broker, port);
                    shared.state.lock().clients.remove(&id);
                });
            }
        }
    }

    /// Waits out a silence, and returns whether the connection has been spared a reset.
    fn carries(&self, connection: u64) -> bool {
        let mut state = self.state.lock();
        self.link_changed.wait_while(&mut state, |it| it.link == Link::Silent && it.clients.contains_key(&connection));
        state.clients.contains_key(&connection)
    }

    fn fate(&self, request: &Request) -> Fate {
        let hook = self.state.lock().hook.clone();
        hook.map_or(Fate::Pass, |hook| hook(request))
    }
}

fn close(socket: &TcpStream) {
    let _ = socket.shutdown(Shutdown::Both);
}
