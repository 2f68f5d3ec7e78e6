//! Embeds `registry.d/` and `agents/`, so that no source file has to name a CLI.

use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() {
    embed("registry.d", "toml", "specs.rs");
    embed("agents", "md", "operators.rs");
}

/// Writes a sorted slice of `(stem, contents)` for the files of one folder.
fn embed(folder: &str, extension: &str, output: &str) {
    println!("cargo::rerun-if-changed={folder}");
    let mut paths: Vec<PathBuf> = fs::read_dir(folder)
        .expect("the folder is part of the package")
        .map(|entry| entry.expect("the folder is readable").path())
        .filter(|path| path.extension().is_some_and(|found| found == extension))
        .collect();
    paths.sort();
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
