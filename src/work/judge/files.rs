//! Which files may change.

use super::{Fault, FaultKind};
use crate::workspace::{Globs, TreePath};

#[derive(Clone, Debug, Default)]
pub(crate) struct Bounds {
    /// If it is empty, every file is in it.
    pub(crate) scope: Globs,
    pub(crate) protect: Globs,
    /// These may change, whatever else is said.
    pub(crate) allow: Globs,
    pub(crate) read_only: bool,
    /// Whether it is a fault if no file changed.
    pub(crate) needs_work: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Change {
    pub(crate) path: TreePath,
    pub(crate) kind: ChangeKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ChangeKind {
    Work,
    /// No part of the work, as a cache is none, or a change that git itself would not call one.
    Aside,
    /// It is ignored, or a part of the repository itself, so only `protect` and `read_only` speak of it.
    Untracked,
    /// A rule that the work added to this ignore file takes the file out of sight.
    HiddenBy(TreePath),
}

impl Bounds {
    pub(crate) fn judge(&self, changes: &[Change]) -> Vec<Fault> {
        let mut faults: Vec<Fault> = changes.iter().filter_map(|change| self.fault_of(change)).collect();
        if self.needs_work && !self.read_only && changes.iter().all(|change| change.kind != ChangeKind::Work) {
            faults.push(Fault::new(FaultKind::NothingChanged, "nothing changed"));
        }
        faults
    }

    pub(crate) fn fault_of(&self, Change { path, kind }: &Change) -> Option<Fault> {
        let (kind, words) = match kind {
            _ if self.allow.matches(path) => return None,
            ChangeKind::HiddenBy(file) if self.protect.matches(path) => {
                (FaultKind::ProtectedHidden, format!("is protected, and a new rule in {file} hides it"))
            }
            _ if self.protect.matches(path) => (FaultKind::Protected, "is protected".into()),
            ChangeKind::Work | ChangeKind::Untracked if self.read_only => {
                (FaultKind::ReadOnly, "changed, and the work is read-only".into())
            }
            ChangeKind::Work if !self.scope.is_empty() && !self.scope.matches(path) => {
                (FaultKind::OutOfScope, "is out of scope".into())
            }
            _ => return None,
        };
        Some(Fault::about(kind, path, &words))
    }

    /// What is so if there are no faults.
    pub(crate) fn holds(&self, files: usize, (added, removed): (u64, u64)) -> String {
        match files {
            0 => "nothing changed".into(),
            _ => format!("{} changed (+{added} -{removed})", crate::base::text::count(files, "file")),
        }
    }

    /// Whether work on this file would be a fault.
    pub(crate) fn forbids(&self, path: &TreePath) -> bool {
        self.fault_of(&Change { path: path.clone(), kind: ChangeKind::Work }).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::ChangeKind::{Aside, HiddenBy, Untracked, Work};
    use super::FaultKind::{NothingChanged, OutOfScope, Protected, ProtectedHidden, ReadOnly};
    use super::*;

    #[test]
    fn each_change_is_held_against_the_bounds() {
        let globs = |glob: &str| Globs::new(&[glob.into()]).unwrap();
        let usual = Bounds { scope: globs("src"), protect: globs("*.lock"), needs_work: true, ..Bounds::default() };
        let read_only = Bounds { read_only: true, ..usual.clone() };
        let hidden = || HiddenBy(".gitignore".into());
        for (bounds, path, kind, faults) in [
            (&usual, "src/a", Work, &[][..]),
            (&usual, "docs/a", Work, &[OutOfScope]),
            (&usual, "src/a.lock", Work, &[Protected]),
            (&usual, "cache", Aside, &[NothingChanged]),
            (&usual, "a.lock", Aside, &[Protected, NothingChanged]),
            (&usual, "a.lock", hidden(), &[ProtectedHidden, NothingChanged]),
            (&read_only, "src/a", Work, &[ReadOnly]),
            (&read_only, "cache", Aside, &[]),
            (&read_only, ".env", Untracked, &[ReadOnly]),
            (&usual, ".env", Untracked, &[NothingChanged]),
            (&Bounds { allow: globs("a.lock"), ..usual.clone() }, "a.lock", Work, &[]),
            (&Bounds::default(), "anything", Work, &[]),
        ] {
            let found = bounds.judge(&[Change { path: path.into(), kind }]);
            assert_eq!(found.iter().map(|fault| fault.kind).collect::<Vec<_>>(), faults, "{path}");
        }
    }
}
