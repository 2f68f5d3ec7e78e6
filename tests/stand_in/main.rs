//! A CLI for the tests to run. Its arguments are a list of things to do: `out hi err oops exit 3`.
//!
//! To play a CLI whose arguments are not ours to choose, it is linked under that name, with its
//! list as a JSON array in `NAME.script` beside it.
//!
//! The files by which it signals to a test may start with `~/`, for a stand-in that runs in a worktree.

mod runner;

use std::fs::{self, File};
use std::io::{self, BufRead, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

/// So that a failed test leaves nothing running for long.
const LIFETIME: Duration = Duration::from_secs(120);
const BEAT: Duration = Duration::from_millis(10);

fn main() {
    thread::spawn(|| {
        thread::sleep(LIFETIME);
        process::exit(99);
    });
    let args: Vec<String> = env::args_os().skip(1).map(|arg| arg.to_string_lossy().into_owned()).collect();
    let script = env::current_exe().and_then(|own| fs::read(own.with_extension("script")));
    let list = script.map_or_else(|_| args.clone(), |script| serde_json::from_slice(&script).expect("a list"));
    if let Err(error) = perform(list, &args) {
        let _ = writeln!(io::stderr(), "stand-in: {error}");
        process::exit(if error.kind() == io::ErrorKind::BrokenPipe { 141 } else { 98 });
    }
}

fn say(bytes: impl AsRef<[u8]>) -> io::Result<()> {
    io::stdout().write_all(bytes.as_ref()).and_then(|()| io::stdout().flush())
}

fn located(path: &str) -> PathBuf {
    match path.strip_prefix("~/") {
        Some(rest) => Path::new(&env::var_os("HOME").expect("a HOME")).join(rest),
        None => path.into(),
    }
}

fn append(path: &str, text: &str) -> io::Result<()> {
    File::options().create(true).append(true).open(located(path))?.write_all(text.as_bytes())
}

fn stdin_text() -> io::Result<String> {
    io::read_to_string(io::stdin())
}

fn perform(list: Vec<String>, args: &[String]) -> io::Result<()> {
    let mut words = list.into_iter();
    while let Some(word) = words.next() {
        let mut next = || words.next().unwrap_or_default();
        match word.as_str() {
            "out" => say(next())?,
            "line" => say(next() + "\n")?,
            "err" => io::stderr().write_all(next().as_bytes())?,
            "file" => say(fs::read(next())?)?,
            "err-file" => io::stderr().write_all(&fs::read(next())?)?,
            // Copies a file to the path in this program's `FLAG=PATH` argument.
            "side-file" => {
                let flag = next() + "=";
                fs::write(args.iter().find_map(|arg| arg.strip_prefix(&flag)).unwrap_or_default(), fs::read(next())?)?;
            }
            // The same, where that path is a folder: `side-folder FLAG NAME FILE`.
            "side-folder" => {
                let flag = next() + "=";
                let folder = args.iter().find_map(|arg| arg.strip_prefix(&flag)).unwrap_or_default();
                let path = Path::new(folder).join(next());
                // The gateway has to make the folder itself.
                fs::metadata(folder)?;
                path.parent().into_iter().try_for_each(fs::create_dir_all)?;
                fs::write(path, fs::read(next())?)?;
            }
            // Copies a file to the path in a variable, if that is set: `variable-file NAME FILE`.
            "variable-file" => {
                let (path, bytes) = (env::var_os(next()), fs::read(next())?);
                path.into_iter().try_for_each(|path| fs::write(path, &bytes))?;
            }
            "cat" => io::copy(&mut io::stdin(), &mut io::stdout()).and_then(|_| say(""))?,
            "upper" => say(stdin_text()?.to_uppercase())?,
            "head" => say(io::stdin().lock().lines().next().transpose()?.unwrap_or_default() + "\n")?,
            "size" => say(io::copy(&mut io::stdin(), &mut io::sink())?.to_string())?,
            "fill" => {
                io::copy(&mut io::repeat(b'x').take(next().parse().expect("a size")), &mut io::stdout())?;
                say("")?;
            }
            "count" => (0_u64..).try_for_each(|number| say(format!("{number} 收到\n")))?,
            // `$` in the template stands for stdin as a JSON string.
            "answer-stdin" => say(next().replace('$', &serde_json::to_string(&stdin_text()?)?))?,
            "env" => say(env::var(next()).unwrap_or_else(|_| "<unset>".into()) + "\n")?,
            "pwd" => say(format!("{}\n", env::current_dir()?.display()))?,
            "args" => say(serde_json::to_string(args)?)?,
            "rest" => return say(serde_json::to_string(&words.collect::<Vec<_>>())?),
            "write" => {
                let path = next();
                Path::new(&path).parent().into_iter().try_for_each(fs::create_dir_all)?;
                fs::write(path, next())?;
            }
            "remove" => fs::remove_file(next())?,
            "rename" => fs::rename(next(), next())?,
            "touch" => append(&next(), "x")?,
            // The words that follow are branches, with `or` between them. Each run takes the next, and counts in a file.
            "by-turn" => {
                let counter = next();
                let turn = fs::read(located(&counter)).map_or(0, |marks| marks.len());
                append(&counter, "x")?;
                return perform(branch(words.collect(), turn), args);
            }
            // Takes the first branch if this word is among its arguments, and otherwise the second.
            "if-arg" => {
                let is_given = args.contains(&next());
                return perform(branch(words.collect(), usize::from(!is_given)), args);
            }
            "wait-for" => {
                let path = next();
                while !located(&path).exists() {
                    thread::sleep(BEAT);
                }
            }
            "test" => runner::run(&next())?,
            "fail-without" if !located(&next()).exists() => process::exit(1),
            "fail-without" => {}
            "pause" => thread::sleep(Duration::from_millis(next().parse().expect("milliseconds"))),
            // The lock lasts as long as this process, which shows whether it lives without its pid.
            "hold" => {
                let path = next();
                let file = File::create(located(&format!("{path}.lock")))?;
                file.lock()?;
                std::mem::forget(file);
                append(&path, "x")?;
            }
            "beat" => {
                let path = next();
                loop {
                    append(&path, "x")?;
                    thread::sleep(BEAT);
                }
            }
            // Runs a program with this one's own arguments, and ends as that does.
            "pass-to" => process::exit(Command::new(next()).args(args).status()?.code().unwrap_or(1)),
            #[cfg(unix)]
            "kill" => {
                system::kill(if next() == "parent" { std::os::unix::process::parent_id() } else { process::id() })
            }
            "hang" => thread::sleep(LIFETIME),
            "stubborn" => system::ignore_signals(),
            #[cfg(windows)]
            "ctrl-c" => system::press_ctrl_c()?,
            "exit" => process::exit(next().parse::<i64>().expect("an exit code") as i32),
            // Each takes the words up to a `;`.
            "call" | "background" | "daemon" => {
                let argv: Vec<String> = words.by_ref().take_while(|word| word != ";").collect();
                start(&word, &argv)?;
            }
            _ => return Err(io::Error::other(format!("cannot `{word}`"))),
        }
    }
    Ok(())
}

/// The last branch stands for all later ones.
fn branch(words: Vec<String>, number: usize) -> Vec<String> {
    let branches: Vec<&[String]> = words.split(|word| word == "or").collect();
    branches[number.min(branches.len() - 1)].to_vec()
}

fn start(how: &str, argv: &[String]) -> io::Result<()> {
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]);
    if how == "daemon" {
        system::set_apart(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()));
    }
    let mut child = command.spawn()?;
    if how == "call" { child.wait().map(drop) } else { Ok(()) }
}

#[cfg(unix)]
#[allow(unsafe_code)]
mod system {
    use std::os::unix::process::CommandExt;

    pub(super) fn ignore_signals() {
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT] {
            // SAFETY: ignoring a signal installs no code.
            unsafe { libc::signal(signal, libc::SIG_IGN) };
        }
    }

    pub(super) fn kill(pid: u32) {
        // SAFETY: it touches no memory.
        unsafe { libc::kill(pid as i32, libc::SIGKILL) };
    }

    pub(super) fn set_apart(command: &mut std::process::Command) {
        // SAFETY: `setsid` may be called between fork and exec.
        unsafe { command.pre_exec(|| if libc::setsid() < 0 { Err(std::io::Error::last_os_error()) } else { Ok(()) }) };
    }
}

#[cfg(windows)]
#[allow(unsafe_code)]
mod system {
    use std::os::windows::process::CommandExt;

    use windows_sys::Win32::System::{Console, Threading};

    pub(super) fn ignore_signals() {
        extern "system" fn handled(_event: u32) -> windows_sys::core::BOOL {
            1
        }
        // SAFETY: `handled` has the signature that is asked for.
        unsafe { Console::SetConsoleCtrlHandler(Some(handled), 1) };
    }

    pub(super) fn press_ctrl_c() -> std::io::Result<()> {
        // SAFETY: it touches no memory.
        match unsafe { Console::GenerateConsoleCtrlEvent(Console::CTRL_C_EVENT, 0) } {
            0 => Err(std::io::Error::last_os_error()),
            _ => Ok(()),
        }
    }

    pub(super) fn set_apart(command: &mut std::process::Command) {
        command.creation_flags(Threading::CREATE_NEW_PROCESS_GROUP | Threading::DETACHED_PROCESS);
    }
}
