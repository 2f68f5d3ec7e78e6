//! A git folder of our own, through which git sees a work tree but none of its repository's configuration.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::Rules;
use super::git::{Git, GitCommand};
use super::path::quote;
use crate::base::digest::random_tag;
use crate::base::files::{self, Scratch};

const FIXED_SETTINGS: [&str; 6] = [
    "core.safecrlf=false",
    "core.quotePath=false",
    "core.untrackedCache=false",
    "core.splitIndex=false",
    // What is stored here is thrown away when the call ends.
    "core.looseCompression=0",
    "core.fsync=none",
];

/// It is removed when this is dropped.
pub(super) struct PrivateGit {
    git: Git,
    folder: PathBuf,
    settings: Vec<String>,
    /// The object folders of the repositories that have been seen.
    pub(super) lenders: Vec<PathBuf>,
}

impl PrivateGit {
    pub(super) fn create(mut git: Git, folder: PathBuf, rules: &Rules) -> io::Result<Self> {
        git.variables.retain(|(name, _)| !name.to_string_lossy().to_uppercase().starts_with("GIT_CONFIG_"));
        let attributes = format!("core.attributesFile={}", folder.join("user-attributes").display());
        let settings = rules.settings().chain(FIXED_SETTINGS.map(String::from)).chain([attributes]).collect();
        let private = Self { git, folder, settings, lenders: Vec::new() };
        for name in ["objects", "refs", "info"] {
            files::create_private_dir(&private.folder.join(name))?;
        }
        Ok(private)
    }

    /// Writes the folder's own files. That is done before each use, because a call can reach a log folder that is
    /// inside its tree.
    pub(super) fn reset(&self, rules: &Rules) -> io::Result<()> {
        let format = if rules.uses_sha256 {
            "repositoryformatversion = 1\n[extensions]\nobjectformat = sha256"
        } else {
            "repositoryformatversion = 0"
        };
        for (name, text) in [
            ("HEAD", "ref: refs/heads/none\n"),
            ("config", &format!("[core]\n{format}\n")),
            ("user-ignores", &rules.user_ignores),
            ("user-attributes", &rules.user_attributes),
            ("info/attributes", &rules.own_attributes),
        ] {
            // It may have been replaced by a link.
            let path = self.folder.join(name);
            let _ = fs::remove_file(&path);
            io::Write::write_all(&mut files::create_private(&path)?, text.as_bytes())?;
        }
        Ok(())
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    /// A new name for a file in the folder.
    pub(super) fn scratch(&self) -> Scratch {
        Scratch(self.folder.join(random_tag()))
    }

    /// A new folder in the folder, which goes when it is dropped.
    pub(super) fn scratch_folder(&self) -> io::Result<tempfile::TempDir> {
        tempfile::tempdir_in(&self.folder)
    }

    /// git on a work tree and an index. It sees only the objects that were stored here.
    pub(super) fn command(&self, tree: &Path, index: &Path) -> GitCommand {
        let command = self.git.command(tree).args(self.settings.iter().flat_map(|setting| ["-c", setting]));
        command
            .env("GIT_DIR", &self.folder)
            .env("GIT_COMMON_DIR", &self.folder)
            .env("GIT_WORK_TREE", tree)
            .env("GIT_INDEX_FILE", index)
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_ATTR_NOSYSTEM", "1")
            // A git before 2.32 knows no GIT_CONFIG_GLOBAL.
            .env("HOME", &self.folder)
            .env("XDG_CONFIG_HOME", &self.folder)
    }

    /// Like [`Self::command`], and it sees the repositories' objects too. It must write no object, because git
    /// touches the file of one that it finds to exist already.
    pub(super) fn reader(&self, tree: &Path, index: &Path) -> GitCommand {
        let folders: Vec<String> =
            self.lenders.iter().map(|folder| quote(folder.as_os_str().as_encoded_bytes())).collect();
        self.command(tree, index)
            .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", folders.join(if cfg!(windows) { ";" } else { ":" }))
    }
}

impl Drop for PrivateGit {
    fn drop(&mut self) {
        // `prune` takes what could not be removed here.
        let _ = fs::remove_dir_all(&self.folder);
    }
}
