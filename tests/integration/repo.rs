//! A world whose commands start in a real git repository.

use crate::world::{Launch, Ran, World};

impl World {
    /// `project` is a repository with one commit. `None` on a Windows that has no git.
    pub(crate) fn with_repo() -> Option<Self> {
        let world = Self::with_git()?;
        world.git("init -q");
        for name in ["src/lib.txt", "tests/lib.txt", "README.md"] {
            world.write(&format!("project/{name}"), format!("{name}\none\ntwo\n"));
        }
        world.commit();
        Some(world)
    }

    /// The real git is on its PATH, and `project` is an empty folder.
    pub(crate) fn with_git() -> Option<Self> {
        let git = which::which("git");
        let git = if cfg!(windows) { git.ok()? } else { git.expect("the tests need git") };
        let mut world = Self::new();
        #[cfg(unix)]
        std::os::unix::fs::symlink(git, world.program("git")).unwrap();
        #[cfg(windows)]
        world.search_path.push(git.parent().unwrap().to_owned());
        world.write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n");
        world.folder = world.path("project");
        std::fs::create_dir(&world.folder).unwrap();
        Some(world)
    }

    /// Runs git, which must succeed, with a line that is split as a shell would split it.
    #[track_caller]
    pub(crate) fn git(&self, line: &str) -> Ran {
        let git = which::which("git").unwrap();
        // Some of git's commands are scripts, which need the system's tools.
        let system = std::env::var_os("PATH").unwrap();
        let path =
            std::env::join_paths(self.search_path.iter().cloned().chain(std::env::split_paths(&system))).unwrap();
        self.prepare(git)
            .env("PATH", path)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .args(shlex::split(line).unwrap())
            .ran()
            .exits(0)
    }

    #[track_caller]
    pub(crate) fn commit(&self) {
        self.git("add -A");
        self.git("commit -q -m work");
    }
}
