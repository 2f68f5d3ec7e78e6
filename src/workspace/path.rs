//! A file's path within a work tree, whatever bytes it holds.

use std::borrow::Cow;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::text::excerpt;

/// From the tree's root, with `/`. The root itself is empty. In JSON it is quoted as git quotes it.
/// Copies share their bytes, since each state of a large tree names nearly the same files.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "Quoted", into = "Quoted")]
pub(crate) struct TreePath(Arc<[u8]>);

/// The letters of C's escapes, and the bytes that they stand for.
const ESCAPES: [(u8, u8); 9] =
    [(b'a', 7), (b'b', 8), (b't', 9), (b'n', 10), (b'v', 11), (b'f', 12), (b'r', 13), (b'"', b'"'), (b'\\', b'\\')];

impl TreePath {
    /// `None` if the path is not inside the root.
    pub(crate) fn relative(root: &Path, path: &Path) -> Option<Self> {
        let parts: Vec<&[u8]> = path.strip_prefix(root).ok()?.iter().map(|part| part.as_encoded_bytes()).collect();
        Some(Self(parts.join(&b'/').into()))
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub(crate) fn under(&self, root: &Path) -> PathBuf {
        #[cfg(unix)]
        let own = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(&self.0);
        #[cfg(windows)]
        let own = self.to_string().replace('/', "\\");
        if self.0.is_empty() { root.into() } else { root.join(own) }
    }

    pub(crate) fn join(&self, inner: &[u8]) -> Self {
        Self(if self.0.is_empty() { inner.into() } else { [&self.0, inner].join(&b'/').into() })
    }

    pub(crate) fn name(&self) -> &[u8] {
        self.0.rsplit(|byte| *byte == b'/').next().unwrap_or_default()
    }

    /// Whether it names a folder, by a `/` at its end.
    pub(super) fn is_folder(&self) -> bool {
        self.0.ends_with(b"/")
    }

    /// Whether it leads neither out of the tree nor into `.git`.
    pub(super) fn stays_inside(&self) -> bool {
        let is_plain = |name: &[u8]| !matches!(name, b"" | b"." | b"..") && !name.eq_ignore_ascii_case(b".git");
        self.0.split(|byte| *byte == b'/').all(is_plain)
            && !(cfg!(windows) && self.0.iter().any(|byte| b":\\".contains(byte)))
    }

    /// The folders that lead to it, outermost first, without the root.
    pub(crate) fn folders(&self) -> impl DoubleEndedIterator<Item = Self> {
        memchr::memchr_iter(b'/', &self.0).map(|end| Self(self.0[..end].into()))
    }

    /// The name of the file or folder in `folder` that this is, or is inside.
    pub(super) fn child_of(&self, folder: &Self) -> Option<&[u8]> {
        let rest =
            if folder.0.is_empty() { &self.0[..] } else { self.0.strip_prefix(&folder.0[..])?.strip_prefix(b"/")? };
        rest.split(|byte| *byte == b'/').next()
    }

    /// As it is, if that is plain text. Otherwise in double quotes with C's escapes, which git reads too.
    pub(crate) fn quoted(&self) -> Cow<'_, str> {
        let needs_escape = |c: char| c.is_ascii_control() || c == '"' || c == '\\';
        match str::from_utf8(&self.0) {
            Ok(text) if !text.contains(needs_escape) => text.into(),
            _ => quote(&self.0).into(),
        }
    }

    /// The reverse of [`Self::quoted`].
    pub(crate) fn unquote(text: &[u8]) -> Self {
        let Some(mut rest) = text.strip_prefix(b"\"").and_then(|text| text.strip_suffix(b"\"")) else {
            return Self(text.into());
        };
        let mut bytes = Vec::new();
        while let Some((&byte, after)) = rest.split_first() {
            let octal = after.get(..3).and_then(|digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 8).ok());
            let named = ESCAPES.iter().find(|(letter, _)| after.first() == Some(letter));
            let (byte, skipped) = match (byte, named, octal) {
                (b'\\', Some((_, meant)), _) => (*meant, 1),
                (b'\\', None, Some(meant)) => (meant, 3),
                _ => (byte, 0),
            };
            bytes.push(byte);
            rest = &after[skipped..];
        }
        Self(bytes.into())
    }
}

/// The paths on one line of limited length. `None` if there are none.
pub(crate) fn list<'a>(paths: impl IntoIterator<Item = &'a TreePath>) -> Option<String> {
    let paths: Vec<String> = paths.into_iter().map(TreePath::to_string).collect();
    (!paths.is_empty()).then(|| excerpt(&paths.join(", "), 1000))
}

pub(super) fn quote(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match ESCAPES.iter().find(|(_, meant)| char::from(*meant) == c) {
                Some((letter, _)) => text.extend(['\\', char::from(*letter)]),
                None if c.is_ascii_control() => text += &format!("\\{:03o}", u32::from(c)),
                None => text.push(c),
            }
        }
        text.extend(chunk.invalid().iter().map(|byte| format!("\\{byte:03o}")));
    }
    text + "\""
}

impl fmt::Display for TreePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from_utf8_lossy(&self.0))
    }
}

impl From<&str> for TreePath {
    fn from(text: &str) -> Self {
        Self(text.as_bytes().into())
    }
}

impl From<Vec<u8>> for TreePath {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes.into())
    }
}

#[derive(Serialize, Deserialize)]
struct Quoted(String);

impl From<Quoted> for TreePath {
    fn from(quoted: Quoted) -> Self {
        Self::unquote(quoted.0.as_bytes())
    }
}

impl From<TreePath> for Quoted {
    fn from(path: TreePath) -> Self {
        Self(path.quoted().into_owned())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::TreePath;

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn any_path_is_quoted_on_one_line_and_read_back(
            bytes in prop::collection::vec(prop_oneof![any::<u8>(), prop::sample::select(b"\"\\\n7n".to_vec())], 0..12)
        ) {
            let path = TreePath::from(bytes);
            prop_assert!(!path.quoted().contains(['\n', '\t']));
            prop_assert_eq!(TreePath::unquote(path.quoted().as_bytes()), path);
        }
    }
}
