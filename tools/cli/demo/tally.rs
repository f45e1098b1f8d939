//! Compares what was read with what was written.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use serde::Serialize;

#[derive(Serialize)]
pub struct Tally {
    /// Nothing is missing, duplicated or skipped. A replay is no fault.
    pub ok: bool,
    written: usize,
    sites: BTreeMap<&'static str, SiteCount>,
    group: GroupCount,
}

#[derive(Serialize)]
struct SiteCount {
    records: usize,
    missing: usize,
    duplicated: usize,
}

#[derive(Serialize)]
struct GroupCount {
    name: &'static str,
    read_before: usize,
    read_after: usize,
    skipped: usize,
    replayed: usize,
}

impl Tally {
    pub fn of_group(name: &'static str, written: &[String], before: &[String], after: &[String]) -> Self {
        let (skipped, replayed) = absent_and_surplus(written, &[before, after].concat());
        let group = GroupCount { name, read_before: before.len(), read_after: after.len(), skipped, replayed };
        Self { ok: skipped == 0, written: written.len(), sites: BTreeMap::new(), group }
    }

    pub fn add_site(&mut self, name: &'static str, written: &[String], held: &[String]) {
        let (missing, duplicated) = absent_and_surplus(written, held);
        self.ok &= missing == 0 && duplicated == 0;
        self.sites.insert(name, SiteCount { records: held.len(), missing, duplicated });
    }
}

fn absent_and_surplus(written: &[String], read: &[String]) -> (usize, usize) {
    let seen: HashSet<&String> = read.iter().collect();
    let found = written.iter().filter(|value| seen.contains(value)).count();
    (written.len() - found, read.len() - found)
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "written  {} records", self.written)?;
        for (name, SiteCount { records, missing, duplicated }) in &self.sites {
            writeln!(f, "{name:8} {records} records, missing {missing}, duplicated {duplicated}")?;
        }
        let GroupCount { name, skipped, replayed, .. } = self.group;
        let reason = if replayed > 0 { " (writes from both sites interleave)" } else { "" };
        writeln!(f, "{name:8} skipped {skipped}, replayed {replayed}{reason}")?;
        f.write_str(if self.ok {
            "Both clusters hold every record once, and the group skipped none."
        } else {
            "FAILED: records are missing, duplicated or skipped."
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(held: &str, before: &str, after: &str) -> Tally {
        let records = |letters: &str| letters.chars().map(String::from).collect::<Vec<_>>();
        let mut tally = Tally::of_group("group", &records("abc"), &records(before), &records(after));
        tally.add_site("site", &records("abc"), &records(held));
        tally
    }

    #[test]
    fn a_replay_is_counted_but_passes() {
        let tally = judge("bac", "ab", "bc");
        assert!(tally.ok);
        assert_eq!((tally.group.skipped, tally.group.replayed), (0, 1));
    }

    #[test]
    fn each_kind_of_damage_fails() {
        assert!(!judge("ab", "ab", "c").ok, "missing");
        assert!(!judge("abcc", "ab", "c").ok, "duplicated");
        assert!(!judge("abc", "a", "c").ok, "skipped");
    }

    #[test]
    fn a_duplicate_does_not_hide_a_missing_record() {
        let site = &judge("abb", "ab", "c").sites["site"];
        assert_eq!((site.records, site.missing, site.duplicated), (3, 1, 1));
    }
}
