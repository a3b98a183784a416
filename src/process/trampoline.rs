//! Every child starts as another run of this program, which ties its life to ours without `unsafe`.

use std::{
    env,
    ffi::OsString,
    fs, io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use nix::{
    sys::signal::{Signal, kill, killpg},
    unistd::{Pid, getpgrp, getpid, getppid},
};

use super::search::search_path;

const BECOME: &str = "__become-child";
const WATCH: &str = "__watch-child";
const NOT_STARTED_STATUS: u8 = 126;
const NOT_STARTED_PREFIX: &str = "kubectl-ceremony could not start the program: ";
const OWN_EXECUTABLE: &str = "/proc/self/exe";

/// How a child comes to die with us.
#[derive(Clone, Copy)]
pub enum Tie<'a> {
    /// The trampoline asks Linux for a parent-death signal and becomes the program. That ends one process only.
    Signal,
    /// The trampoline stays. When we are gone, it removes the file and kills its process group.
    Watch { leftover: Option<&'a Path> },
}

/// Whether to do without memfds, `/proc` and parent-death signals.
pub(super) fn is_portable() -> bool {
    static PORTABLE: LazyLock<bool> = LazyLock::new(|| {
        !cfg!(target_os = "linux")
            || env::var_os("CEREMONY_PORTABLE_EXEC").is_some_and(|value| value == "1")
            || !Path::new(OWN_EXECUTABLE).exists()
    });
    *PORTABLE
}

/// The command that runs `program` with `argv`, whose first word is its name.
pub fn command(tie: Tie, program: &Path, argv: &[String]) -> io::Result<duct::Expression> {
    let (verb, leftover) = match tie {
        Tie::Signal => (BECOME, None),
        Tie::Watch { leftover } => (WATCH, leftover),
    };
    let header: [OsString; 4] = [
        verb.into(),
        getpid().to_string().into(),
        leftover.unwrap_or(Path::new("")).into(),
        program.into(),
    ];
    Ok(duct::cmd(
        own_executable()?,
        header.into_iter().chain(argv.iter().map(OsString::from)),
    ))
}

/// Why the trampoline could not start its program, if that is how it ended.
pub(super) fn failure(status: Option<i32>, stderr: &[u8]) -> Option<String> {
    let cause = stderr.strip_prefix(NOT_STARTED_PREFIX.as_bytes())?;
    (status == Some(NOT_STARTED_STATUS.into()))
        .then(|| String::from_utf8_lossy(cause).trim().to_owned())
}

fn own_executable() -> io::Result<PathBuf> {
    if !is_portable() {
        return Ok(OWN_EXECUTABLE.into());
    }
    env::current_exe().or_else(|cause| {
        let called = env::args_os().next().map(PathBuf::from).unwrap_or_default();
        let found = if called.components().count() > 1 {
            Some(called)
        } else {
            search_path(&called)
        };
        found.ok_or(cause)?.canonicalize()
    })
}

/// `None` in an ordinary run. Call it before anything else.
pub fn become_child_if_asked() -> Option<ExitCode> {
    let mut args = env::args_os().skip(1);
    let verb = args.next().filter(|verb| verb == BECOME || verb == WATCH)?;
    let parent = Pid::from_raw(args.next()?.to_str()?.parse().ok()?);
    let leftover = PathBuf::from(args.next()?);
    let mut command = Command::new(args.next()?);
    command.arg0(args.next()?).args(args);
    let outcome = if verb == BECOME {
        replace_self(command, parent)
    } else {
        watch(command, parent, leftover)
    };
    Some(outcome.unwrap_or_else(|cause| {
        let _ = io::Write::write_all(
            &mut io::stderr(),
            format!("{NOT_STARTED_PREFIX}{cause}\n").as_bytes(),
        );
        NOT_STARTED_STATUS.into()
    }))
}

fn replace_self(mut command: Command, parent: Pid) -> io::Result<ExitCode> {
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
    // No signal comes for a parent that died before we asked.
    still_parent(parent)?;
    Err(command.exec())
}

fn watch(mut command: Command, parent: Pid, leftover: PathBuf) -> io::Result<ExitCode> {
    let told_to_stop = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(signal_hook::consts::SIGTERM, Arc::clone(&told_to_stop))?;
    still_parent(parent)?;
    let mut child = command.spawn()?;
    let pid = Pid::from_raw(child.id().cast_signed());
    let watcher = thread::Builder::new().spawn(move || {
        while getppid() == parent && !told_to_stop.load(Ordering::Relaxed) {
            thread::sleep(Duration::from_millis(20));
        }
        if getppid() != parent {
            let _ = fs::remove_file(leftover);
        }
        // A helper that talks to the terminal shares the group of whoever ran us.
        let _ = if getpgrp() == getpid() {
            killpg(getpid(), Signal::SIGKILL)
        } else {
            kill(pid, Signal::SIGKILL)
        };
    });
    if watcher.is_err() {
        let _ = child.kill();
    }
    let code = child
        .wait()
        .ok()
        .and_then(|status| u8::try_from(status.code()?).ok());
    if code.is_none() {
        // End by a signal, as the program did.
        let _ = kill(getpid(), Signal::SIGKILL);
    }
    Ok(code.map_or(ExitCode::FAILURE, ExitCode::from))
}

fn still_parent(parent: Pid) -> io::Result<()> {
    if getppid() == parent {
        Ok(())
    } else {
        Err(io::Error::other("its parent is gone"))
    }
}
