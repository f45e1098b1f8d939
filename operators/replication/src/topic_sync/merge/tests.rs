//! One item on a mesh of three, whose links take their turns in any order.

use super::*;

const LINKS: [(usize, usize); 6] = [(0, 1), (1, 0), (0, 2), (2, 0), (1, 2), (2, 1)];

#[derive(Default)]
struct Mesh {
    values: [Value; 3],
    baselines: [Option<Baseline>; 3],
    /// How often each site has been replaced by an empty one.
    lives: [u8; 3],
}

impl Mesh {
    fn verdict(&self, (from, to): (usize, usize)) -> Verdict {
        let holders = [0, 1, 2].map(|site| Holder::from(format!("{site}.{}", self.lives[site])));
        let side = |site: usize| Side {
            holder: &holders[site],
            value: self.values[site].clone(),
            baseline: self.baselines[site].as_ref(),
        };
        decide(&side(from), &side(to))
    }

    /// A link records, changes and confirms, and crashes after `stages` of these.
    fn turn(&mut self, link @ (_, to): (usize, usize), stages: u8) {
        let Verdict::Record(mut baseline) = self.verdict(link) else { return };
        if stages >= 2 {
            self.values[to] = baseline.version.value.clone();
        }
        if stages >= 3 {
            baseline.replacing = None;
        }
        self.baselines[to] = Some(baseline);
    }

    fn settle(&mut self) {
        LINKS.repeat(4).into_iter().for_each(|link| self.turn(link, 3));
    }

    fn assert_settled_on(&self, value: &Value, seed: u64) {
        assert!(self.values.iter().all(|each| each == value), "seed {seed}: {:?}, not {value:?}", self.values);
        assert!(LINKS.iter().all(|&link| self.verdict(link) == Verdict::Settled), "seed {seed}");
    }
}

fn value(number: u8) -> Value {
    (number > 0).then(|| number.to_string())
}

#[test]
fn the_last_of_a_sites_changes_reaches_all_and_none_comes_back() {
    for seed in 0..3_000 {
        let (mut random, mut mesh) = (fastrand::Rng::with_seed(seed), Mesh::default());
        for _ in 0..3 {
            let (writer, mut last) = (random.usize(..3), None);
            for _ in 0..5 {
                last = value(random.u8(..3));
                mesh.values[writer] = last.clone();
                for _ in 0..random.usize(..6) {
                    mesh.turn(LINKS[random.usize(..6)], random.u8(1..=5));
                    assert_eq!(mesh.values[writer], last, "seed {seed}");
                }
            }
            mesh.settle();
            mesh.assert_settled_on(&last, seed);
        }
    }
}

#[test]
fn a_change_on_two_sites_overwrites_neither_until_a_person_decides() {
    let mut mesh = Mesh { values: [1, 1, 1].map(value), ..Mesh::default() };
    mesh.settle();
    mesh.values = [2, 3, 1].map(value);
    mesh.settle();
    assert_eq!(mesh.values[..2], [2, 3].map(value));
    assert_eq!(mesh.verdict((0, 1)), Verdict::BothChanged);

    mesh.values[0] = value(3);
    mesh.settle();
    mesh.assert_settled_on(&value(3), 0);
}

#[test]
fn a_replaced_site_is_filled_even_with_what_it_had_set_itself() {
    let mut mesh = Mesh { values: [1, 0, 0].map(value), ..Mesh::default() };
    mesh.settle();
    (mesh.values[0], mesh.baselines[0], mesh.lives[0]) = (None, None, 1);
    mesh.settle();
    mesh.assert_settled_on(&value(1), 0);
}
