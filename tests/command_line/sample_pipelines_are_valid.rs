//! Every file in `pipelines/` is valid as it stands.

use twinlog::engine::pipeline::Pipeline;

use super::*;

#[test]
fn with_the_built_in_operators() {
    let entries = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/pipelines")).unwrap();
    let files: Vec<_> = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()).collect();
    assert!(files.len() >= 3);
    for file in files {
        let report = json(twinlog(&["validate", "--json"]).arg(&file).output().unwrap());
        assert_eq!((&report["valid"], report["name"].as_str()), (&true.into(), file.file_stem().unwrap().to_str()));
    }
}

#[expect(dead_code, reason = "the example's `main` would read this process's arguments")]
mod with_a_custom_operator {
    include!("../../pipelines/custom/drop_large.rs");

    #[test]
    fn once_it_is_registered() {
        let file = concat!(env!("CARGO_MANIFEST_DIR"), "/pipelines/custom/drop-large.yaml");
        let refusal = super::Pipeline::load(file, &twinlog::operators()).err().unwrap();
        assert_eq!(refusal.problems[0].message, "unknown operator `drop_large`");
        super::Pipeline::load(file, &twinlog::operators().transform::<DropLarge>("drop_large")).unwrap();
    }

    #[test]
    fn which_drops_only_large_values() {
        let values = [Some("four"), Some("large"), None].into_iter().zip(0..);
        let records = values.map(|(value, offset)| Record::new(offset, 0, None, value.map(Into::into)));
        let mut batch = Batch::from_records(0..3, records.collect());
        let partition = Partition { cluster: "".into(), topic: "".into(), topic_id: Default::default(), index: 0 };
        DropLarge { max_bytes: 4 }.apply(&mut batch, &partition).unwrap();
        assert_eq!(batch.records().unwrap().map(Record::offset).collect::<Vec<_>>(), [0, 2]);
    }
}
