//! Running commands in turns, and printing how they compare.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, io, mem};

use tempfile::TempDir;

/// A temporary HOME. Commands run in its `work`, with `work/bin`, `cli-gateway` and `python-gateway` on PATH.
pub(crate) struct Track(TempDir);

pub(crate) struct Lap {
    pub(crate) wall: Duration,
    /// Of the command and the descendants that it waited for.
    pub(crate) cpu: Duration,
    /// Of the largest of those.
    pub(crate) peak_kib: i64,
}

impl Track {
    pub(crate) fn new() -> io::Result<Self> {
        let track = Self(tempfile::tempdir()?);
        let home = track.0.path();
        ["bin", "work"].iter().try_for_each(|folder| fs::create_dir(home.join(folder)))?;
        // `CLI_GATEWAY_BENCH_BINARY` measures another build, such as an older one.
        let binary = env::var("CLI_GATEWAY_BENCH_BINARY").unwrap_or(env!("CARGO_BIN_EXE_cli-gateway").into());
        fs::copy(binary, home.join("bin/cli-gateway"))?;
        let install = "python3 -m venv venv && venv/bin/pip install --quiet ai-cli-gateway==1.7.0 \
                       && ln -s ../venv/bin/cli-gateway bin/python-gateway";
        lap(Command::new("sh").args(["-c", install]).current_dir(home)).map(|_| track)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("work").join(name)
    }

    /// Split into words, and started with no shell.
    pub(crate) fn command(&self, line: &str) -> Command {
        let (home, words) = (self.0.path(), shlex::split(line).expect("balanced quotes"));
        let folders = [home.join("work/bin"), home.join("bin"), "/usr/bin".into(), "/bin".into()];
        // Looked up here, so that the search is in nobody's time.
        let program = folders.iter().map(|folder| folder.join(&words[0])).find(|path| path.exists());
        let mut command = Command::new(program.as_deref().unwrap_or(Path::new(&words[0])));
        command.args(&words[1..]).env_clear().env("PATH", env::join_paths(folders).expect("plain paths"));
        command.env("HOME", self.path("")).current_dir(self.path(""));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    pub(crate) fn shell(&self, script: &str) -> io::Result<()> {
        lap(self.command("sh -ec").arg(script).stderr(Stdio::inherit())).map(drop)
    }

    /// Prints each line's median time and peak memory, and the first line's time as a share of it.
    /// `before` is a script that runs, untimed, ahead of each lap.
    pub(crate) fn race(&self, title: &str, rounds: usize, before: &str, lines: &[&str]) -> io::Result<()> {
        let mut laps: Vec<Vec<Lap>> = lines.iter().map(|_| Vec::new()).collect();
        for round in 0..rounds {
            // The order turns, so that none always follows the same one.
            for place in (0..lines.len()).map(|place| (place + round) % lines.len()) {
                Some(before).filter(|script| !script.is_empty()).map_or(Ok(()), |script| self.shell(script))?;
                let code = lines[place].ends_with("# exits 1").into();
                laps[place].push(lap_to(&mut self.command(lines[place]), code)?);
            }
        }
        println!("\n{title} ({rounds} rounds)\n{:>11} {:>9} {:>8} {:>10}", "median", "spread", "first/it", "peak");
        laps.iter_mut().for_each(|laps| laps.sort_by_key(|lap| lap.wall));
        let ms = |laps: &[Lap], at: usize| laps[at].wall.as_secs_f64() * 1000.0;
        for (line, own) in lines.iter().zip(&laps) {
            let median = ms(own, rounds / 2);
            let spread = (ms(own, rounds * 3 / 4) - ms(own, rounds / 4)) / median * 100.0;
            let peak = own.iter().map(|lap| lap.peak_kib).max().unwrap_or(0) as f64 / 1024.0;
            println!("{median:8.2} ms {spread:8.0}% {:8.3} {peak:6.1} MiB  {line}", ms(&laps[0], rounds / 2) / median);
        }
        Ok(())
    }
}

/// A command that fails is an error, since it may have been quick for that reason.
pub(crate) fn lap(command: &mut Command) -> io::Result<Lap> {
    lap_to(command, 0)
}

#[allow(unsafe_code)]
fn lap_to(command: &mut Command, code: i32) -> io::Result<Lap> {
    let start = Instant::now();
    let (pid, mut status) = (command.spawn()?.id() as i32, -1);
    // SAFETY: all zeros is a valid `rusage`, and both pointers are to locals.
    let usage = unsafe {
        let mut usage: libc::rusage = mem::zeroed();
        libc::wait4(pid, &raw mut status, 0, &raw mut usage);
        usage
    };
    let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    match status == code << 8 {
        true => Ok(Lap {
            wall: start.elapsed(),
            cpu: time(usage.ru_utime) + time(usage.ru_stime),
            peak_kib: usage.ru_maxrss,
        }),
        false => Err(io::Error::other(format!("{command:?} ended with wait status {status}"))),
    }
}
