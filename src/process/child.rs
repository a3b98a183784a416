//! One running process: its pipes, its deadline and its end.

use std::{
    io::{self, PipeReader, Read, Write},
    os::unix::process::CommandExt,
    sync::{
        Arc, LazyLock, Mutex,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    thread,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill, killpg},
    unistd::Pid,
};

use super::trampoline;
use crate::model::locked;

const CANCEL_INTERVAL: Duration = Duration::from_millis(20);
/// How long a pipe may stay open after its process has ended. A daemon that it started can hold it for ever.
const PIPE_GRACE: Duration = Duration::from_secs(4);

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Finished {
    /// `None` when a deadline, a cancellation, the output bound or a signal ended it.
    pub status: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    /// In a process group of its own, out of reach of the terminal's Ctrl-C. Nothing in the group outlives it.
    Contained,
    /// A credential helper: stderr is the user's, and a browser that it opened stays open.
    Helper { foreground: bool, interactive: bool },
}

pub struct Child {
    handle: duct::Handle,
    manner: Manner,
    stdout: Capture,
    stderr: Capture,
}

impl Child {
    /// Each of stdout and stderr may hold `bound` bytes.
    pub fn start(
        command: duct::Expression,
        manner: Manner,
        stdin: &[u8],
        bound: u64,
    ) -> io::Result<Self> {
        let stdin = stdin.to_vec();
        on_lasting_thread(move || Self::spawn(command, manner, stdin, bound))
    }

    fn spawn(
        command: duct::Expression,
        manner: Manner,
        stdin: Vec<u8>,
        bound: u64,
    ) -> io::Result<Self> {
        // Pipes even where there is nothing to say: an empty root has no /dev/null.
        let (input, mut feed) = io::pipe()?;
        let (stdout, output) = io::pipe()?;
        let (stderr, errors) = io::pipe()?;
        let (stdout, stderr) = (
            Capture::start(stdout, bound)?,
            Capture::start(stderr, bound)?,
        );
        if !stdin.is_empty() {
            thread::Builder::new().spawn(move || feed.write_all(&stdin))?;
        }
        let mut command = command.unchecked().stdout_file(output);
        if !matches!(
            manner,
            Manner::Helper {
                interactive: true,
                ..
            }
        ) {
            command = command.stdin_file(input);
        }
        if manner == Manner::Contained {
            command = command.stderr_file(errors);
        }
        if !matches!(
            manner,
            Manner::Helper {
                foreground: true,
                ..
            }
        ) {
            command = command.before_spawn(|command| {
                command.process_group(0);
                Ok(())
            });
        }
        Ok(Self {
            handle: command.start()?,
            manner,
            stdout,
            stderr,
        })
    }

    pub fn is_running(&self) -> bool {
        matches!(self.handle.try_wait(), Ok(None))
    }

    /// What it has said so far.
    pub fn so_far(&self) -> Finished {
        Finished {
            status: None,
            stdout: locked(&self.stdout.bytes).clone(),
            stderr: locked(&self.stderr.bytes).clone(),
        }
    }

    /// Waits for its end, or brings it about. An error means that the program never ran. Call it once.
    pub fn finish(&self, deadline: Duration, cancel: Option<&AtomicBool>) -> io::Result<Finished> {
        let began = Instant::now();
        let overflowed = || self.stdout.overflowed() || self.stderr.overflowed();
        let cancelled = || cancel.is_some_and(|flag| flag.load(Ordering::Relaxed));
        while began.elapsed() < deadline && !cancelled() && !overflowed() {
            if !matches!(self.handle.wait_timeout(CANCEL_INTERVAL), Ok(None)) {
                break;
            }
        }
        if self.is_running() || (self.manner == Manner::Contained && !deadline.is_zero()) {
            self.kill();
        }
        let status = self
            .handle
            .wait()
            .ok()
            .and_then(|output| output.status.code());
        // Output that may be cut must not pass for a result. A helper's answer is whole if it parses.
        let whole =
            (self.stdout.closes() && self.stderr.closes()) || self.manner != Manner::Contained;
        let mut finished = Finished {
            status,
            stdout: self.stdout.take(),
            stderr: self.stderr.take(),
        };
        if overflowed() || !whole {
            let why = if whole {
                "it printed more than its output bound"
            } else {
                "it left its output open"
            };
            finished.status = None;
            finished
                .stderr
                .extend(format!("\nstopped: {why}\n").bytes());
        }
        match trampoline::failure(finished.status, &finished.stderr) {
            Some(cause) => Err(io::Error::other(cause)),
            None => Ok(finished),
        }
    }

    /// Ends it now. One that ended long ago is sent nothing, since its pid may be another's by now.
    pub fn stop(&self) -> io::Result<Finished> {
        self.finish(Duration::ZERO, None)
    }

    fn kill(&self) {
        for pid in self
            .handle
            .pids()
            .into_iter()
            .map(|pid| Pid::from_raw(pid.cast_signed()))
        {
            let _ = match self.manner {
                // The watching trampoline turns this into a SIGKILL for the helper.
                Manner::Helper {
                    foreground: true, ..
                } => kill(pid, Signal::SIGTERM),
                _ => killpg(pid, Signal::SIGKILL),
            };
        }
    }
}

/// The parent-death signal fires when the spawning *thread* ends, so one thread that never ends spawns them all.
/// It also keeps one child's pipes from leaking into another where `pipe2` is missing.
fn on_lasting_thread(
    spawn: impl FnOnce() -> io::Result<Child> + Send + 'static,
) -> io::Result<Child> {
    type Job = Box<dyn FnOnce() + Send>;
    static JOBS: LazyLock<Sender<Job>> = LazyLock::new(|| {
        let (jobs, queue) = mpsc::channel::<Job>();
        // If this fails, the queue is dropped and every job reports it.
        let _ = thread::Builder::new().spawn(move || queue.into_iter().for_each(|job| job()));
        jobs
    });
    let (answer, answered) = mpsc::channel();
    let _ = JOBS.send(Box::new(move || drop(answer.send(spawn()))));
    answered
        .recv()
        .map_err(|_| io::Error::other("no thread is left to start it"))?
}

struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    overflowed: Arc<AtomicBool>,
    /// Nothing is sent: it disconnects when the pipe closes.
    closed: Mutex<Receiver<()>>,
}

impl Capture {
    fn start(mut pipe: PipeReader, bound: u64) -> io::Result<Self> {
        let (open, closed) = mpsc::channel();
        let capture = Self {
            bytes: Arc::default(),
            overflowed: Arc::default(),
            closed: Mutex::new(closed),
        };
        let (bytes, overflowed) = (Arc::clone(&capture.bytes), Arc::clone(&capture.overflowed));
        thread::Builder::new().spawn(move || {
            let _open = open;
            let mut chunk = vec![0; 1 << 16];
            loop {
                match pipe.read(&mut chunk) {
                    Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                    Ok(0) | Err(_) => return,
                    Ok(count) => {
                        let mut bytes = locked(&bytes);
                        if (bytes.len() + count) as u64 > bound {
                            return overflowed.store(true, Ordering::Relaxed);
                        }
                        bytes.extend(chunk.iter().take(count));
                    }
                }
            }
        })?;
        Ok(capture)
    }

    fn overflowed(&self) -> bool {
        self.overflowed.load(Ordering::Relaxed)
    }

    fn closes(&self) -> bool {
        // Twice, so that a process that was suspended through the first wait still gets its output.
        let closed = locked(&self.closed);
        (0..2).any(|_| closed.recv_timeout(PIPE_GRACE / 2) == Err(RecvTimeoutError::Disconnected))
    }

    fn take(&self) -> Vec<u8> {
        std::mem::take(&mut locked(&self.bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATIENCE: Duration = Duration::from_secs(600);

    fn shell(script: &str, stdin: &[u8], bound: u64) -> Child {
        Child::start(
            duct::cmd("/bin/sh", ["-c", script]),
            Manner::Contained,
            stdin,
            bound,
        )
        .unwrap()
    }

    #[test]
    fn more_than_a_pipeful_goes_in_and_comes_out() {
        let stdin = vec![b'x'; 1 << 20];
        let finished = shell("cat; printf no >&2; exit 7", &stdin, 1 << 20)
            .finish(PATIENCE, None)
            .unwrap();
        assert!(
            finished
                == Finished {
                    status: Some(7),
                    stdout: stdin,
                    stderr: b"no".to_vec()
                }
        );
    }

    #[test]
    fn a_deadline_a_cancellation_and_a_flood_each_end_it() {
        assert_eq!(
            shell("sleep 900", b"", 9)
                .finish(Duration::from_millis(1), None)
                .unwrap()
                .status,
            None
        );
        assert_eq!(
            shell("sleep 900", b"", 9)
                .finish(PATIENCE, Some(&AtomicBool::new(true)))
                .unwrap()
                .status,
            None
        );
        let flooded = shell("yes; sleep 900", b"", 1 << 20)
            .finish(PATIENCE, None)
            .unwrap();
        assert_eq!(flooded.status, None);
        assert!(
            flooded.stdout.len() <= 1 << 20
                && String::from_utf8_lossy(&flooded.stderr).contains("output bound")
        );
    }

    #[test]
    fn what_it_left_running_is_killed_too() {
        // Alive, it would hold the pipes, and there would be no status.
        assert_eq!(
            shell("sleep 20 &", b"", 9)
                .finish(PATIENCE, None)
                .unwrap()
                .status,
            Some(0)
        );
    }
}
