//! One connection through the proxy. A thread takes requests as they come, so that they outlive their sender;
//! a second passes them to the broker; and a third brings back the answers.

use std::io::{self, BufWriter, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use super::{Fate, Request, Shared, close};

struct Connection<'a> {
    shared: &'a Shared,
    id: u64,
    client: &'a TcpStream,
    broker: TcpStream,
}

pub(super) fn serve(shared: &Shared, id: u64, client: &TcpStream, broker: i32, port: u16) -> io::Result<()> {
    if !shared.carries(id) {
        return Ok(());
    }
    let connection = &Connection { shared, id, client, broker: TcpStream::connect((Ipv4Addr::LOCALHOST, port))? };
    client.set_nodelay(true)?;
    connection.broker.set_nodelay(true)?;
    let (arrived, requests) = mpsc::channel();
    let (passed, fates) = mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(move || {
            while let Ok(frame) = receive(client)
                && arrived.send((Instant::now(), Request { broker, frame })).is_ok()
            {}
        });
        scope.spawn(move || connection.pass_requests(requests, passed));
        let outcome = connection.pass_answers(fates);
        close(client);
        close(&connection.broker);
        outcome
    })
}

impl Connection<'_> {
    fn pass_requests(&self, requests: Receiver<(Instant, Request)>, passed: Sender<(Instant, Fate)>) {
        for (sent, request) in requests {
            let fate = self.shared.fate(&request);
            if let Fate::Delay(delay) = fate {
                wait(sent, delay);
            }
            let goes_on = self.shared.carries(self.id)
                && match fate {
                    Fate::Drop => false,
                    Fate::Answer(_) => true,
                    _ => send(&self.broker, &request.frame).is_ok(),
                };
            if !goes_on || passed.send((sent, fate)).is_err() {
                return;
            }
        }
    }

    fn pass_answers(&self, fates: Receiver<(Instant, Fate)>) -> io::Result<()> {
        for (sent, fate) in fates {
            let answer = match fate {
                Fate::Answer(answer) => answer,
                Fate::DelayAnswer(delay) => receive(&self.broker).inspect(|_| wait(sent, delay))?,
                Fate::DropAnswer => return receive(&self.broker).map(drop),
                _ => receive(&self.broker)?,
            };
            if !self.shared.carries(self.id) {
                break;
            }
            // The client may have gone, and its later requests must still land.
            let _ = send(self.client, &answer);
        }
        Ok(())
    }
}

fn wait(since: Instant, delay: Duration) {
    thread::sleep(delay.saturating_sub(since.elapsed()));
}

fn receive(mut from: &TcpStream) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    from.read_exact(&mut length)?;
    let mut frame = vec![0; u32::from_be_bytes(length) as usize];
    from.read_exact(&mut frame)?;
    Ok(frame)
}

/// A small frame leaves in one piece with its length, and a large one is not copied.
fn send(to: &TcpStream, frame: &[u8]) -> io::Result<()> {
    let mut to = BufWriter::new(to);
    to.write_all(&(frame.len() as u32).to_be_bytes())?;
    to.write_all(frame)?;
    to.flush()
}
