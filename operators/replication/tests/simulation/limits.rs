//! The ends of sequence numbers and epochs, which a real broker takes hours to reach.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use bytes::BytesMut;
use fastrand::Rng;
use twinlog_engine::batch::{Codec, Header, Record, encode, stamp};

use crate::apps::{TODAY, TOPIC};
use crate::fate::TICK;
use crate::judge::{Duplicates, settle};
use crate::kafka::set_count;
use crate::seeds;
use crate::storm::Damage;
use crate::world::{LogKey, World};

fn source() -> LogKey {
    (0, TOPIC.into(), 0)
}

/// Two sites, and one record copied from the first to the second.
fn after_one_copy(seed: u64) -> Result<World> {
    let mut world = World::new(Rng::with_seed(seed), 2, 1);
    world.start_worker();
    world.produce(&source(), 1, *TODAY);
    settle(&mut world, Duplicates::FencesOnly)?;
    Ok(world)
}

/// The batches of the copies on the second site.
fn copies(world: &World) -> impl Iterator<Item = Header> {
    world.clusters[1].topics[TOPIC][0].history.iter().map(|entry| entry.batch).filter(|batch| batch.producer_id >= 0)
}

#[test]
fn no_batch_straddles_the_last_sequence_number() {
    seeds::run(40, |seed| {
        let mut world = after_one_copy(seed)?;
        // It passes unopened, so it needs no records to use up all but a few numbers.
        let claimed = i32::MAX - 1 - (seed % 40) as i32;
        let mut batch = BytesMut::from(encode(&[Record::new(0, *TODAY, None, None)], Codec::None)?);
        set_count(&mut batch, claimed, claimed);
        stamp(&mut batch, -1, -1, -1);
        world.change(&source(), |log, _| log.append(&batch))?;
        [1, 2, 32, 1, 32].into_iter().for_each(|count| world.produce(&source(), count, *TODAY));

        ensure!(settle(&mut world, Duplicates::FencesOnly)? == 0, "a record was repeated");
        ensure!(world.clusters[1].log(TOPIC, 0).end > claimed.into(), "the large batch was not copied");
        ensure!(copies(&world).all(|batch| batch.base_sequence.checked_add(batch.count - 1).is_some()), "one wraps");
        Ok(())
    });
}

#[test]
fn former_owners_stay_fenced_when_epochs_run_out() {
    seeds::run(150, |seed| {
        let mut world = after_one_copy(seed)?;
        world.change(&(1, TOPIC.into(), 0), |log, _| {
            log.producers.values_mut().flatten().for_each(|batch| batch.producer_epoch = i16::MAX - 2);
        });
        world.produce(&source(), 1, *TODAY);
        settle(&mut world, Duplicates::FencesOnly)?;
        ensure!(copies(&world).any(|batch| batch.producer_epoch == i16::MAX - 1), "the link is not at its last epoch");

        // The owner dies with a write under way.
        world.trouble = 1.0;
        world.produce(&source(), 3, *TODAY);
        world.run_for(TICK * 8)?;
        world.workers.clear();
        world.start_worker();
        world.storm(Damage::None)?;
        settle(&mut world, Duplicates::FencesOnly)?;
        let ids: BTreeSet<_> = copies(&world).map(|batch| batch.producer_id).collect();
        ensure!(ids.len() == 2, "the link wrote under {} producer ids", ids.len());
        Ok(())
    });
}
