use std::fs;

use tempfile::TempDir;

use super::head;

const MAIN: &str = "ad1414c38c9b86cfa4d634e14bcfa1cf68694d59";

fn write(folder: &TempDir, name: &str, contents: impl AsRef<[u8]>) {
    let path = folder.path().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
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
