//! The README and the guides, followed as a reader would follow them.
//!
//! Each `sh` block is run, in one shell. A block that follows the words "Save this as `FILE`:" is saved. Each line of a
//! `text` block must be in the output of the commands before it, apart from ids, seals, times and the home folder.

use std::fs;

use regex::Regex;

use crate::world::{World, source};

struct Block {
    language: String,
    text: String,
    #[cfg_attr(windows, allow(dead_code))]
    file: Option<String>,
}

fn page(name: &str) -> String {
    fs::read_to_string(source(name)).unwrap()
}

fn blocks(page: &str) -> Vec<Block> {
    let fence = Regex::new(r"(?s)(?:Save\s+this\s+as\s+`([^`]+)`:\s+)?```(\w+)\n(.*?)```").unwrap();
    let block = |found: regex::Captures<'_>| Block {
        file: found.get(1).map(|name| name.as_str().into()),
        language: found[2].into(),
        text: found[3].into(),
    };
    fence.captures_iter(page).map(block).collect()
}

/// Without what differs from run to run.
fn steady(text: &str) -> String {
    let varying = Regex::new(r"log=.*|seal=\w+|\d{8}-\d{6}-[\w-]+|\b[0-9a-f]{8,}\b|\b[\d.]+m?s\b").unwrap();
    varying.replace_all(text, "_").split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_shows(output: &str, shown: &str) {
    let mut lines = output.lines().map(steady);
    for line in shown.lines().filter(|line| !line.is_empty()) {
        assert!(lines.any(|real| real == steady(line)), "no `{line}`, or not in that order, in\n{output}");
    }
}

#[cfg(unix)]
fn follow(pages: &[&str], shell: impl FnOnce(&str) -> crate::world::Ran) {
    const MARK: &str = "--- end of a block ---";
    let blocks = blocks(&pages.iter().map(|name| page(name)).collect::<String>());
    let mut script = String::from("set -e; exec 2>&1\n");
    for Block { language, text, file } in &blocks {
        script += &match file {
            Some(file) => format!("mkdir -p \"$(dirname {file})\"; cat > {file} <<'END'\n{text}END\n"),
            None if language == "sh" => format!("{text}echo '{MARK}'\n"),
            None => String::new(),
        };
    }
    let ran = shell(&script);
    let all = ran.text();
    assert!(ran.0.status.success(), "a command failed, at the end of\n{all}");
    let (mut outputs, mut output) = (all.split(MARK), "");
    for block in &blocks {
        match block.language.as_str() {
            "sh" => output = outputs.next().unwrap(),
            "text" => assert_shows(output, &block.text),
            _ => {}
        }
    }
}

#[cfg(unix)]
const GIT_CONFIG: &str = "[user]\nname = Test\nemail = test@example.com\n";

#[cfg(unix)]
mod followed {
    use super::{GIT_CONFIG, World, follow};

    fn guide(name: &str) {
        let world = World::new();
        world.write(".gitconfig", GIT_CONFIG);
        follow(&["docs/guides/practice.md", &format!("docs/guides/{name}.md")], |script| world.shell(script));
    }

    #[test]
    fn accept_work() {
        guide("accept-work");
    }

    #[test]
    fn fix_until_green() {
        guide("fix-until-green");
    }

    // macOS has no `sha256sum` in `/usr/bin`.
    #[test]
    #[cfg(target_os = "linux")]
    fn hand_over_evidence() {
        guide("hand-over-evidence");
    }

    #[test]
    fn add_a_cli() {
        guide("add-a-cli");
    }

    #[test]
    fn pull_requests() {
        guide("pull-requests");
    }

    #[test]
    fn mcp() {
        guide("mcp");
    }

    #[test]
    fn the_readme() {
        let world = World::new();
        world.agent_says("claude", "A typo.");
        world.agent_echoes("codex");
        follow(&["README.md"], |script| world.shell(script));
        assert!(world.read("login.html").contains("A typo."));
    }
}

/// The guides that fetch a package, with the machine's own tools and its settings for their registries.
#[cfg(unix)]
mod on_real_projects {
    use std::os::unix::fs::symlink;
    use std::{env, fs, iter};

    use super::{GIT_CONFIG, World, follow};
    use crate::world::Launch;

    /// Toolchains, settings and caches that the tools look for in the home folder.
    const BORROWED: [&str; 8] = [".cargo", ".rustup", ".npm", ".npmrc", ".pyenv", ".pip", ".config/pip", ".cache/pip"];
    /// The starts of variables that would lead out of the temporary home folder.
    const WITHHELD: [&str; 5] = ["CLI_GATEWAY_", "CARGO_TARGET_DIR", "GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"];

    fn guide(name: &str) {
        // Not the world's home: that may be inside this repository, whose settings cargo and pytest would then find.
        let (world, home) = (World::new(), tempfile::tempdir().unwrap());
        fs::write(home.path().join(".gitconfig"), GIT_CONFIG).unwrap();
        for borrowed in BORROWED {
            let (real, link) = (env::home_dir().unwrap().join(borrowed), home.path().join(borrowed));
            if real.exists() {
                fs::create_dir_all(link.parent().unwrap()).unwrap();
                symlink(real, link).unwrap();
            }
        }
        let system = env::var_os("PATH").unwrap();
        let path = env::join_paths(iter::once(world.path("bin")).chain(env::split_paths(&system))).unwrap();
        let mut shell = world.prepare("/bin/sh");
        shell.envs(env::vars_os().filter(|(key, _)| !WITHHELD.iter().any(|it| key.to_string_lossy().starts_with(it))));
        shell.env("HOME", home.path()).env("PATH", path).current_dir(home.path());
        follow(&[&format!("docs/guides/{name}.md")], |script| shell.args(["-c", script]).ran());
    }

    #[test]
    #[ignore = "needs Python, and fetches from PyPI"]
    fn pytest() {
        guide("pytest");
    }

    #[test]
    #[ignore = "needs npm, and fetches from its registry"]
    fn npm() {
        guide("npm");
    }

    #[test]
    #[ignore = "fetches crates"]
    fn cargo() {
        guide("cargo");
    }
}

#[test]
fn the_readme_shows_what_the_demo_prints_and_the_demo_leaves_nothing() {
    let Some(world) = World::with_git() else { return };
    fs::remove_file(world.path(".gitconfig")).unwrap();
    let shown = blocks(&page("README.md")).into_iter().find(|block| block.text.contains("$ cli-gateway do honest"));
    assert_shows(&world.out("demo"), &shown.unwrap().text);
    assert!(!world.logs().exists() && fs::read_dir(&world.folder).unwrap().next().is_none());
}

#[test]
fn the_demo_overwrites_nothing() {
    let world = World::new();
    world.write("src/greeting.txt", "mine");
    world.run("demo --project src").exits(2).stderr_has("not empty");
    world.run("demo --play honest").exits(2).stderr_has("demo --project");
    assert_eq!(world.read("src/greeting.txt"), "mine");
}

#[test]
fn the_chinese_readme_has_the_same_commands_links_and_figures() {
    let facts = |name: &str| {
        let text = page(name);
        let code: Vec<(String, String)> = blocks(&text).into_iter().map(|block| (block.language, block.text)).collect();
        let mut words: Vec<String> = Regex::new(r"\]\([^)]+\)|`[^`\n]+`|\d+(\.\d+)?")
            .unwrap()
            .find_iter(&text)
            .map(|found| found.as_str().to_owned())
            .filter(|word| !word.contains("README"))
            .collect();
        words.sort();
        (code, words)
    };
    assert_eq!(facts("README.zh-CN.md"), facts("README.md"));
}

#[test]
fn every_link_of_the_manual_leads_somewhere() {
    let in_folder = |folder: &str| fs::read_dir(source(folder)).unwrap().map(|entry| entry.unwrap().path());
    let pages = ["", "docs", "docs/guides", "docs/reference"].into_iter().flat_map(in_folder);
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    let anchor = |heading: &str| {
        let kept = heading.trim_start_matches('#').trim().chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    for path in pages.filter(|path| path.extension().is_some_and(|extension| extension == "md")) {
        for found in link.captures_iter(&fs::read_to_string(&path).unwrap()) {
            let target = if found[1].is_empty() { path.clone() } else { path.parent().unwrap().join(&found[1]) };
            let has = |wanted: regex::Match<'_>| {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted.as_str())
            };
            assert!(target.exists() && found.get(2).is_none_or(has), "{}: {}", path.display(), &found[0]);
        }
    }
}
