//! The committed header is the one that the source generates.

use std::path::Path;

#[test]
fn header_matches_the_source() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let builder = cbindgen::Builder::new().with_config(cbindgen::Config::from_root_or_default(root));
    let mut generated = Vec::new();
    builder.with_src(root.join("src/lib.rs")).generate().unwrap().write(&mut generated);
    let generated = without_internal_constants(&String::from_utf8(generated).unwrap());

    let path = root.join("include/batchla.h");
    if std::env::var_os("BATCHLA_WRITE_HEADER").is_some() {
        std::fs::write(&path, &generated).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == generated,
        "include/batchla.h is stale: run `make header`"
    );
}

/// cbindgen takes every `pub const`, even in a private module. The API's all have the prefix.
fn without_internal_constants(header: &str) -> String {
    let is_internal = |line: &str| line.starts_with("#define ") && !line.starts_with("#define BATCHLA_");
    header.split_inclusive("\n\n").filter(|item| !item.lines().any(is_internal)).collect()
}
