//! The committed header is the one that the source generates.

use std::path::Path;

#[test]
fn header_matches_the_source() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let builder = cbindgen::Builder::new().with_config(cbindgen::Config::from_root_or_default(root));
    let builder = builder.with_after_include(version_macros()).with_src(root.join("src/lib.rs"));
    let mut generated = Vec::new();
    builder.generate().unwrap().write(&mut generated);
    let generated = without_internal_items(&String::from_utf8(generated).unwrap());

    let path = root.join("include/batchla.h");
    if std::env::var_os("BATCHLA_WRITE_HEADER").is_some() {
        std::fs::write(&path, &generated).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == generated,
        "include/batchla.h is stale: run `make header`"
    );
}

fn version_macros() -> String {
    format!(
        "\n/**\n * The release that this header came with. `batchla_version` gives the library's.\n */\n\
         #define BATCHLA_VERSION_MAJOR {}\n#define BATCHLA_VERSION_MINOR {}\n#define BATCHLA_VERSION_PATCH {}",
        env!("CARGO_PKG_VERSION_MAJOR"),
        env!("CARGO_PKG_VERSION_MINOR"),
        env!("CARGO_PKG_VERSION_PATCH")
    )
}

/// cbindgen takes every `pub const` and its type, even in a private module. The API's all have the prefix.
fn without_internal_items(header: &str) -> String {
    let is_internal = |line: &str| {
        let name = line.strip_prefix("#define ").or(line.strip_prefix("typedef struct "));
        name.is_some_and(|name| !name.to_lowercase().starts_with("batchla_"))
    };
    header.split_inclusive("\n\n").filter(|item| !item.lines().any(is_internal)).collect()
}
