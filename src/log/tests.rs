//! What the writer stores, the reader gives back.

use std::path::{Path, PathBuf};
use std::{fs, io};

use proptest::prelude::*;

use super::*;
use crate::log::codec::tests::awkward_bytes;
use crate::model::Stream;

fn write(dir: &Path, argv: &[Vec<u8>], chunks: &[(usize, Vec<u8>)]) -> (PathBuf, Writer) {
    let path = dir.join("call.log");
    let header = Header { argv: argv.to_vec(), ..Header::default() };
    let mut writer = Writer::create(&path, &header).unwrap();
    writer.set_pid(4321).unwrap();
    for (ms, (stream, chunk)) in (0..).step_by(7).zip(chunks) {
        writer.record(Stream::ALL[*stream], chunk, ms).unwrap();
    }
    (path, writer)
}

fn sent(chunks: &[(usize, Vec<u8>)], stream: Stream) -> Vec<u8> {
    let own = chunks.iter().filter(|(index, _)| *index == stream as usize);
    own.flat_map(|(_, chunk)| chunk.clone()).collect()
}

fn chunks() -> impl Strategy<Value = Vec<(usize, Vec<u8>)>> {
    prop::collection::vec((0..3_usize, awkward_bytes()), 0..6)
}

proptest! {
    #![proptest_config(crate::seeded(128))]

    #[test]
    fn any_bytes_in_any_chunks_replay_exactly(argv in prop::collection::vec(awkward_bytes(), 1..3), chunks in chunks()) {
        let dir = tempfile::tempdir().unwrap();
        let (path, writer) = write(dir.path(), &argv, &chunks);
        writer.finish(Trailer::default(), |_| ()).unwrap();
        prop_assert!(fs::read_to_string(&path).is_ok());
        let log = Log::open(&path).unwrap();
        prop_assert_eq!(log.damage().unwrap(), None);
        prop_assert_eq!(&log.header.argv, &argv);
        for stream in Stream::ALL {
            prop_assert_eq!(log.stream(stream).to_vec().unwrap(), sent(&chunks, stream));
            let timed: u64 = log.timing_entries().filter(|entry| entry.stream == stream).map(|entry| entry.bytes).sum();
            prop_assert_eq!(timed, sent(&chunks, stream).len() as u64);
        }
    }

    #[test]
    fn added_sections_give_back_any_bytes(chunks in chunks(), sections in prop::collection::vec(awkward_bytes(), 0..4)) {
        let dir = tempfile::tempdir().unwrap();
        let (path, mut writer) = write(dir.path(), &[b"x".to_vec()], &chunks);
        for (number, bytes) in sections.iter().enumerate() {
            let bytewise = |out: &mut dyn io::Write| bytes.iter().try_for_each(|&byte| out.write_all(&[byte]).and_then(|()| out.flush()));
            writer.add_section(&format!("s{number}"), bytewise).unwrap();
        }
        writer.finish(Trailer::default(), |_| ()).unwrap();
        prop_assert!(fs::read_to_string(&path).is_ok());
        prop_assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
        let log = Log::open(&path).unwrap();
        prop_assert_eq!(log.damage().unwrap(), None);
        for (number, bytes) in sections.iter().enumerate() {
            prop_assert_eq!(&log.section(&format!("s{number}")).unwrap().to_vec().unwrap(), bytes);
        }
    }

    #[test]
    fn an_unfinished_log_holds_a_prefix_of_each_stream(chunks in chunks()) {
        let dir = tempfile::tempdir().unwrap();
        let (path, _) = write(dir.path(), &[b"x".to_vec()], &chunks);
        let log = Log::open(&path).unwrap();
        prop_assert!(log.trailer.is_none());
        for stream in Stream::ALL {
            let (kept, sent) = (log.stream(stream).to_vec().unwrap(), sent(&chunks, stream));
            prop_assert!(sent.starts_with(&kept) && kept.len() + 3 >= sent.len());
        }
    }
}

proptest! {
    // Each case writes thousands of files, which is slow on Windows.
    #![proptest_config(crate::seeded(if cfg!(windows) { 1 } else { 6 }))]

    #[test]
    fn every_changed_byte_and_every_cut_is_caught(chunks in chunks(), flip in 1..=255_u8) {
        let dir = tempfile::tempdir().unwrap();
        let (path, mut writer) = write(dir.path(), &[b"x".to_vec()], &chunks);
        writer.add_section("patch", |out| out.write_all(b"+a\xff\0")).unwrap();
        writer.finish(Trailer::default(), |_| ()).unwrap();
        let whole = fs::read(&path).unwrap();
        let passes = |bytes: &[u8]| {
            fs::write(&path, bytes).unwrap();
            Log::open(&path).is_ok_and(|log| log.damage().unwrap().is_none())
        };
        prop_assert!(passes(&whole));
        for at in 0..whole.len() {
            let mut changed = whole.clone();
            changed[at] ^= if at % 2 == 0 { flip } else { 0x20 };
            prop_assert!(!passes(&changed), "byte {} changed", at);
            prop_assert!(!passes(&whole[..at]), "cut at {}", at);
        }
        prop_assert!(!passes(&[&whole[..], b"\n"].concat()));
    }
}

#[test]
fn a_section_that_fails_is_left_out_of_a_good_log() {
    let dir = tempfile::tempdir().unwrap();
    let (path, mut writer) = write(dir.path(), &[b"x".to_vec()], &[]);
    let fails = |out: &mut dyn io::Write| out.write_all(&[b'x'; 100_000]).and(Err(io::Error::other("broken")));
    writer.add_section("first", fails).unwrap_err();
    writer.add_section("kept", |out| out.write_all(b"whole")).unwrap();
    writer.add_section("last", fails).unwrap_err();
    writer.finish(Trailer::default(), |_| ()).unwrap();
    let log = Log::open(&path).unwrap();
    assert_eq!(log.damage().unwrap(), None);
    assert_eq!(log.section("kept").unwrap().to_vec().unwrap(), b"whole");
    assert!(log.section("first").is_none() && log.section("last").is_none());
}

#[test]
fn a_section_needs_a_plain_name_of_its_own() {
    let dir = tempfile::tempdir().unwrap();
    let (_, mut writer) = write(dir.path(), &[b"x".to_vec()], &[]);
    writer.add_section("patch", |_| Ok(())).unwrap();
    for name in ["patch", "stdin", "timing", "stdout", "", "two words", "Upper", "a\nb"] {
        assert_eq!(writer.add_section(name, |_| Ok(())).unwrap_err().kind(), io::ErrorKind::InvalidInput, "{name}");
    }
}
