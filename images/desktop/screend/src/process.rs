//! Starts programs in the desktop's environment, and reaps them and all their orphans.
//!
//! The reaper waits for any child, so nothing else may: no `tokio::process`, no `Child::wait`.

use rustix::process::{Pid, Signal, WaitOptions, WaitStatus};
use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    fmt, io,
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Command, Stdio},
    sync::{Arc, Mutex},
};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
};

pub type Environment = Vec<(&'static str, OsString)>;
type Waiters = Arc<Mutex<HashMap<Pid, watch::Sender<Option<Exit>>>>>;

#[derive(Clone)]
pub struct Children {
    environment: Arc<Environment>,
    folder: PathBuf,
    waiters: Waiters,
}

impl Children {
    /// Makes this process the reaper of its descendants, also where it is not PID 1.
    pub fn start(environment: Environment, folder: PathBuf) -> io::Result<Self> {
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        let waiters = Waiters::default();
        let mut deaths = signal(SignalKind::child())?;
        tokio::spawn({
            let waiters = waiters.clone();
            async move {
                while deaths.recv().await.is_some() {
                    reap(&waiters);
                }
            }
        });
        Ok(Self {
            environment: Arc::new(environment),
            folder,
            waiters,
        })
    }

    /// A command in a process group of its own. Its output is dropped, because a program on the
    /// desktop may print what a person typed.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_remove(botscreen_protocol::settings::SETTINGS_VARIABLE)
            .envs(self.environment.iter().map(|(name, value)| (name, value)))
            .current_dir(&self.folder)
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        command
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        // Held across the spawn, so that a child which dies at once is known when it is reaped.
        let mut waiters = self.waiters.lock().unwrap();
        let pid = Pid::from_child(&command.spawn()?);
        let (sender, exit) = watch::channel(None);
        waiters.insert(pid, sender);
        Ok(Child { pid, exit })
    }
}

fn reap(waiters: &Waiters) {
    let mut waiters = waiters.lock().unwrap();
    while let Ok(Some((pid, status))) = rustix::process::wait(WaitOptions::NOHANG) {
        if let Some(waiter) = waiters.remove(&pid) {
            waiter.send_replace(Some(status.into()));
        }
    }
}

/// A running or finished program. Dropping it leaves the program alone.
#[derive(Clone, Debug)]
pub struct Child {
    pid: Pid,
    exit: watch::Receiver<Option<Exit>>,
}

impl Child {
    pub fn exit(&self) -> Option<Exit> {
        *self.exit.borrow()
    }

    pub async fn exited(&self) -> Exit {
        let mut exit = self.exit.clone();
        let seen = exit.wait_for(Option::is_some).await.map(|exit| *exit);
        seen.ok().flatten().unwrap_or(Exit::Code(-1))
    }

    pub fn signal(&self, signal: Signal) {
        if self.exit().is_none() {
            let _ = rustix::process::kill_process(self.pid, signal);
        }
    }

    /// Kills the program and what it started, also just after it has died itself.
    pub fn kill_group(&self) {
        let _ = rustix::process::kill_process_group(self.pid, Signal::KILL);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

impl From<WaitStatus> for Exit {
    fn from(status: WaitStatus) -> Self {
        match status.terminating_signal() {
            Some(signal) => Self::Signal(signal),
            None => Self::Code(status.exit_status().unwrap_or(-1)),
        }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with code {code}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
        }
    }
}
