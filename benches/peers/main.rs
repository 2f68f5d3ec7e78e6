//! The release binary beside its peers, taking turns. Linux only; it needs python3 with venv,
//! openssl, ripgrep, zip and 8 GB in the temporary folder.
//!
//!     cargo bench                 every workload
//!     cargo bench -- start pipe   those whose names hold one of these words

#![allow(clippy::print_stdout)]

#[cfg(target_os = "linux")]
mod judging;
#[cfg(target_os = "linux")]
mod race;
#[cfg(target_os = "linux")]
mod workloads;

#[cfg(target_os = "linux")]
fn main() -> std::io::Result<()> {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let track = race::Track::new()?;
    for (name, workload) in workloads::ALL {
        if wanted.is_empty() || wanted.iter().any(|word| name.contains(word)) {
            workload(&track)?;
            track.shell("find . -mindepth 1 -delete; sync")?;
        }
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn main() {
    println!("the benchmark runs on Linux only");
}
