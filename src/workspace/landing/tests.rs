//! A transaction is stopped at each of its steps, by an error and by a kill, and so is the recovery from that.

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::{fs, io};

use proptest::prelude::*;

use super::recovery::settle;
use super::transaction::{Pause, Transaction};
use crate::workspace::trees::{Tree, Work};
use crate::workspace::{Content, TreePath};

type Files = BTreeMap<String, String>;

/// Few names, so that files and folders often take each other's place.
fn files() -> impl Strategy<Value = Files> {
    prop::collection::btree_map("[ab](/[ab文]){0,2}", "[xy]{1,2}", 0..6).prop_map(|mut files| {
        let names: Vec<String> = files.keys().cloned().collect();
        files.retain(|name, _| !names.iter().any(|other| other.starts_with(&format!("{name}/"))));
        files
    })
}

fn tree_of(files: &Files) -> Tree {
    let mut tree = Tree::default();
    for (name, text) in files {
        tree.files.set(&name.as_str().into(), Some(&Content { mode: 0o100_644, id: text.as_str().into() }));
    }
    tree
}

fn write(files: &Files, root: &Path) {
    fs::create_dir_all(root).unwrap();
    for (name, text) in files {
        fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
        fs::write(root.join(name), text).unwrap();
    }
}

/// An empty folder is listed with no text.
fn read(root: &Path) -> Files {
    let walk = ignore::WalkBuilder::new(root).standard_filters(false).build().flatten().skip(1);
    let leaves = walk.filter(|entry| fs::read_dir(entry.path()).map_or(true, |mut inside| inside.next().is_none()));
    let name = |path: &Path| TreePath::relative(root, path).unwrap().to_string();
    leaves.map(|entry| (name(entry.path()), fs::read_to_string(entry.path()).unwrap_or_default())).collect()
}

/// Runs `work` until its pause number `stop`. Gives whether it came that far.
fn stopped_at(stop: usize, kills: bool, work: impl FnOnce(Pause<'_>)) -> bool {
    let mut steps = 0;
    let mut pause = || {
        steps += 1;
        match steps == stop + 1 {
            // Nothing in a transaction cleans up as it unwinds, so this leaves what a kill would.
            true if kills => panic::resume_unwind(Box::new(())),
            true => Err(io::ErrorKind::StorageFull.into()),
            false => Ok(()),
        }
    };
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(&mut pause)));
    assert!(outcome.is_ok() || steps > stop);
    steps > stop
}

/// Gives whether the landing, and then its recovery, came as far as their stops.
fn land(old: &Files, new: &Files, kills: bool, stops: [usize; 2]) -> [bool; 2] {
    let home = tempfile::tempdir().unwrap();
    let [root, journal, copies, proof] = ["tree", "journal", "copies", "proof"].map(|name| home.path().join(name));
    write(old, &root);
    let changed = |side: &Files, other: &Files| -> Files {
        side.clone().into_iter().filter(|(name, text)| other.get(name) != Some(text)).collect()
    };
    let was_stopped = stopped_at(stops[0], kills, |pause| {
        let mut transaction = Transaction::new(&root, &journal, &copies, Some(&proof));
        let stage = |folder: &Path| {
            write(&changed(new, old), folder);
            Ok(())
        };
        match transaction.write(&Work { start: tree_of(old), end: tree_of(new) }, stage, pause) {
            Ok(()) => drop(fs::write(&proof, "").and_then(|()| transaction.finish(pause))),
            Err(_) => transaction.undo(pause).unwrap(),
        }
    });
    let undoing = Transaction::read(&journal).ok().filter(|_| !proof.exists());
    let was_stopped_again = stopped_at(stops[1], true, |pause| undoing.iter().for_each(|it| it.undo(pause).unwrap()));
    settle(&journal).unwrap();

    assert_eq!(&read(&root), if proof.exists() { new } else { old }, "stopped at {stops:?}");
    assert_eq!(read(&copies), if proof.exists() { changed(old, new) } else { Files::new() });
    assert!(!journal.exists() && (was_stopped || proof.exists()));
    [was_stopped, was_stopped_again]
}

proptest! {
    #![proptest_config(crate::seeded(12))]

    #[test]
    fn a_failure_or_a_kill_at_any_step_leaves_the_old_tree_or_the_new(old in files(), new in files()) {
        for kills in [false, true] {
            for stop in (0..).take_while(|&stop| land(&old, &new, kills, [stop, usize::MAX - 1])[0]) {
                let _ = (0..).take_while(|&again| kills && land(&old, &new, kills, [stop, again])[1]).count();
            }
        }
    }
}

#[test]
fn a_file_that_the_user_edited_after_a_kill_stays_and_its_old_version_is_copied() {
    let home = tempfile::tempdir().unwrap();
    let [root, journal, copies] = ["tree", "journal", "copies"].map(|name| home.path().join(name));
    let both = |text: &str| Files::from([("a".into(), text.into()), ("b".into(), text.into())]);
    write(&both("old"), &root);
    let stage = |folder: &Path| {
        write(&both("newer"), folder);
        Ok(())
    };
    let change = Work { start: tree_of(&both("old")), end: tree_of(&both("newer")) };
    Transaction::new(&root, &journal, &copies, None).write(&change, stage, &mut || Ok(())).unwrap();
    fs::write(root.join("a"), "the user's").unwrap();
    assert!(settle(&journal).unwrap());
    assert_eq!(read(&root), Files::from([("a".into(), "the user's".into()), ("b".into(), "old".into())]));
    assert_eq!(read(&copies), Files::from([("a".into(), "old".into())]));
}
