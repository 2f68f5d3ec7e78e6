//! Data that waits on disk for a step.

use std::io::{self, Write};

use crate::base::clock::Moment;
use crate::base::digest::{Digest, Hasher};
use crate::base::files::{self, FnWriter, Scratch};
use crate::log::{Sibling, new_id};
use crate::model::{Context, Result};
use crate::store::Store;

pub(crate) struct Spool {
    pub(crate) file: Scratch,
    pub(crate) digest: Digest,
}

impl Spool {
    pub(crate) fn fill(store: &Store, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Self> {
        let path = Scratch(Sibling::Handoff.of(&store.path_of(&new_id(Moment::now(), "chain"))));
        let mut hasher = Hasher::default();
        let opened = files::create_private_dir(&store.dir).and_then(|()| files::create_private(&path.0));
        let filled = opened.and_then(|mut file| {
            fill(&mut FnWriter(|bytes: &[u8]| {
                hasher.update(bytes);
                file.write_all(bytes)
            }))
        });
        filled.at("keep a step's input in", &store.dir).map(|()| Self { file: path, digest: hasher.finish() })
    }
}
