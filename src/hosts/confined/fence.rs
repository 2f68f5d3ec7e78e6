//! The folder that a confined caller is held to.

use std::path::{Component, Path, PathBuf};

use crate::base::files::{expand_home, real_path};
use crate::base::text::{excerpt, printable};
use crate::model::{Context, Error, Result};

/// No system opens a longer path, and a bound keeps the check of a long argument quick.
const LONGEST_PATH: usize = 32 << 10;
/// No system follows a longer chain of links.
const MOST_LINKS: usize = 64;

#[derive(Debug)]
pub(crate) struct Fence {
    root: PathBuf,
}

impl Fence {
    pub(crate) fn around(folder: &Path) -> Result<Self> {
        Ok(Self { root: real_path(folder).at("find", folder)? })
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    /// For a folder that a log or an order names, whose links were resolved when it was written.
    pub(crate) fn holds(&self, folder: Option<&str>) -> bool {
        folder.is_some_and(|folder| Path::new(folder).starts_with(&self.root))
    }

    pub(crate) fn outside(&self, subject: &str) -> Error {
        Error::usage(printable(&format!("{subject} outside {}, the only folder that is served", self.root.display())))
    }

    /// The folder to run in, with its links resolved. A relative path starts at the root, which is also the default.
    pub(crate) fn folder(&self, path: Option<&str>) -> Result<PathBuf> {
        let path = path.unwrap_or(".");
        let shown = excerpt(path, 200);
        let folder = self.reach(&self.root, path).ok_or_else(|| self.outside(&format!("the folder `{shown}` is")))?;
        if !folder.is_dir() {
            return Err(Error::usage(printable(&format!("there is no folder `{shown}` in {}", self.root.display()))));
        }
        // git starts the programs that a repository's configuration names, and the caller may have written this one.
        let nested = self.way_up(&folder).find(|place| *place != self.root && looks_like_a_repository(place));
        match nested {
            Some(nested) => Err(Error::usage(printable(&format!(
                "{} is another git repository than the one that is served, and its configuration could start any \
                 program; if you trust it, start a server there",
                nested.display()
            )))),
            None => Ok(folder),
        }
    }

    /// The first of these names that exists in the folder, or above it as far as the root.
    pub(crate) fn find_upward(&self, folder: &Path, names: &[String]) -> Option<PathBuf> {
        let mut paths = self.way_up(folder).flat_map(|place| names.iter().map(|name| place.join(name)));
        paths.find(|path| path.symlink_metadata().is_ok())
    }

    fn way_up<'a>(&self, folder: &'a Path) -> impl Iterator<Item = &'a Path> {
        folder.ancestors().take_while(|place| place.starts_with(&self.root))
    }

    /// Whether one who may write inside could change what this path leads to: it ends inside, or passes through.
    pub(crate) fn exposes(&self, path: &Path) -> bool {
        std::path::absolute(path).map_or(true, |path| self.is_on_the_way_to(&path, MOST_LINKS))
    }

    fn is_on_the_way_to(&self, path: &Path, links_left: usize) -> bool {
        let mut place = PathBuf::new();
        for part in path.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir => drop(place.pop()),
                Component::Prefix(_) | Component::RootDir => place.push(part),
                Component::Normal(name) => {
                    let next = place.join(name);
                    let target = next.read_link().ok().filter(|_| links_left > 0);
                    if place.starts_with(&self.root)
                        || target.is_some_and(|target| self.is_on_the_way_to(&place.join(target), links_left - 1))
                    {
                        return true;
                    }
                    place = real_path(&next).unwrap_or(next);
                }
            }
        }
        place.starts_with(&self.root)
    }

    /// Refuses an argument that would lead outside if it were a path, alone or as an option's value.
    pub(crate) fn check_argument(&self, folder: &Path, arg: &str) -> Result<()> {
        if arg.len() > LONGEST_PATH {
            return Err(Error::usage(format!("an argument may have at most {LONGEST_PATH} bytes")));
        }
        match paths_in(arg).into_iter().all(|path| self.reach(folder, path).is_some()) {
            true => Ok(()),
            false => Err(self.outside(&format!("the argument `{}` could name a path", excerpt(arg, 200)))),
        }
    }

    /// Where a path leads, if that is inside. It need not exist, and each link on the way is followed.
    fn reach(&self, from: &Path, path: &str) -> Option<PathBuf> {
        let path = expand_home(path.as_ref());
        let mut place = from.to_owned();
        for part in path.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir => drop(place.pop()),
                // Merely looking at a share would log in to its host.
                Component::Prefix(prefix) if !self.may_look_at(prefix.kind(), &path) => return None,
                Component::Prefix(_) | Component::RootDir => place.push(part),
                Component::Normal(_) => {
                    place.push(part);
                    // A link that leads nowhere may be written through.
                    if place.symlink_metadata().is_ok() {
                        place = real_path(&place).ok()?;
                    }
                }
            }
        }
        place.starts_with(&self.root).then_some(place)
    }

    fn may_look_at(&self, prefix: std::path::Prefix<'_>, path: &Path) -> bool {
        matches!(prefix, std::path::Prefix::Disk(_)) || path.starts_with(&self.root)
    }
}

fn has(folder: &Path, name: &str) -> bool {
    folder.join(name).symlink_metadata().is_ok()
}

/// A bare one too, which git finds by what it holds.
fn looks_like_a_repository(folder: &Path) -> bool {
    has(folder, ".git") || (has(folder, "HEAD") && (has(folder, "objects") || has(folder, "commondir")))
}

/// The whole word, and what could be a value in `--flag=PATH`, `@PATH`, `-oPATH` or `-voPATH`.
fn paths_in(arg: &str) -> Vec<&str> {
    let mut paths = vec![arg];
    paths.extend(arg.split_once('=').map(|(_, value)| value));
    paths.extend(arg.strip_prefix('@'));
    if let Some(cluster) = arg.strip_prefix('-').filter(|rest| !rest.starts_with('-')) {
        let options = cluster.bytes().take(8).take_while(u8::is_ascii_alphanumeric).count();
        paths.extend((1..=options).map(|at| &cluster[at..]));
    }
    paths
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn a_folder_is_given_just_when_the_system_finds_it_inside(parts in prop::collection::vec("a|b|root|\\.|\\.\\.", 1..7)) {
            let top = tempfile::tempdir().unwrap();
            for folder in ["root/a/b", "a", "root-b"] {
                std::fs::create_dir_all(top.path().join(folder)).unwrap();
            }
            let (fence, path) = (Fence::around(&top.path().join("root")).unwrap(), parts.join("/"));
            if let Ok(real) = real_path(&fence.root.join(&path)) {
                prop_assert_eq!(fence.folder(Some(&path)).ok(), Some(real).filter(|real| real.starts_with(&fence.root)));
            }
        }
    }
}
