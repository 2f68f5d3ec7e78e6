//! Embeds `registry.d/`, `runners.d/`, `hosts.d/` and `agents/`, so that no source file has to name a CLI, and fingerprints the source.

use std::fmt::Write as _;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() {
    embed("registry.d", "toml", "specs.rs");
    embed("runners.d", "toml", "runners.rs");
    embed("hosts.d", "toml", "hosts.rs");
    embed("agents", "toml", "operators.rs");
    // The index keeps what was derived from logs. A build that may derive otherwise must not trust that,
    // even if it has the same version number.
    println!("cargo::rerun-if-changed=src");
    let mut hasher = DefaultHasher::new();
    hash_folder(Path::new("src"), &mut hasher);
    println!("cargo::rustc-env=SOURCE_FINGERPRINT={:x}", hasher.finish());
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let listed = fs::read_dir(folder).expect("the folder is part of the package");
    let mut paths: Vec<PathBuf> = listed.map(|entry| entry.expect("the folder is readable").path()).collect();
    paths.sort();
    paths
}

fn hash_folder(folder: &Path, hasher: &mut DefaultHasher) {
    for path in entries(folder) {
        if path.is_dir() { hash_folder(&path, hasher) } else { fs::read(path).ok().hash(hasher) }
    }
}

/// Writes a sorted slice of `(stem, contents)` for the files of one folder.
fn embed(folder: &str, extension: &str, output: &str) {
    println!("cargo::rerun-if-changed={folder}");
    let mut paths = entries(Path::new(folder));
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    let mut code = String::from("&[");
    for path in paths {
        let stem = path.file_stem().expect("it has an extension");
        // Cargo reuses this output when the package moves, so it must hold no absolute path.
        write!(code, r#"({stem:?}, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", {path:?}))),"#)
            .expect("writing to a string");
    }
    code.push(']');
    let out_dir = env::var("OUT_DIR").expect("cargo sets this");
    fs::write(Path::new(&out_dir).join(output), code).expect("OUT_DIR is writable");
}
