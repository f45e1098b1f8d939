//! A running KRaft cluster, whose brokers can be stopped and started one by one.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use anyhow::{Context, Result, ensure};

use crate::node::{Node, Seat};
use crate::ports::{addresses, ensure_free};
use crate::{Endpoint, Options, Proxy, Scratch, free_port, in_parallel};

/// A cluster on loopback. Its brokers have the ids 1, 2 and so on. Dropping it kills them and deletes their data.
pub struct Cluster {
    endpoint: Endpoint,
    proxy: Option<Proxy>,
    brokers: Vec<Node>,
    _controller: Option<Node>,
    // Last, so that it is deleted after the JVMs have ended.
    _dir: Scratch,
}

impl Cluster {
    /// Starts a cluster, and returns once every broker serves requests.
    pub fn start(options: Options) -> Result<Self> {
        ensure!(options.brokers > 0, "a cluster needs at least one broker");
        ensure!(options.ports.len() <= options.brokers, "there are more ports than brokers");
        options.ports.iter().copied().try_for_each(ensure_free)?;
        let mut ports = options.ports.clone();
        while ports.len() < options.brokers {
            ports.push(free_port()?);
        }
        let (mut seats, voters) = seats(&ports, free_port()?);
        let proxy = options.proxied.then(|| Proxy::start(options.brokers)).transpose()?;
        for (seat, &route) in seats.iter_mut().zip(proxy.iter().flat_map(Proxy::routes)) {
            seat.proxy = Some(route);
        }

        ensure!(options.brokers == 1 || options.listeners.is_empty(), "more listeners need one broker");
        let listen = |name: &String| Ok((name.clone(), addresses([free_port()?])));
        let listeners = options.listeners.keys().map(listen).collect::<Result<BTreeMap<_, _>>>()?;

        // Kafka wants 16 bytes in base64, where 21 hex digits and an `A` are as good as any.
        let cluster_id = format!("{:021x}A", RandomState::new().hash_one(&ports));
        let dir = Scratch::new_in(std::env::temp_dir())?;
        let mut brokers = in_parallel(seats, |seat| {
            let mut node = Node::format(seat, &voters, &cluster_id, dir.path(), &options, &listeners)?;
            node.start()?;
            Ok(node)
        })?;
        let controller = brokers.split_off(options.brokers).pop();

        let endpoint = Endpoint { bootstrap: addresses(ports), version: options.version, listeners };
        Ok(Self { endpoint, proxy, brokers, _controller: controller, _dir: dir })
    }

    /// Starts several clusters at once.
    pub fn start_all<const N: usize>(options: [Options; N]) -> Result<[Self; N]> {
        let mut clusters = in_parallel(options, Self::start)?.into_iter();
        Ok(std::array::from_fn(|_| clusters.next().expect("one cluster for each set of options")))
    }

    /// The brokers' addresses, separated by commas, in the order of their ids.
    pub fn bootstrap(&self) -> &str {
        self.endpoint.bootstrap()
    }

    /// The cluster as its clients and tools see it.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// The proxy of a cluster that was started with [`Options::proxied`].
    pub fn proxy(&self) -> &Proxy {
        self.proxy.as_ref().expect("the cluster was started without `proxied`")
    }

    /// Shuts a broker down cleanly, so that it hands over its partitions first. Its data is kept.
    pub fn stop(&mut self, broker: i32) -> Result<()> {
        self.broker(broker)?.take_process()?.stop().with_context(|| format!("cannot stop broker {broker}"))?;
        Ok(())
    }

    /// Ends a broker with SIGKILL. Its data is kept.
    pub fn kill(&mut self, broker: i32) -> Result<()> {
        self.broker(broker)?.take_process().map(drop)
    }

    /// Starts a stopped or killed broker on its old port and data, and returns once it serves requests.
    pub fn restart(&mut self, broker: i32) -> Result<()> {
        self.broker(broker)?.start()
    }

    /// The process id of a running broker.
    pub fn pid(&mut self, broker: i32) -> Result<u32> {
        self.broker(broker)?.pid().with_context(|| format!("broker {broker} is not running"))
    }

    /// The warnings and errors of a broker since its last start.
    pub fn log(&mut self, broker: i32) -> Result<String> {
        Ok(std::fs::read_to_string(self.broker(broker)?.log_file())?)
    }

    fn broker(&mut self, id: i32) -> Result<&mut Node> {
        let found = (1..).zip(&mut self.brokers).find(|(candidate, _)| *candidate == id);
        found.map(|(_, node)| node).with_context(|| format!("there is no broker {id}; ids start at 1"))
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.proxy.iter().for_each(Proxy::close);
    }
}

/// The brokers, then the controller if it is separate; and the value of `controller.quorum.voters`.
fn seats(broker_ports: &[u16], controller_port: u16) -> (Vec<Seat>, String) {
    let broker = |(id, &port)| Seat { id, broker_port: Some(port), controller_port: None, proxy: None };
    let mut seats: Vec<_> = (1..).zip(broker_ports).map(broker).collect();
    match &mut seats[..] {
        [only] => only.controller_port = Some(controller_port),
        _ => seats.push(Seat {
            id: seats.len() + 1,
            broker_port: None,
            controller_port: Some(controller_port),
            proxy: None,
        }),
    }
    let voters = format!("{}@127.0.0.1:{controller_port}", seats.len());
    (seats, voters)
}
