//! The projects in which the user has asked for a host's hook.
//!
//! A repository's git folder holds a token, and the home folder a file for each token and host. So neither a clone
//! nor an archive can bring consent along, and a repository that is moved keeps it.

use std::fs;
use std::path::{Path, PathBuf};

use crate::base::digest::random_tag;
use crate::base::files::{self, or_absent};
use crate::model::{Context, Error, Result};
use crate::workspace::Workspace;

const TOKEN: &str = "cli-gateway-hooks";

pub(super) fn folder() -> Option<PathBuf> {
    Some(files::home()?.join(".cli-gateway").join("hooks"))
}

fn mark(root: &Path, host: &str) -> Option<PathBuf> {
    let token =
        fs::read_to_string(Workspace::git_folder(root).map(|it| it.join(TOKEN)).filter(|it| it.is_file())?).ok()?;
    Some(folder()?.join(format!("{token}.{host}")))
        .filter(|_| token.len() < 100 && token.chars().all(|c| c.is_ascii_alphanumeric()))
}

pub(crate) fn is_given(root: &Path, host: &str) -> bool {
    mark(root, host).is_some_and(|mark| mark.exists())
}

pub(crate) fn give(root: &Path, host: &str) -> Result<()> {
    let no_place = || Error::usage("there is no home folder; set HOME");
    if let Some(file) = Workspace::git_folder(root).map(|it| it.join(TOKEN)).filter(|_| mark(root, host).is_none()) {
        fs::write(&file, [(); 4].map(|()| random_tag()).concat()).at("write", &file)?;
    }
    let (mark, folder) = mark(root, host).zip(folder()).ok_or_else(no_place)?;
    files::create_private_dir(&folder)
        .and_then(|()| fs::write(&mark, root.to_string_lossy().as_bytes()))
        .at("write", &mark)
}

/// Gives the other projects that still have it.
pub(crate) fn withdraw(root: Option<&Path>, host: &str) -> Result<Vec<PathBuf>> {
    root.and_then(|root| mark(root, host))
        .iter()
        .try_for_each(|mark| or_absent(fs::remove_file(mark)).at("remove", mark))?;
    let marks =
        folder().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten().map(|it| it.path());
    let roots =
        marks.filter(|it| it.extension().is_some_and(|it| it == host)).filter_map(|it| fs::read_to_string(it).ok());
    Ok(roots.map(PathBuf::from).filter(|root| is_given(root, host)).collect())
}
