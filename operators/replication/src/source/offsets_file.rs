//! A file that gives `start` the next offset to copy in each partition.
//!
//! No topic's name holds a separator or a quote, so a row is simply its words. That takes CSV in any dialect, and what
//! `kafka-consumer-groups.sh` and `kafka-get-offsets.sh` print.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Deserializer};
use twinlog_engine::pipeline::invalid;
use twinlog_engine::{Offset, Result};

const MAX_BYTES: u64 = 16 << 20;

pub struct OffsetsFile {
    pub path: String,
    offsets: Offsets,
}

type Offsets = HashMap<(String, i32), Offset>;

impl OffsetsFile {
    pub fn offset(&self, topic: &str, index: i32) -> Option<Offset> {
        self.offsets.get(&(topic.to_owned(), index)).copied()
    }
}

impl<'de> Deserialize<'de> for OffsetsFile {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const HELP: &str = "name a file of lines such as `orders,0,1500`, with no empty cell or thousands separator";
        let path = String::deserialize(deserializer)?;
        let read = || {
            let file = File::open(&path)?;
            ensure!(file.metadata()?.len() <= MAX_BYTES, "it is larger than {} MiB", MAX_BYTES >> 20);
            parse(&io::read_to_string(file.take(MAX_BYTES))?)
        };
        let offsets = read().map_err(|error| invalid(format_args!("cannot use {path}: {error:#}"), HELP))?;
        Ok(Self { path, offsets })
    }
}

fn parse(text: &str) -> Result<Offsets> {
    let rows: Vec<_> =
        text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r')).map(words).collect();
    let first_header = rows.iter().position(|row| Columns::named_in(row).is_some()).unwrap_or(0);
    let (mut columns, mut offsets) = (Columns { count: 3, topic: 0, partition: 1, offset: 2 }, Offsets::new());
    for (index, row) in rows.iter().enumerate().filter(|(_, row)| !row.is_empty()) {
        if let Some(named) = Columns::named_in(row) {
            columns = named;
        } else if let Err(error) = columns.read(row, &mut offsets)
            // Above a header, it is a title.
            && index >= first_header
        {
            return Err(error.context(format!("line {}", index + 1)));
        }
    }
    ensure!(!offsets.is_empty(), "it has no offsets");
    Ok(offsets)
}

fn words(line: &str) -> Vec<&str> {
    let uncommented = line.split_once('#').map_or(line, |(before, _)| before);
    uncommented.split(|c: char| c.is_whitespace() || ",;:|\"'".contains(c)).filter(|word| !word.is_empty()).collect()
}

struct Columns {
    count: usize,
    topic: usize,
    partition: usize,
    offset: usize,
}

impl Columns {
    fn named_in(row: &[&str]) -> Option<Self> {
        let find = |name| row.iter().position(|word| word.eq_ignore_ascii_case(name));
        let offset = find("current-offset").or_else(|| find("offset"))?;
        Some(Self { count: row.len(), topic: find("topic")?, partition: find("partition")?, offset })
    }

    fn read(&self, row: &[&str], offsets: &mut Offsets) -> Result<()> {
        let (found, due) = (row.len(), self.count);
        ensure!(found == due, "it has {found} values, not {due}");
        let (topic, index) = (row[self.topic], number(row[self.partition], "partition")?);
        // `kafka-consumer-groups.sh` shows this for a partition in which nothing is committed.
        if row[self.offset] == "-" {
            return Ok(());
        }
        let offset = number(row[self.offset], "offset")?;
        match offsets.insert((topic.to_owned(), index.try_into().context("the partition is too high")?), offset) {
            Some(other) if other != offset => bail!("{topic}/{index} is listed with both {other} and {offset}"),
            _ => Ok(()),
        }
    }
}

fn number(word: &str, what: &str) -> Result<i64> {
    // Data frames write whole numbers so.
    let number = word.strip_suffix(".0").unwrap_or(word).parse().ok().filter(|number| *number >= 0);
    number.with_context(|| format!("the {what} `{word}` is not a whole number of 0 or more"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_reads_the_same_however_it_is_saved() {
        let expected = Offsets::from([(("orders".into(), 0), 1500), (("my.log-2".into(), 11), 0)]);
        for text in [
            "orders,0,1500\nmy.log-2,11,0",
            "orders:0:1500\nmy.log-2:11:0\norders:0:1500.0\n",
            "# Where the old mirror stopped\n\n orders  0\t1500 # checked\rmy.log-2 11 0\n",
            "\u{feff}Offsets of 2 May;;\r\n;;\r\nOffset;Topic;Partition;\r\n\"1500\";\"orders\";0;\r\n0;my.log-2;11\r\n",
            "\nConsumer group 'old' has no active members.\n\n\
             GROUP TOPIC    PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST CLIENT-ID\n\
             old   orders   0         1500           1600           100 -           -    -\n\
             old   orders   1         -              7              -   -           -    -\n\
             old   my.log-2 11        0              0              0   -           -    -\n",
        ] {
            assert_eq!(parse(text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn what_could_be_misread_is_refused_with_its_line() {
        for (text, reason) in [
            ("a,0,1\norders,0,\"1,500\"", "line 2: it has 4 values, not 3"),
            ("topic,partition,offset\norders,,5", "line 2: it has 2 values, not 3"),
            ("orders;0;1.500", "line 1: the offset `1.500` is not a whole number"),
            ("orders,0,1.2E+11", "line 1: the offset `1.2E+11` is not a whole number"),
            ("orders,-1,5", "line 1: the partition `-1` is not a whole number"),
            ("orders,0,5\r\n\r\norders,0,6", "line 3: orders/0 is listed with both 5 and 6"),
            ("topic,partition,offset\n", "it has no offsets"),
        ] {
            let error = format!("{:#}", parse(text).unwrap_err());
            assert!(error.starts_with(reason), "{error}");
        }
    }
}
