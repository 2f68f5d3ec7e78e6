//! The layout of `src/` is as `docs/architecture.md` says.

use std::fs;

use regex::Regex;

use crate::world::source;

#[test]
fn each_module_imports_only_from_those_declared_before_it() {
    let lib = fs::read_to_string(source("src/lib.rs")).unwrap();
    let declared = Regex::new(r"(?m)^(?:pub )?mod (\w+);").unwrap();
    let modules: Vec<&str> = declared.captures_iter(&lib).map(|found| found.get(1).unwrap().as_str()).collect();
    let import = Regex::new(r"\bcrate::([a-z_]+)::").unwrap();
    for (place, module) in modules.iter().enumerate() {
        let files = ignore::Walk::new(source(&format!("src/{module}"))).flatten().map(ignore::DirEntry::into_path);
        for file in files.filter(|file| file.extension().is_some_and(|it| it == "rs")) {
            for found in import.captures_iter(&fs::read_to_string(&file).unwrap()) {
                assert!(!modules[place + 1..].contains(&&found[1]), "{} imports `{}`", file.display(), &found[1]);
            }
        }
    }
}
