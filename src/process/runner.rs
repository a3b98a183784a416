//! Runs a pinned program in a clean environment, and records it as a step.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    io::{self, PipeReader, PipeWriter},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use super::{
    child::{Child, Finished, Manner},
    executable::PinnedProgram,
    handover::Handover,
    record::{Begun, Mask, StepSink},
    scratch::Scratch,
    trampoline::{self, Tie},
};
use crate::{
    model::{Code, Error, Result, limits::MANIFEST_BYTES},
    safe_fs::hint_for,
};

/// What kubectl prints is its input, defaulted, indented and with its managed fields.
const OUTPUT_PER_INPUT_BYTE: u64 = 64;

/// What to start, and in which surroundings.
pub struct Launch<'a> {
    pub program: &'a PinnedProgram,
    /// The first word of its command line.
    pub name: &'a str,
    /// Its whole environment, apart from `TMPDIR` and `LANG`. `HOME` is the scratch folder unless this has one.
    pub variables: BTreeMap<String, OsString>,
    /// Passed to it as `--kubeconfig`.
    pub kubeconfig: Option<&'a Handover>,
    /// Whether it runs in the scratch folder, and not in the caller's.
    pub in_scratch: bool,
    /// A script has children of its own, which a parent-death signal would miss.
    pub may_have_children: bool,
}

/// What one run is given.
#[derive(Clone)]
pub struct Invocation<'a> {
    pub purpose: &'a str,
    pub args: Vec<String>,
    pub stdin: &'a [u8],
    pub deadline: Duration,
    pub mask: &'a dyn Mask,
    /// The child is killed when this is set.
    pub cancel: Option<&'a AtomicBool>,
}

/// A pipe that takes the place of stdin or stdout, for more bytes than fit in memory.
pub enum Stream {
    Input(PipeReader),
    Output(PipeWriter),
}

pub struct Runner {
    scratch: Arc<Scratch>,
    sink: Arc<dyn StepSink>,
}

impl Runner {
    pub fn new(sink: Arc<dyn StepSink>) -> Result<Self> {
        Ok(Self {
            scratch: Arc::new(Scratch::new()?),
            sink,
        })
    }

    /// Waits for the program to end. An error means that it was not started.
    pub fn run(&self, launch: &Launch, invocation: &Invocation) -> Result<Finished> {
        if invocation
            .cancel
            .is_some_and(|flag| flag.load(Ordering::Relaxed))
        {
            return Err(Error::refused(
                Code::Cancelled,
                format!("{}: stopped before it began", invocation.purpose),
            ));
        }
        let (child, begun) = self.start(
            launch,
            invocation.purpose,
            &invocation.args,
            invocation.stdin,
        )?;
        let finished = child
            .finish(invocation.deadline, invocation.cancel)
            .map_err(|cause| not_started(launch.name, &cause))?;
        self.sink
            .record(begun.step(invocation.stdin, &finished, invocation.mask));
        Ok(finished)
    }

    /// For a program that keeps running. The caller ends it and records its step.
    pub fn start(
        &self,
        launch: &Launch,
        purpose: &str,
        args: &[String],
        stdin: &[u8],
    ) -> Result<(Child, Begun)> {
        let scratch = self.scratch.path();
        let mut argv: Vec<String> = [launch.name.to_owned()]
            .into_iter()
            .chain(args.iter().cloned())
            .collect();
        if let Some(path) = launch.kubeconfig.map(Handover::path_in_child) {
            // A flag, because kubectl passes over a missing KUBECONFIG and talks to localhost.
            let flag = format!(
                "--kubeconfig={}",
                path.strip_prefix(scratch).unwrap_or(&path).display()
            );
            argv.insert(
                argv.iter()
                    .position(|arg| arg == "--")
                    .unwrap_or(argv.len()),
                flag,
            );
        }
        let begun = Begun::now(purpose, argv.clone());
        let child = self
            .spawn(launch, &argv, stdin, None)
            .map_err(|cause| not_started(launch.name, &cause))?;
        Ok((child, begun))
    }

    /// The caller ends it. It leaves no step, so it is not for work that gets a receipt.
    pub fn stream(&self, launch: &Launch, args: &[String], stream: Stream) -> Result<Child> {
        let argv = [&[launch.name.to_owned()], args].concat();
        self.spawn(launch, &argv, &[], Some(stream))
            .map_err(|cause| not_started(launch.name, &cause))
    }

    fn spawn(
        &self,
        launch: &Launch,
        argv: &[String],
        stdin: &[u8],
        stream: Option<Stream>,
    ) -> io::Result<Child> {
        let scratch = self.scratch.path();
        let tie = if launch.may_have_children || trampoline::is_portable() {
            Tie::Watch {
                leftover: launch.kubeconfig.and_then(Handover::file),
            }
        } else {
            Tie::Signal
        };
        let mut variables = launch.variables.clone();
        variables.entry("HOME".into()).or_insert(scratch.into());
        variables.insert("TMPDIR".into(), scratch.into());
        variables.insert("LANG".into(), "C".into());
        let program = launch.program.bytes();
        let mut command =
            trampoline::command(tie, &program.path_in_child(), argv)?.full_env(variables);
        if launch.in_scratch {
            command = command.dir(scratch);
        }
        // Of two redirections, duct follows the one that is made first.
        command = match stream {
            Some(Stream::Input(pipe)) => command.stdin_file(pipe),
            Some(Stream::Output(pipe)) => command.stdout_file(pipe),
            None => command,
        };
        command = Handover::attach(&command, [program].into_iter().chain(launch.kubeconfig));
        Child::start(
            command,
            Manner::Contained,
            stdin,
            MANIFEST_BYTES + OUTPUT_PER_INPUT_BYTE * stdin.len() as u64,
        )
    }

    pub fn scratch(&self) -> &Arc<Scratch> {
        &self.scratch
    }

    pub fn sink(&self) -> &Arc<dyn StepSink> {
        &self.sink
    }
}

pub fn not_started(name: &str, cause: &io::Error) -> Error {
    Error::refused(
        Code::ChildNotStarted,
        format!("cannot start {name}: {cause}"),
    )
    .hint(hint_for(
        cause,
        "check that it is built for this machine; where running from memory is forbidden, \
         set CEREMONY_PORTABLE_EXEC=1 and a TMPDIR that allows programs",
    ))
}
