//! A batch that the target can take reaches it with the same compressed bytes.

use crate::support::*;

#[test]
fn in_every_codec() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    let _worker = Pipeline::one_way(&dc1, &dc2).run();
    // A partition's first record travels alone.
    target.await_records(&source.append(1));

    for codec in CODECS {
        source.write_with(&[("compression.type", codec)], &numbered(codec, 0..1000, 1));
        target.await_writes_of(&[&source]);

        let [original, copy] = [&source, &target].map(|topic| topic.batches().pop().unwrap());
        assert_eq!([original.codec, copy.codec], [codec; 2]);
        assert!(copy.body == original.body, "the {codec} batch was encoded again");
    }
}
