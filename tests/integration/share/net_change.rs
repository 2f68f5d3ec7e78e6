//! Random edits over several calls: the real git must make the same tree of their patches, and of the net one.

use std::collections::BTreeMap;
use std::fs;

use proptest::prelude::*;

use crate::share::diffs::{begin, end};
use crate::world::{World, seeded};

#[cfg(unix)]
const NAMES: &[&str] = &["a.txt", "b c.txt", "目录/文件", "deep/er/x", "q\"uo\\te", "tab\tand\nline", "x b/y"];
#[cfg(windows)]
const NAMES: &[&str] = &["a.txt", "b c.txt", "目录/文件", "deep/er/x", "x b/y"];
const LINES: &[&str] = &["\n", "same\n", "crlf\r\n", "收到\n", "-- a/x\n", "diff --git a/x b/x\n", "\\ No\n", "\x1b\n"];

#[derive(Clone, Debug)]
enum Edit {
    Splice { at: usize, remove: usize, insert: Vec<&'static str> },
    ToggleFinalNewline,
    ToggleBinary,
    ToggleExecutable,
    Link(&'static str),
    Rename(&'static str),
    Remove,
    Empty,
    Restore,
}

fn edit() -> impl Strategy<Value = Edit> {
    let lines = prop::collection::vec(prop::sample::select(LINES), 0..4);
    prop_oneof![
        10 => (0..45_usize, 0..4_usize, lines).prop_map(|(at, remove, insert)| Edit::Splice { at, remove, insert }),
        2 => Just(Edit::ToggleFinalNewline),
        2 => Just(Edit::ToggleBinary),
        1 => Just(Edit::ToggleExecutable),
        1 => prop::sample::select(NAMES).prop_map(Edit::Link),
        2 => prop::sample::select(NAMES).prop_map(Edit::Rename),
        2 => Just(Edit::Remove),
        1 => Just(Edit::Empty),
        2 => Just(Edit::Restore),
    ]
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Entry {
    text: String,
    is_executable: bool,
    is_link: bool,
}

type Tree = BTreeMap<&'static str, Entry>;

fn first_entry(name: &str) -> Entry {
    Entry { text: (0..40).map(|line| format!("{name:?} {line}\n")).collect(), ..Entry::default() }
}

fn perform(tree: &mut Tree, mut name: &'static str, edit: Edit) {
    let mut entry = tree.remove(name).filter(|entry| !entry.is_link).unwrap_or_default();
    match edit {
        Edit::Splice { at, remove, insert } => {
            let mut lines: Vec<&str> = entry.text.split_inclusive('\n').collect();
            lines.splice(at.min(lines.len())..(at + remove).min(lines.len()), insert);
            entry.text = lines.concat();
        }
        Edit::ToggleFinalNewline if entry.text.ends_with('\n') => entry.text.truncate(entry.text.len() - 1),
        Edit::ToggleFinalNewline => entry.text.push('\n'),
        Edit::ToggleBinary if entry.text.contains('\0') => entry.text.retain(|c| c != '\0'),
        Edit::ToggleBinary => entry.text.insert(0, '\0'),
        Edit::ToggleExecutable => entry.is_executable ^= cfg!(unix),
        Edit::Link(target) => entry = Entry { text: target.into(), is_executable: false, is_link: cfg!(unix) },
        Edit::Rename(to) => name = to,
        Edit::Remove => return,
        Edit::Empty => entry.text.clear(),
        Edit::Restore => entry = first_entry(name),
    }
    tree.insert(name, entry);
}

fn lay_out(world: &World, tree: &Tree) {
    for name in NAMES {
        let _ = fs::remove_file(world.path(&format!("project/{name}")));
        let Some(entry) = tree.get(name) else { continue };
        let _path = world.write(&format!("project/{name}"), &entry.text);
        #[cfg(unix)]
        if entry.is_link {
            fs::remove_file(&_path).and_then(|()| std::os::unix::fs::symlink(&entry.text, &_path)).unwrap();
        } else if entry.is_executable {
            fs::set_permissions(&_path, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        }
    }
}

fn apply(world: &World, clone: &str, line: &str) {
    let ran = world.run(line).exits(0);
    assert_eq!(ran.stderr(), "");
    if !ran.0.stdout.is_empty() {
        world.write("next.patch", &ran.0.stdout);
        world.git(&format!("-C ../{clone} apply --whitespace=nowarn ../next.patch"));
    }
}

fn tree_id(world: &World, folder: &str) -> String {
    world.git(&format!("-C ../{folder} add -A"));
    world.git(&format!("-C ../{folder} write-tree")).text()
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 40, ..seeded(16) })]
    #[test]
    fn the_patches_in_order_and_the_net_patch_give_the_same_tree(
        calls in prop::collection::vec(prop::collection::vec((prop::sample::select(NAMES), edit()), 3..10), 2..6),
    ) {
        let Some(world) = World::with_repo() else { return Ok(()) };
        let mut tree: Tree = NAMES[1..].iter().map(|name| (*name, first_entry(name))).collect();
        lay_out(&world, &tree);
        world.commit();
        world.git("clone -q . ../stepwise");
        world.git("clone -q . ../net");
        for (number, edits) in calls.into_iter().enumerate() {
            let running = begin(&world, &number.to_string());
            edits.into_iter().for_each(|(name, edit)| perform(&mut tree, name, edit));
            lay_out(&world, &tree);
            end(&world, &number.to_string(), running);
            apply(&world, "stepwise", "replay last --diff");
        }
        apply(&world, "net", "task t --diff");
        let wanted = tree_id(&world, "project");
        prop_assert_eq!(&tree_id(&world, "stepwise"), &wanted);
        prop_assert_eq!(&tree_id(&world, "net"), &wanted);
    }
}
