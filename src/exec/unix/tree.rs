//! Finding and signalling everything that a child started.
//!
//! Agent CLIs start their tools in new sessions, so a process group is not enough. A process
//! belongs to the call if it is in the child's session, descends from a member, has the call's id
//! in its environment, or is an orphan that a gateway with no other call has adopted.

use std::collections::HashSet;
use std::io;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::system;
use crate::exec::{LINEAGE, signal};

pub(super) struct Process {
    pub(super) pid: i32,
    pub(super) parent: i32,
    pub(super) group: i32,
    pub(super) session: i32,
    /// In the system's own unit. With the pid, it tells a process from a later one.
    pub(super) started: u64,
    pub(super) zombie: bool,
}

pub(crate) struct Tree {
    /// The child, which leads its own session and group. 0 if it is not known.
    leader: i32,
    /// Once the child has been reaped, its pid may pass to a stranger.
    leader_alive: bool,
    marker: String,
    sole_call: bool,
    /// The pid and start of each member seen so far, which stays one if its parent dies.
    known: HashSet<(i32, u64)>,
}

impl Tree {
    pub(crate) fn adopt(pid: u32, marker: String, sole_call: bool) -> io::Result<Self> {
        Ok(Self { leader: pid as i32, leader_alive: pid != 0, marker, sole_call, known: HashSet::new() })
    }

    /// What a call left behind when its gateway died. Only the id in the environment finds it.
    pub(crate) fn of_lost_call(id: &str) -> Option<Self> {
        Self::adopt(0, id.to_owned(), false).ok()
    }

    fn members(&mut self) -> Vec<Process> {
        let own = std::process::id() as i32;
        let mut others = system::processes();
        let started = |pid| others.iter().find(|process| process.pid == pid).map(|process| process.started);
        // Nothing older than the child can be its work; nothing older than us, if it has gone.
        let leader_start = started(self.leader).filter(|_| self.leader_alive);
        let since = if self.leader == 0 { 0 } else { leader_start.or(started(own)).unwrap_or(0) };
        // The system does not reuse a session's id while the session has members.
        let session_is_ours = self.leader != 0 && (self.leader_alive || started(self.leader).is_none());
        others.retain(|process| process.pid != own && !process.zombie && process.started >= since);

        let mut members: Vec<Process> = others
            .extract_if(.., |process| {
                (session_is_ours && process.session == self.leader)
                    || self.known.contains(&(process.pid, process.started))
                    || (self.sole_call && process.parent == own)
                    || self.is_marked(process.pid)
            })
            .collect();
        let mut next = 0;
        while let Some(parent) = members.get(next).map(|member| member.pid) {
            members.extend(others.extract_if(.., |process| process.parent == parent));
            next += 1;
        }
        self.known.extend(members.iter().map(|member| (member.pid, member.started)));
        members
    }

    fn is_marked(&self, pid: i32) -> bool {
        let environment = system::environment(pid);
        let lineage = environment
            .split(|&byte| byte == 0)
            .find_map(|entry| entry.strip_prefix(LINEAGE.as_bytes())?.strip_prefix(b"="));
        !self.marker.is_empty()
            && lineage.is_some_and(|ids| ids.split(|&byte| byte == b' ').any(|id| id == self.marker.as_bytes()))
    }

    /// Sends each member the signal once: to a nested gateway, a second would mean "kill".
    /// Returns whether they could be asked, which here they always can.
    pub(crate) fn signal(&mut self, signal: i32) -> bool {
        let members = self.members();
        let group = self.leader_alive.then_some(self.leader);
        let outside = members.iter().filter(|member| Some(member.group) != group).map(|member| member.pid);
        for target in group.map(|group| -group).into_iter().chain(outside) {
            send(target, signal);
            // A stopped process acts on nothing until it is continued.
            send(target, libc::SIGCONT);
        }
        true
    }

    /// With STOP, because the system drops a TSTP for a group that has no shell in its session.
    pub(crate) fn stop(&mut self) {
        let mut stopped = HashSet::new();
        // A member may start another before it stops. One that we may not signal could do so for ever.
        for _ in 0..8 {
            let new: Vec<Process> = self.members().into_iter().filter(|member| stopped.insert(member.pid)).collect();
            if new.is_empty() {
                return;
            }
            new.iter().for_each(|member| send(member.pid, libc::SIGSTOP));
        }
    }

    /// Children go first, so that no parent wakes to find its child stopped.
    pub(crate) fn resume(&mut self) {
        self.members().iter().rev().for_each(|member| send(member.pid, libc::SIGCONT));
    }

    /// Tells the child's own group, as a terminal would.
    pub(crate) fn resized(&mut self) {
        if self.members().iter().any(|member| member.group == self.leader) {
            send(-self.leader, libc::SIGWINCH);
        }
    }

    pub(crate) fn reads_our_stdin(&mut self) -> bool {
        self.members().iter().any(|member| system::reads_our_stdin(member.pid))
    }

    /// For a child whose end nobody will report: from now on it is known by its start, and not by its pid alone.
    pub(crate) fn outlive_leader(&mut self) {
        self.known.extend(system::process(self.leader).map(|leader| (leader.pid, leader.started)));
        self.leader_ended();
    }

    /// macOS adopts no orphans and hides the environment of its own programs, so there a member has to be seen
    /// while it still has its parent.
    pub(crate) fn keep_track(&mut self) {
        if cfg!(target_os = "macos") {
            self.members();
        }
    }

    pub(crate) fn survivors(&mut self) -> Vec<u32> {
        self.members().iter().map(|member| member.pid as u32).collect()
    }

    pub(crate) fn break_pipe(&self) {
        if self.leader_alive {
            send(self.leader, signal::PIPE);
        }
    }

    pub(crate) fn leader_ended(&mut self) {
        self.leader_alive = false;
    }

    /// Collects adopted orphans that have ended, which would otherwise stay as zombies.
    pub(crate) fn reap_orphans(&self) {
        if self.sole_call {
            system::reap_all_but(self.leader);
        }
    }

    /// Leaves background processes alone, which here takes nothing.
    pub(crate) fn release(&self) {}
}

/// A negative target is a process group. A signal that fails shows later, as a survivor.
fn send(target: i32, signal: i32) {
    let (Some(pid), Some(signal)) = (Pid::from_raw(target.abs()), Signal::from_named_raw(signal)) else { return };
    let _ = if target < 0 { kill_process_group(pid, signal) } else { kill_process(pid, signal) };
}
