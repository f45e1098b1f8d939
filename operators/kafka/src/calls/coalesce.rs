//! Turns many callers' questions into few requests.
//!
//! Each kind of question has one request under way to a broker, and whatever is asked meanwhile shares the next.
//! So nobody waits on a timer, and every answer was asked for after its call began.

use std::any::{Any, TypeId};
use std::collections::btree_map::{BTreeMap, Entry};
use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use crate::error::{ClusterName, Result};
use crate::wire::{Connection, Link};

/// The weight of one request. A controller refuses one that would write over 10,000 records.
const MAX_WEIGHT: usize = 2_500;

pub trait Question: PartialEq + Send + Sync + Sized + 'static {
    /// What a request may name only once.
    type Subject: Ord + Hash + Send + Sync;
    type Answer: Clone + Send;

    /// Changes wait for the controller, so they have a connection of their own.
    const IS_CHANGE: bool = false;

    fn subject(&self) -> Self::Subject;

    fn weight(&self) -> usize {
        1
    }

    /// Asks questions that differ in their subjects, and are sorted by them.
    fn ask(connection: &Connection, questions: &[Self]) -> impl Future<Output = Result<Answers<Self>>> + Send;
}

pub type Answers<Q> = HashMap<<Q as Question>::Subject, Result<<Q as Question>::Answer>>;

type Reply<Q> = oneshot::Sender<Result<<Q as Question>::Answer>>;
type Asker<Q> = mpsc::UnboundedSender<(Q, Reply<Q>)>;

/// One broker's tasks, one for each kind of question that it has been asked.
pub struct Coalescers {
    cluster: ClusterName,
    askers: Mutex<HashMap<TypeId, Box<dyn Any + Send>>>,
}

impl Coalescers {
    pub fn new(cluster: ClusterName) -> Self {
        Self { cluster, askers: Mutex::default() }
    }

    pub async fn ask<Q: Question>(&self, link: &Arc<Link>, question: Q) -> Result<Q::Answer> {
        let (reply, answer) = oneshot::channel();
        self.asker(link).send((question, reply)).map_err(|_| self.cluster.closed())?;
        answer.await.map_err(|_| self.cluster.closed())?
    }

    fn asker<Q: Question>(&self, link: &Arc<Link>) -> Asker<Q> {
        let mut askers = self.askers.lock();
        let asker = askers.entry(TypeId::of::<Q>()).or_insert_with(|| {
            let (asker, asked) = mpsc::unbounded_channel();
            tokio::spawn(serve::<Q>(self.cluster.clone(), link.clone(), asked));
            Box::new(asker)
        });
        asker.downcast_ref::<Asker<Q>>().expect("it is stored under its question's type").clone()
    }
}

async fn serve<Q: Question>(cluster: ClusterName, link: Arc<Link>, mut asked: mpsc::UnboundedReceiver<(Q, Reply<Q>)>) {
    let mut waiting = VecDeque::new();
    loop {
        if waiting.is_empty() {
            let Some(first) = asked.recv().await else { return };
            waiting.push_back(first);
            tokio::task::yield_now().await;
        }
        let connection = link.connection().await;
        waiting.extend(std::iter::from_fn(|| asked.try_recv().ok()));
        let connection = match connection {
            Ok(connection) => connection,
            Err(error) => {
                waiting.drain(..).for_each(|(_, reply)| drop(reply.send(Err(error.clone()))));
                continue;
            }
        };

        let (questions, replies) = next_request(&mut waiting);
        if questions.is_empty() {
            continue;
        }
        let mut answers = Q::ask(&connection, &questions).await;
        let omitted = || Err(cluster.unanswered(format_args!("{} left part of a request unanswered", link.address)));
        for (question, replies) in questions.iter().zip(replies) {
            let answer = match &mut answers {
                Ok(answers) => answers.remove(&question.subject()).unwrap_or_else(omitted),
                Err(error) => Err(error.clone()),
            };
            std::iter::repeat_n(answer, replies.len())
                .zip(replies)
                .for_each(|(answer, reply)| drop(reply.send(answer)));
        }
    }
}

/// Takes the oldest questions that fit into one request. Equal ones are asked once.
fn next_request<Q: Question>(waiting: &mut VecDeque<(Q, Reply<Q>)>) -> (Vec<Q>, Vec<Vec<Reply<Q>>>) {
    let (mut request, mut weight, mut later) = (BTreeMap::new(), 0, Vec::new());
    while weight < MAX_WEIGHT
        && let Some((question, reply)) = waiting.pop_front()
    {
        match request.entry(question.subject()) {
            _ if reply.is_closed() => {}
            Entry::Vacant(entry) if weight == 0 || weight + question.weight() <= MAX_WEIGHT => {
                weight += question.weight();
                entry.insert((question, vec![reply]));
            }
            Entry::Occupied(entry) if entry.get().0 == question => entry.into_mut().1.push(reply),
            _ => later.push((question, reply)),
        }
    }
    later.into_iter().rev().for_each(|asked| waiting.push_front(asked));
    request.into_values().unzip()
}

#[cfg(test)]
mod tests {
    use futures::future::try_join_all;
    use rdkafka::mocking::MockCluster;

    use super::*;
    use crate::ClusterConfig;
    use crate::wire::Dialer;

    static REQUESTS: Mutex<Vec<usize>> = Mutex::new(Vec::new());

    #[derive(PartialEq)]
    struct Sum(usize, usize);

    impl Question for Sum {
        type Subject = usize;
        type Answer = usize;

        fn subject(&self) -> usize {
            self.0
        }

        async fn ask(_: &Connection, questions: &[Self]) -> Result<Answers<Self>> {
            REQUESTS.lock().push(questions.len());
            Ok(questions.iter().map(|sum| (sum.0, Ok(sum.0 + sum.1))).collect())
        }
    }

    #[tokio::test]
    async fn equal_questions_are_asked_once_and_those_of_one_subject_in_turn() {
        let broker = MockCluster::new(1).unwrap();
        let (name, address) = (ClusterName("dc1".into()), broker.bootstrap_servers());
        let dialer = Dialer::new(name.clone(), ClusterConfig::from(address.parse::<crate::Bootstrap>().unwrap()));
        let (link, coalescers) = (Link::new(&Arc::new(dialer), &address.into()), Coalescers::new(name));

        let terms = (0..10_000).map(|call| (call % 2_000, call / 2_000 % 2));
        let answers = try_join_all(terms.clone().map(|(a, b)| coalescers.ask(&link, Sum(a, b)))).await.unwrap();

        assert!(answers.into_iter().eq(terms.map(|(a, b)| a + b)));
        assert_eq!(*REQUESTS.lock(), [2_000, 2_000]);
    }
}
