//! What the fuzz targets share.

use std::fs;
use std::path::Path;

/// Adds valid inputs to a target's corpus. They are made at each start, so they follow any change of format.
pub fn seed(target: &str, inputs: impl IntoIterator<Item = Vec<u8>>) {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    for (index, input) in inputs.into_iter().enumerate() {
        fs::write(corpus.join(format!("seed-{index}")), input).expect("cargo-fuzz makes the corpus directory");
    }
}
