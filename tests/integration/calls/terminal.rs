//! At a terminal, a call behaves as the bare command would. These run an interactive bash on a pseudo-terminal.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{ptr, thread};

use crate::world::{Launch, Running, World, assert_has, until};

const CTRL_C: &str = "\x03";
const CTRL_Z: &str = "\x1a";
const CTRL_BACKSLASH: &str = "\x1c";
const WAITING: &str = "waiting for stdin";

/// What has come from a stream so far.
pub(crate) struct Screen(Arc<Mutex<Vec<u8>>>);

impl Screen {
    fn of(mut stream: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let screen = Self(bytes.clone());
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = stream.read(&mut buffer) {
                bytes.lock().unwrap().extend(&buffer[..length]);
            }
        });
        screen
    }

    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.0.lock().unwrap()).into_owned()
    }

    #[track_caller]
    pub(crate) fn shows(&self, words: &str) {
        until(|| self.text().contains(words));
    }
}

pub(crate) struct Terminal {
    keyboard: File,
    pub(crate) screen: Screen,
    shell: Running,
}

impl Terminal {
    fn open(world: &World) -> Self {
        let (mut master, mut slave) = (0, 0);
        // SAFETY: `openpty` fills in two descriptors that nothing else owns.
        let (keyboard, device) = unsafe {
            let opened =
                libc::openpty(&raw mut master, &raw mut slave, ptr::null_mut(), ptr::null_mut(), ptr::null_mut());
            assert_eq!(opened, 0);
            libc::fcntl(master, libc::F_SETFD, libc::FD_CLOEXEC);
            libc::fcntl(slave, libc::F_SETFD, libc::FD_CLOEXEC);
            (File::from_raw_fd(master), File::from_raw_fd(slave))
        };
        let mut bash = world.prepare("/bin/bash");
        bash.args(["--norc", "--noediting", "-i", "-b"]).env("PS1", "ready> ");
        bash.stdin(device.try_clone().unwrap()).stdout(device.try_clone().unwrap()).stderr(device);
        // SAFETY: these calls may be made between fork and exec.
        unsafe {
            bash.pre_exec(|| {
                for signal in [libc::SIGINT, libc::SIGHUP, libc::SIGQUIT, libc::SIGTSTP, libc::SIGTTIN] {
                    libc::signal(signal, libc::SIG_DFL);
                }
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY as _, 0);
                Ok(())
            })
        };
        let terminal = Self { screen: Screen::of(keyboard.try_clone().unwrap()), keyboard, shell: bash.start() };
        terminal.screen.shows("ready> ");
        terminal
    }

    pub(crate) fn running(world: &World, line: &str) -> Self {
        let terminal = Self::open(world);
        terminal.press(&format!("{line}\n"));
        terminal
    }

    fn press(&self, keys: &str) {
        (&self.keyboard).write_all(keys.as_bytes()).unwrap();
    }

    /// Presses the keys, and waits until the shell has the terminal again.
    pub(crate) fn back_to_shell(&self, keys: &str) {
        let prompts = || self.screen.text().matches("ready> ").count();
        let before = prompts();
        self.press(keys);
        until(|| prompts() > before);
    }

    pub(crate) fn last_status_is(&self, status: i32) {
        self.press("echo \"status=$?.\"\n");
        self.screen.shows(&format!("status={status}."));
    }
}

impl Drop for Terminal {
    #[allow(clippy::print_stderr)]
    fn drop(&mut self) {
        eprintln!("{}", self.screen.text());
        // The shell passes it on to its jobs, unless it is killed first.
        self.shell.signal(libc::SIGHUP);
        let _ = self.shell.0.wait();
    }
}

/// Waits until the stand-in that does `beat pulse` has been still for a while.
fn until_still(world: &World) {
    until(|| {
        let before = world.read("pulse");
        thread::sleep(Duration::from_millis(500));
        world.read("pulse") == before
    });
}

fn until_beating(world: &World) {
    let before = world.read("pulse").len();
    until(|| world.read("pulse").len() > before);
}

/// Each of these lines runs a stand-in that beats.
fn beating(world: &World) -> [&'static str; 5] {
    world.play("beater", &["beat", "pulse"]);
    world.spec("beater", "");
    world.write("one.toml", "[[step]]\nid = 'a'\ncli = 'beater'\n");
    world.write(
        "pipe.toml",
        "[[step]]\nid = 'a'\ncli = 'beater'\n[[step]]\nid = 'b'\ncli = 'tool'\nargs = ['cat']\nfrom = 'a'\nbond = 'pipe'\n",
    );
    [
        "cli-gateway run beater",
        "cli-gateway run cli-gateway run beater",
        "cli-gateway chain one.toml",
        "cli-gateway chain pipe.toml",
        "cli-gateway doctor --only beater --timeout 100",
    ]
}

#[test]
fn ctrl_c_closes_the_record_and_stops_the_shells_loop() {
    for kind in 0..5 {
        let world = World::new();
        let line = beating(&world)[kind];
        let terminal = Terminal::running(&world, &format!("for i in 1 2; do {line}; echo >went-on; done"));
        until_beating(&world);
        terminal.back_to_shell(CTRL_C);
        assert!(!world.path("went-on").exists(), "{line}");
        assert!(line.contains("doctor") || terminal.screen.text().contains("seal="), "{line}");
        assert_eq!(world.out("logs --state running") + &world.out("logs --state lost"), "");
    }
}

#[test]
fn ctrl_backslash_closes_the_record() {
    let world = World::new();
    let terminal = Terminal::running(&world, "ulimit -c 0; cli-gateway run tool beat pulse");
    until_beating(&world);
    terminal.back_to_shell(CTRL_BACKSLASH);
    terminal.last_status_is(131);
    assert_has!(world.last(), { "state": "cancelled", "exit_code": -3 });
}

#[test]
fn ctrl_z_stops_the_whole_call_and_fg_or_bg_continues_it() {
    for kind in 0..5 {
        let world = World::new();
        let terminal = Terminal::running(&world, beating(&world)[kind]);
        until_beating(&world);
        for word in ["fg\n", "bg\n"] {
            terminal.back_to_shell(CTRL_Z);
            until_still(&world);
            terminal.press(word);
            until_beating(&world);
        }
    }
}

#[test]
fn a_stopped_call_leaves_what_is_typed_to_the_shell() {
    let world = World::new();
    let terminal = Terminal::running(&world, "cli-gateway run tool touch ready head");
    world.wait_for("ready");
    terminal.back_to_shell(CTRL_Z);
    terminal.back_to_shell("echo >typed\n");
    terminal.back_to_shell("fg\nfor the child\n");
    assert!(world.path("typed").exists());
    assert_has!(world.last(), { "stdout_tail": "for the child\n" });
}

#[test]
#[cfg(target_os = "linux")]
fn a_background_call_that_reads_the_terminal_is_stopped() {
    let world = World::new();
    let terminal = Terminal::running(&world, "cli-gateway run tool head &");
    terminal.screen.shows("Stopped");
    terminal.press("bg\n");
    until(|| terminal.screen.text().matches("Stopped").count() >= 2);
    terminal.press("fg\nfor the child\n");
    terminal.screen.shows("seal=");
    assert_has!(world.last(), { "stdout_tail": "for the child\n" });
}

/// Limits count from the start, so on a busy machine one may be reached before the stop. Then it is doubled.
fn outlasts_its_limit(attempt: impl Fn(&World, u64) -> bool) {
    assert!([1, 4, 16].into_iter().any(|seconds| attempt(&World::new(), seconds)));
}

fn sleep_past(seconds: u64) {
    thread::sleep(Duration::from_millis(seconds * 1000 + 500));
}

#[test]
fn time_spent_stopped_counts_toward_no_limit() {
    for call in ["run --timeout", "run --idle-timeout", "run cli-gateway run --timeout"] {
        outlasts_its_limit(|world, seconds| {
            let line = format!("cli-gateway {call} {seconds} tool touch ready wait-for go pause 100");
            let terminal = Terminal::running(world, &line);
            until(|| world.path("ready").exists() || terminal.screen.text().contains("seal="));
            terminal.back_to_shell(CTRL_Z);
            sleep_past(seconds);
            world.write("go", "");
            terminal.press("fg\n");
            terminal.screen.shows("seal=");
            terminal.screen.text().contains("exit=0") && !terminal.screen.text().contains("exit=124")
        });
    }
}

#[test]
fn a_child_that_exited_while_the_gateway_was_stopped_has_not_timed_out() {
    outlasts_its_limit(|world, seconds| {
        let mut running = world.start(&format!("run --timeout {seconds} tool touch ready wait-for go"));
        until(|| world.path("ready").exists() || running.0.try_wait().unwrap().is_some());
        if !world.path("ready").exists() {
            return false;
        }
        running.signal(libc::SIGSTOP);
        world.write("go", "");
        sleep_past(seconds);
        running.signal(libc::SIGCONT);
        running.finish().0.status.success()
    });
}

#[test]
fn a_resize_reaches_the_child() {
    let world = World::new();
    let script = "trap \"echo >resized; exit\" WINCH; echo >ready; while :; do tool pause 20; done";
    let terminal = Terminal::running(&world, &format!("cli-gateway run cli-gateway run -- /bin/sh -c '{script}'"));
    world.wait_for("ready");
    let size = libc::winsize { ws_row: 31, ws_col: 97, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: the request reads one `winsize`.
    assert_eq!(unsafe { libc::ioctl(terminal.keyboard.as_raw_fd(), libc::TIOCSWINSZ, &raw const size) }, 0);
    world.wait_for("resized");
}

#[test]
fn a_wait_on_a_silent_pipe_is_announced_on_stderr() {
    let plain = cfg!(target_os = "linux").then_some("run tool cat");
    for line in ["run --stdin record tool err reading cat", "ask tool"].into_iter().chain(plain) {
        let world = World::new();
        let mut running = world.command(line).stdin(Stdio::piped()).start();
        Screen::of(running.0.stderr.take().unwrap()).shows(WAITING);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_wait_that_begins_after_the_first_look_is_announced_too() {
    let world = World::new();
    let mut running = world.command("run tool pause 4000 cat").stdin(Stdio::piped()).start();
    Screen::of(running.0.stderr.take().unwrap()).shows(WAITING);
}

#[test]
fn a_chain_that_reads_the_terminal_says_so() {
    let first = "[[step]]\nid = 'a'\ncli = 'tool'\nargs = ['cat']\nfrom = ['stdin']\n";
    for rest in ["", "[[step]]\nid = 'b'\ncli = 'tool'\nargs = ['cat']\nfrom = 'a'\nbond = 'pipe'\n"] {
        let world = World::new();
        world.write("chain.toml", format!("{first}{rest}"));
        let terminal = Terminal::running(&world, "cli-gateway chain chain.toml");
        terminal.screen.shows(WAITING);
        terminal.back_to_shell("typed\n\x04");
        terminal.last_status_is(0);
    }
}

#[test]
fn someone_typing_at_a_plain_call_gets_no_notice() {
    let world = World::new();
    let terminal = Terminal::running(&world, "cli-gateway run tool touch ready head");
    world.wait_for("ready");
    sleep_past(4);
    terminal.back_to_shell("typed\n");
    assert!(!terminal.screen.text().contains(WAITING));
}

#[test]
fn a_child_that_works_without_its_stdin_gets_no_notice() {
    let world = World::new();
    let start = |line| world.command(line).stdin(Stdio::piped()).start();
    for running in ["run tool pause 4500", "run --stdin record tool line working pause 4500"].map(start) {
        running.finish().exits(0).omits(WAITING);
    }
}
