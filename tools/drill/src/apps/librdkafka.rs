//! The [host](super::host) of librdkafka's consumers.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{ClientConfig, Message, TopicPartitionList};
use twinlog_rig::PATIENCE;

pub fn host(port: u16) -> Result<()> {
    for socket in TcpListener::bind((Ipv4Addr::LOCALHOST, port))?.incoming() {
        let socket = socket?;
        thread::spawn(move || consume(&socket).inspect_err(|error| eprintln!("error: {error:#}")));
    }
    Ok(())
}

fn consume(mut socket: &TcpStream) -> Result<()> {
    let mut lines = BufReader::new(socket.try_clone()?).lines();
    let request = lines.next().transpose()?.unwrap_or_default();
    let [verb, topic, pause, settings @ ..] = &request.split(' ').collect::<Vec<_>>()[..] else {
        bail!("`{request}` is not a request");
    };
    let pause = Duration::from_millis(pause.parse()?);
    let settings = settings.iter().filter_map(|setting| setting.split_once('='));
    let config: ClientConfig = settings.map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
    let consumer: BaseConsumer = config.create()?;
    if *verb == "subscribe" {
        consumer.subscribe(&[topic])?;
    } else {
        let mut partitions = TopicPartitionList::new();
        for partition in consumer.fetch_metadata(Some(topic), PATIENCE)?.topics()[0].partitions() {
            partitions.add_partition(topic, partition.id());
        }
        consumer.assign(&partitions)?;
    }

    let stop = thread::spawn(move || lines.next());
    while !stop.is_finished() {
        match consumer.poll(Duration::from_millis(200)) {
            Some(Ok(message)) => {
                socket.write_all(&[message.payload().unwrap_or_default(), b"\n"].concat())?;
                thread::sleep(pause);
            }
            Some(Err(
                KafkaError::MessageConsumptionFatal(code)
                | KafkaError::MessageConsumption(code @ RDKafkaErrorCode::AutoOffsetReset),
            )) => return Ok(writeln!(socket, "failed {code:?}")?),
            // librdkafka recovers from the others by itself.
            Some(Err(error)) => eprintln!("{}: {error}", config.get("group.id").unwrap_or_default()),
            None => {}
        }
    }
    Ok(())
}
