//! The files that a change to a `.gitignore` takes out of sight.

use std::path::Path;

use ignore::WalkBuilder;
use ignore::gitignore::GitignoreBuilder;

use super::{TreePath, TreeState};

impl TreePath {
    pub(crate) fn is_ignore_file(&self) -> bool {
        self.name() == b".gitignore"
    }

    pub(super) fn is_attributes_file(&self) -> bool {
        self.name() == b".gitattributes"
    }
}

/// The files that exist, are not in `tree`, and match a rule that `patch` adds to the ignore file.
pub(crate) fn hidden_by(root: &Path, ignore_file: &TreePath, patch: &[u8], tree: &TreeState) -> Vec<TreePath> {
    let mut folder = ignore_file.under(root);
    folder.pop();
    let mut builder = GitignoreBuilder::new(&folder);
    for rule in String::from_utf8_lossy(patch)
        .lines()
        .skip_while(|line| !line.starts_with("@@"))
        .filter_map(|line| line.strip_prefix('+'))
    {
        // git passes over a malformed rule too.
        let _ = builder.add_line(None, rule);
    }
    let Some(rules) = builder.build().ok().filter(|rules| !rules.is_empty()) else { return Vec::new() };
    let walk =
        WalkBuilder::new(&folder).standard_filters(false).filter_entry(|entry| entry.file_name() != ".git").build();
    walk.flatten()
        .filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()))
        .filter(|entry| rules.matched_path_or_any_parents(entry.path(), false).is_ignore())
        .filter_map(|entry| TreePath::relative(root, entry.path()))
        .filter(|path| tree.get(path).is_none())
        .collect()
}
