//! What happens to twinlog while a test does something to a group.

use crate::support::*;

#[derive(Clone, Copy, Debug)]
pub enum Upset {
    Nothing,
    /// The worker is stopped before, and a new one starts after.
    Restart,
    /// The same with SIGKILL.
    Crash,
    /// A second worker joins meanwhile, and then the first leaves, so every partition changes hands.
    Rebalance,
}

pub const UPSETS: [Upset; 4] = [Upset::Nothing, Upset::Restart, Upset::Crash, Upset::Rebalance];

/// A pipeline that syncs the test's groups, and the worker that runs it at the moment.
pub struct Service {
    pub pipeline: Pipeline,
    worker: Option<Worker>,
}

impl Service {
    pub fn between(sites: &[&Site]) -> Self {
        let pipeline = Pipeline::between(sites).with_groups().set_worker("session_timeout", "6s");
        Self { worker: Some(pipeline.run()), pipeline }
    }

    pub fn worker(&self) -> &Worker {
        self.worker.as_ref().expect("a worker")
    }

    pub fn during<T>(&mut self, upset: Upset, action: impl FnOnce() -> T) -> T {
        eprintln!("Upset: {upset:?}");
        let old = self.worker.take().expect("a worker");
        let (result, new) = match upset {
            Upset::Nothing => (action(), old),
            Upset::Restart => {
                old.stop();
                (action(), self.pipeline.run())
            }
            Upset::Crash => {
                old.kill();
                (action(), self.pipeline.run())
            }
            Upset::Rebalance => {
                let both = std::thread::scope(|scope| {
                    let joining = scope.spawn(|| self.pipeline.run());
                    (action(), joining.join().expect("the second worker did not start"))
                });
                old.stop();
                both
            }
        };
        self.worker = Some(new);
        result
    }
}

/// Waits until a new group has been synced from `active` to `standby`, by when all others have had their turn.
#[track_caller]
pub fn await_a_round(active: &Topic, standby: &Topic) {
    let name = format!("witness-{}", fastrand::u32(..));
    active.group(&name).commit(&active.ends());
    await_true("a new group to be synced", || !standby.group(&name).offsets().contains(&None));
}
