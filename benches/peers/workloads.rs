//! What is measured, and against what.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use crate::judging;
use crate::race::{Track, lap};

type Workload = fn(&Track) -> io::Result<()>;

pub(crate) const ALL: [(&str, Workload); 15] = [
    ("start", start),
    ("record", record),
    ("observe", observe),
    ("folder", folder),
    ("year", year),
    ("changes", changes),
    ("judge", judging::judge),
    ("results", judging::results),
    ("hook", judging::hook),
    ("pipe", pipe),
    ("steps", steps),
    ("items", items),
    ("memory", memory),
    ("bundle", bundle),
    ("silence", silence),
];

const STREAM: &[u8] = include_bytes!("../../tests/fixtures/streams/claude-2.1.358/tools.stdout");
const SPECS: &str = "mkdir -p .config/cli-gateway; touch .config/cli-gateway/true.toml .config/cli-gateway/cat.toml";
const CLEAR: &str = "rm -rf .cli-gateway copy*; sync";

/// Fills `stream` with a real stream of claude's, over and over, which `claude` then prints.
fn stream(track: &Track, mib: usize) -> io::Result<()> {
    write_stream(track, std::iter::repeat_n(STREAM, (mib << 20) / STREAM.len()))
}

/// The same with only the stream's middle repeated, so that the call has one start, one answer and one end.
fn one_long_run(track: &Track, bytes: usize) -> io::Result<()> {
    let lines: Vec<&[u8]> = STREAM.split_inclusive(|byte| *byte == b'\n').collect();
    let middle = lines[1..lines.len() - 1].concat();
    let middles = std::iter::repeat_n(&middle[..], bytes / middle.len());
    write_stream(track, [lines[0]].into_iter().chain(middles).chain([lines[lines.len() - 1]]))
}

fn write_stream<'a>(track: &Track, mut pieces: impl Iterator<Item = &'a [u8]>) -> io::Result<()> {
    let mut file = io::BufWriter::new(File::create(track.path("stream"))?);
    pieces.try_for_each(|piece| file.write_all(piece))?;
    file.flush()?;
    track.shell(r"mkdir -p bin; printf '#!/bin/sh\nexec cat stream\n' > bin/claude; chmod +x bin/claude; sync")
}

fn start(track: &Track) -> io::Result<()> {
    track.shell(SPECS)?;
    let lines =
        ["cli-gateway run-cli true", "timeout 10 true", "dd if=/dev/zero of=synced bs=1k count=1 conv=fdatasync"];
    track.race("One call: recorded, sealed and synced", 1001, "", &lines)?;
    track.race(
        "The same, beside recorders",
        31,
        "",
        &[lines[0], "script -qc true typescript", "python-gateway run -- true"],
    )
}

fn record(track: &Track) -> io::Result<()> {
    stream(track, 512)?;
    let (ours, tee) = ("cli-gateway run -- cat stream", "sh -c 'cat stream | tee copy && sync copy'");
    track.race("Recording 512 MiB of JSON lines", 7, CLEAR, &[ours, tee, "python-gateway run -- cat stream"])?;
    track.shell(&format!("{CLEAR}; {ours} > /dev/null 2>&1"))?;
    track.race("Replaying it", 11, "", &["cli-gateway replay last --stdout", "cat stream"])?;
    track.race("Verifying it", 7, "", &["cli-gateway verify last", "openssl dgst -sha256 stream"])
}

fn observe(track: &Track) -> io::Result<()> {
    stream(track, 100)?;
    let lines = ["cli-gateway run --observe -- claude -p x", "python-gateway run --observe -- claude -p x"];
    track.race("Observing 100 MiB of claude's stream", 9, CLEAR, &lines)
}

fn folder(track: &Track) -> io::Result<()> {
    track.shell(&format!(
        "{SPECS}; cli-gateway run --dir seed --task-id TASK -- echo hello > /dev/null 2>&1; mv seed/*.log model"
    ))?;
    let (model, mut made) = (fs::read_to_string(track.path("model"))?, 0);
    fs::create_dir(track.path("full"))?;
    for logs in [10_000, 100_000] {
        for number in made..logs {
            let log = model.replace("TASK", &format!("task-{}", number / 5));
            fs::write(track.path(&format!("full/20260101-000000-echo-{number:08x}.log")), log)?;
        }
        made = logs;
        track.shell("rm -f full/.index.sqlite; sync")?;
        track.race(&format!("Indexing {logs} logs anew"), 1, "", &["cli-gateway logs -n 1 --dir full"])?;
        let lines = [
            // It checks the seals, and finds that these copies were altered.
            "cli-gateway task task-7 --dir full # exits 1",
            "python-gateway task task-7 --dir full",
            "cli-gateway logs -n 20 --dir full",
            "ls -f full",
        ];
        track.race(
            &format!("Among {logs} logs, after a new call"),
            5,
            "cli-gateway run --dir full true 2> /dev/null",
            &lines,
        )?;
    }
    let lines = ["cli-gateway run-cli --dir full true", "cli-gateway run-cli --dir empty true"];
    track.race("A call into that folder, and into a new one", 501, "", &lines)
}

/// Observed calls of 70 KB each. One in a hundred has failed, and one in a thousand holds the rare word.
fn year(track: &Track) -> io::Result<()> {
    one_long_run(track, 68_000)?;
    track.shell("cli-gateway ask --dir seed --task-id TASK claude WORD > /dev/null 2>&1; mv seed/*.log model")?;
    let (model, mut made) = (fs::read_to_string(track.path("model"))?, 0);
    fs::create_dir(track.path("year"))?;
    for logs in [10_000, 100_000] {
        for number in made..logs {
            let mut log = model.replace("TASK", &format!("task-{}", number / 5));
            if number % 100 == 0 {
                log = log.replace("# exit_code: 0", "# exit_code: 1");
            }
            if number % 1000 == 0 {
                log = log.replace("WORD", "yurt");
            }
            fs::write(track.path(&format!("year/20260101-000000-claude-{number:08x}.log")), log)?;
        }
        made = logs;
        track.shell("rm -f year/.index.sqlite; sync")?;
        let title = format!("Reading {logs} observed calls of {} KB anew", model.len() / 1000);
        track.race(&title, 1, "", &["cli-gateway usage --dir year"])?;
        let lines = [
            "rg -l yurt year",
            "cli-gateway logs --failed --dir year",
            "cli-gateway usage --dir year",
            "cli-gateway logs --long --dir year",
            "cli-gateway logs --grep yurt --dir year",
            "cli-gateway task --dir year",
            "cli-gateway replay last --answer --dir year",
        ];
        let new_call = "cli-gateway ask --dir year claude x > /dev/null 2>&1";
        track.race("Queries of them, after a new call", 7, new_call, &lines)?;
    }
    Ok(())
}

fn changes(track: &Track) -> io::Result<()> {
    for number in 0..50_000 {
        let file = track.path(&format!("tree/part{}/module{}/file{number}.txt", number / 2500, number / 25));
        file.parent().into_iter().try_for_each(fs::create_dir_all)?;
        fs::write(file, format!("This is a line of file {number}.\n").repeat(40))?;
    }
    // The pause lets the files be older than the index, as in a tree that someone works in.
    let commit = "git -c gc.auto=0 -c user.name=Bench -c user.email=bench@example.com commit -qm files";
    track.shell(&format!("sleep 2; cd tree; git init -q; git add -A; {commit}; sync"))?;
    let edit = "cli-gateway run --changes --cwd tree -- sh -c 'echo more >> part0/module0/file0.txt'";
    track.race("A call with one edit in a tree of 50,000 files", 21, "", &[edit, "git -C tree status"])?;
    let write = "sh -c 'for n in $(seq 100); do head -c 750000 /dev/urandom | base64 > new$n; done'";
    let record = format!("cli-gateway run --changes --cwd tree -- {write}");
    track.race(
        "Memory to record a patch of 100 MB, and to replay it",
        1,
        "",
        &[&record, "cli-gateway replay last --diff"],
    )
}

fn pipe(track: &Track) -> io::Result<()> {
    stream(track, 1024)?;
    track.shell(SPECS)?;
    let stage = "[[step]]\ncli = 'cat'\nbond = 'pipe'\n";
    fs::write(track.path("pipe.toml"), format!("[[step]]\ncli = 'cat'\nargs = ['stream']\n{stage}{stage}"))?;
    let shell = "sh -c 'cat stream | tee copy1 | cat | tee copy2 | cat | tee copy3 && sync copy1 copy2 copy3'";
    track.race("1 GiB through three stages", 5, CLEAR, &["cli-gateway chain pipe.toml", shell])
}

fn steps(track: &Track) -> io::Result<()> {
    track.shell(SPECS)?;
    for steps in [100, 1000] {
        fs::write(track.path(&format!("{steps}.toml")), "[[step]]\ncli = 'true'\n".repeat(steps))?;
    }
    track.race("Long chains", 5, CLEAR, &["cli-gateway chain 1000.toml", "cli-gateway chain 100.toml"])
}

fn items(track: &Track) -> io::Result<()> {
    track.shell(SPECS)?;
    for items in [100, 1000] {
        let list: Vec<String> = (0..items).map(|number| format!("item-{number}")).collect();
        let step = format!("[[step]]\ncli = 'true'\nargs = ['{{{{ item }}}}']\nfor_each = {list:?}\n");
        fs::write(track.path(&format!("{items}-items.toml")), step)?;
    }
    let lines = ["cli-gateway chain 1000-items.toml", "cli-gateway chain 100-items.toml"];
    track.race("One step over many items", 5, CLEAR, &lines)
}

fn memory(track: &Track) -> io::Result<()> {
    one_long_run(track, 1 << 30)?;
    track.shell(SPECS)?;
    fs::write(track.path("from.toml"), "[[step]]\ncli = 'cat'\nargs = ['stream']\n[[step]]\ncli = 'cat'\n")?;
    track.race("Memory for 1 GiB", 1, "", &["cli-gateway run -- cat stream", "cli-gateway replay last --stdout"])?;
    track.race(
        "Memory to observe it, and to hand it on",
        1,
        CLEAR,
        &["cli-gateway ask claude x", "cli-gateway chain from.toml"],
    )?;
    track.shell(
        r#"{ printf '{"type":"result","result":"'; head -c 200000000 /dev/zero | tr '\0' x; echo '"}'; } > stream"#,
    )?;
    track.race(
        "Memory for one line of 200 MB",
        1,
        "",
        &["cli-gateway ask claude x", "cli-gateway replay last --events"],
    )
}

fn bundle(track: &Track) -> io::Result<()> {
    one_long_run(track, 1 << 30)?;
    track.shell("cli-gateway ask --task-id big claude x > /dev/null 2>&1; rm stream")?;
    let lines = [
        "cli-gateway task big --bundle big.zip",
        "sh -c 'zip -q -1 plain.zip .cli-gateway/logs/*.log'",
        "cli-gateway verify --bundle big.zip",
    ];
    track.race("Bundling a task of 1 GiB, and verifying the bundle", 1, "", &lines)
}

fn silence(track: &Track) -> io::Result<()> {
    println!("\nA silent child for 20 s, and 50 lines with pauses between them");
    for via in ["pipe", "file"] {
        let quiet = lap(&mut track.command(&format!("cli-gateway run --capture-via {via} -- sleep 20")))?;
        let clock = format!(
            "cli-gateway run --capture-via {via} -- sh -c 'for n in $(seq 50); do sleep 0.1; date +%s%N; done'"
        );
        let mut child = track.command(&clock).stdout(Stdio::piped()).spawn()?;
        let mut longest = Duration::ZERO;
        for line in BufReader::new(child.stdout.take().expect("it is piped")).lines() {
            let printed = SystemTime::UNIX_EPOCH + Duration::from_nanos(line?.parse().map_err(io::Error::other)?);
            longest = longest.max(printed.elapsed().map_err(io::Error::other)?);
        }
        child.wait()?;
        let share = quiet.cpu.as_secs_f64() / quiet.wall.as_secs_f64() * 100.0;
        println!("    {via}: {share:.3}% of a core; the slowest line took {longest:.1?}");
    }
    Ok(())
}
