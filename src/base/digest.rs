//! SHA-256 of a stream, with its length.

use std::fmt;
use std::io::{self, Write};

use data_encoding::HEXLOWER;
use sha2::{Digest as _, Sha256};

#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Digest {
    pub(crate) bytes: u64,
    pub(crate) sha256: String,
}

impl Digest {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        let mut hasher = Hasher::default();
        hasher.update(bytes);
        hasher.finish()
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (bytes, sha256) = text.split_once(" bytes, sha256 ")?;
        Some(Self { bytes: bytes.parse().ok()?, sha256: sha256.to_owned() })
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes, sha256 {}", self.bytes, self.sha256)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Hasher {
    state: Sha256,
    bytes: u64,
}

impl Hasher {
    pub(crate) fn update(&mut self, bytes: &[u8]) {
        self.state.update(bytes);
        self.bytes += bytes.len() as u64;
    }

    pub(crate) fn finish(self) -> Digest {
        Digest { bytes: self.bytes, sha256: HEXLOWER.encode(&self.state.finalize()) }
    }
}

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Eight random hex digits.
pub(crate) fn random_tag() -> String {
    format!("{:08x}", getrandom::u32().expect("the system has a random source"))
}

/// As long as a digest, so that masking takes it for one.
pub(crate) fn random_salt() -> String {
    let mut bytes = [0; 20];
    getrandom::fill(&mut bytes).expect("the system has a random source");
    HEXLOWER.encode(&bytes)
}
