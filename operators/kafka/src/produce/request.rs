//! Writes a Produce request. The library's encoder would copy every batch into one buffer.

use bytes::BufMut;
use twinlog_engine::batch::Outgoing;

use crate::wire::{BROKER_TIMEOUT_MS, Parts, TopicKey, by_topic};

const ACKS_ALL: i16 = -1;
/// From this version on, lengths are compact and each structure ends with its tagged fields (KIP-482).
const FLEXIBLE: i16 = 9;

/// The request's body, for batches whose partitions all differ.
pub fn encode(mut batches: Vec<(TopicKey, (i32, Outgoing))>, version: i16) -> Parts {
    batches.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
    let topics: Vec<_> = by_topic(batches).collect();
    let mut body = Body { out: Parts::default(), is_flexible: version >= FLEXIBLE };
    let no_transaction = -1;
    body.length(no_transaction, size_of::<i16>());
    body.out.tail.put_i16(ACKS_ALL);
    body.out.tail.put_i32(BROKER_TIMEOUT_MS);
    body.length(topics.len() as i64, size_of::<i32>());
    for (topic, partitions) in topics {
        match topic {
            TopicKey::Id(id) => body.out.tail.put_slice(id.as_bytes()),
            TopicKey::Name(name) => {
                body.length(name.len() as i64, size_of::<i16>());
                body.out.tail.put_slice(name.as_bytes());
            }
        }
        body.length(partitions.len() as i64, size_of::<i32>());
        for (index, batch) in partitions {
            let (header, records) = batch.parts();
            body.out.tail.put_i32(index);
            body.length(batch.size() as i64, size_of::<i32>());
            body.out.tail.put_slice(header);
            body.out.share(records);
            body.end_structure();
        }
        body.end_structure();
    }
    body.end_structure();
    body.out
}

struct Body {
    out: Parts,
    is_flexible: bool,
}

impl Body {
    /// A length, or -1 for null. Before the flexible versions it takes `width` bytes.
    fn length(&mut self, length: i64, width: usize) {
        if !self.is_flexible {
            return self.out.tail.put_int(length, width);
        }
        let mut rest = length + 1;
        while rest >= 0x80 {
            self.out.tail.put_u8(rest as u8 | 0x80);
            rest >>= 7;
        }
        self.out.tail.put_u8(rest as u8);
    }

    fn end_structure(&mut self) {
        if self.is_flexible {
            self.out.tail.put_u8(0);
        }
    }
}

#[cfg(test)]
mod tests {
    use bytes::{Buf, Bytes};
    use kafka_protocol::messages::ProduceRequest;
    use kafka_protocol::protocol::Decodable;
    use twinlog_engine::operator::Partition;
    use uuid::Uuid;

    use super::*;

    #[test]
    fn the_library_reads_every_version_back() {
        for version in 3..=13 {
            let batch = |(topic, index, size): (u8, i32, usize)| {
                let (name, topic_id) = (format!("{topic:0130}").into(), Uuid::from_u128(topic.into()));
                let partition = Partition { cluster: "c".into(), topic: name, topic_id, index };
                (TopicKey::of(&partition, version), index, Bytes::from(vec![topic; size]))
            };
            let sent = [(1, 7, 61), (2, 0, 127), (2, 300, 20_000)].map(batch);
            let outgoing = sent.iter().cloned().map(|(topic, index, bytes)| (topic, (index, bytes.into())));
            let mut body = encode(outgoing.collect(), version);
            let mut body = body.copy_to_bytes(body.remaining());

            let request = ProduceRequest::decode(&mut body, version).unwrap();
            assert_eq!((request.acks, request.timeout_ms, request.transactional_id), (-1, BROKER_TIMEOUT_MS, None));
            let read = request.topic_data.into_iter().flat_map(|topic| {
                let key = TopicKey::from_fields(topic.topic_id, &topic.name);
                topic.partition_data.into_iter().map(move |data| (key.clone(), data.index, data.records.unwrap()))
            });
            assert_eq!((read.collect(), body.len()), (sent.to_vec(), 0), "version {version}");
        }
    }
}
