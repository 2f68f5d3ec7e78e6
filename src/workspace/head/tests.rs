//! git 2.47 wrote the tables in `tests/fixtures/reftable`, with blocks of 256 bytes. In them, HEAD points
//! through `alias` to `main`, which has moved on from the branches `b1` to `b30`, and `b7` is deleted.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use super::head;

const MAIN: &str = "ad1414c38c9b86cfa4d634e14bcfa1cf68694d59";
const OLDER: &str = "fff4d4c2aabad9871b6ce6d5d62297c95d0782d7";

fn write(folder: &TempDir, name: &str, contents: impl AsRef<[u8]>) {
    let path = folder.path().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}

fn with_tables(hash: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    write(&folder, ".git/HEAD", "ref: refs/heads/.invalid\n");
    let tables = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/reftable").join(hash);
    for file in fs::read_dir(tables).unwrap().map(Result::unwrap) {
        write(&folder, &format!(".git/reftable/{}", file.file_name().display()), fs::read(file.path()).unwrap());
    }
    folder
}

/// The head of a worktree that is on this ref, and shares the tables.
fn head_of_worktree_on(name: &str) -> Option<String> {
    let folder = with_tables("sha1");
    write(&folder, "tree/.git", "gitdir: ../.git/worktrees/tree\n");
    write(&folder, ".git/worktrees/tree/commondir", "../..\n");
    write(&folder, ".git/worktrees/tree/HEAD", format!("ref: {name}\n"));
    head(&folder.path().join("tree"))
}

#[test]
fn a_symbolic_ref_is_followed_to_its_commit() {
    let folder = TempDir::new().unwrap();
    write(&folder, ".git/HEAD", "ref: refs/heads/alias\n");
    write(&folder, ".git/refs/heads/alias", "ref: refs/heads/main\n");
    write(&folder, ".git/packed-refs", format!("{MAIN} refs/heads/main\n"));
    assert_eq!(head(folder.path()).unwrap(), format!("{MAIN} refs/heads/main"));
}

#[test]
fn a_ref_that_points_to_itself_has_no_commit() {
    let folder = TempDir::new().unwrap();
    write(&folder, ".git/HEAD", "ref: refs/heads/loop\n");
    write(&folder, ".git/refs/heads/loop", "ref: refs/heads/loop\n");
    assert_eq!(head(folder.path()).unwrap(), "refs/heads/loop");
}

#[test]
fn the_newest_table_gives_the_commit() {
    assert_eq!(head(with_tables("sha1").path()).unwrap(), format!("{MAIN} refs/heads/main"));
    let long = "2ad6aa95beb486ca26c50a9a29f4dcbab3f561a618e42a908f729236883b9e76";
    assert_eq!(head(with_tables("sha256").path()).unwrap(), format!("{long} refs/heads/main"));
}

#[test]
fn a_ref_is_found_in_any_block() {
    for name in ["refs/heads/b1", "refs/heads/b20", "refs/heads/b9", "refs/tags/v1"] {
        assert_eq!(head_of_worktree_on(name).unwrap(), format!("{OLDER} {name}"));
    }
}

#[test]
fn a_deleted_or_unborn_ref_has_no_commit() {
    for name in ["refs/heads/b7", "refs/heads/b", "refs/zzz"] {
        assert_eq!(head_of_worktree_on(name).unwrap(), name);
    }
}

#[test]
fn a_damaged_table_does_not_bring_back_an_older_commit() {
    let folder = with_tables("sha1");
    write(&folder, ".git/reftable/0x000000000024-0x000000000024-8df666ef.ref", "");
    assert_eq!(head(folder.path()), None);
}
