//! Runs the pinned kubectl against the pinned context, and records every child.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use super::{
    child::{Child, Finished, Manner},
    context::{Context, Source, read_token},
    credentials::{Credentials, Issued, Issuer},
    executable::PinnedKubectl,
    handover::Handover,
    proxy::{Proxy, ProxyScope},
    record::{Begun, Mask, StepSink},
    scratch::Scratch,
    trampoline::{self, Tie},
};
use crate::{
    document::access::AccessPin,
    model::{Code, Error, Result, limits::MANIFEST_BYTES},
};

/// What comes back is the input, defaulted, indented and with its managed fields.
const OUTPUT_PER_INPUT_BYTE: u64 = 64;

/// Many children run at once and each does one thing at a time, so Go's idle threads and early collections only
/// take the processor from the others.
const GO_RUNTIME: [(&str, &str); 2] = [("GOMAXPROCS", "1"), ("GOGC", "400")];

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

#[derive(Clone)]
pub struct Kubectl(Arc<Shared>);

struct Shared {
    executable: PinnedKubectl,
    /// `None` offline.
    credentials: Option<Credentials>,
    proxy_env: BTreeMap<String, String>,
    sink: Arc<dyn StepSink>,
    scratch: Arc<Scratch>,
}

/// What to start.
#[derive(Clone, Copy)]
pub(super) enum Program<'a> {
    Kubectl { kubeconfig: Option<&'a Handover> },
    Other { bytes: &'a Handover, name: &'a str },
}

impl Kubectl {
    /// Children run in the scratch folder, so their arguments must not hold relative paths.
    pub fn new(executable: PinnedKubectl, context: Context, pin: &AccessPin, sink: Arc<dyn StepSink>) -> Result<Self> {
        let proxy_env = context.hold_to(pin)?;
        let issuer: Issuer = match (context.source.clone(), pin.helper.clone()) {
            (Source::Helper(exec), Some(helper)) => {
                let (context, proxy_env, sink) = (context.clone(), proxy_env.clone(), Arc::clone(&sink));
                Box::new(move || exec.run(&helper, &context, &proxy_env, &*sink))
            }
            (Source::TokenFile(path), _) => Box::new(move || Ok(Issued { fields: read_token(&path)?, expires: None })),
            _ => Box::new(|| Ok(Issued::default())),
        };
        let scratch = Arc::new(Scratch::new()?);
        let credentials = Some(Credentials::new(context, issuer, Arc::clone(&scratch)));
        Ok(Self(Arc::new(Shared { executable, credentials, proxy_env, sink, scratch })))
    }

    /// Without a kubeconfig. Children run in the caller's folder.
    pub fn offline(executable: PinnedKubectl, sink: Arc<dyn StepSink>) -> Result<Self> {
        let scratch = Arc::new(Scratch::new()?);
        Ok(Self(Arc::new(Shared { executable, credentials: None, proxy_env: BTreeMap::new(), sink, scratch })))
    }

    /// An error means that no child was started.
    ///
    /// After a 401 the credentials are renewed for the next child. This one is never run again here: before a write
    /// is tried again, its objects must be read and the head confirmed.
    pub fn run(&self, invocation: Invocation) -> Result<Finished> {
        let Some(credentials) = &self.0.credentials else {
            return self.run_once(Program::Kubectl { kubeconfig: None }, &invocation);
        };
        let kubeconfig = credentials.current()?;
        let finished = self.run_once(Program::Kubectl { kubeconfig: Some(&kubeconfig) }, &invocation)?;
        if finished.status == Some(0) {
            credentials.accepted();
        } else if finished.was_unauthorized() {
            // A failure is reported by whatever needs credentials next.
            credentials.renew(&kubeconfig).ok();
        }
        Ok(finished)
    }

    /// Renews credentials that are due. A person may take minutes over that, so it comes before a lease is checked.
    pub fn log_in(&self) -> Result<()> {
        self.credentials()?.current().map(drop)
    }

    /// Runs another pinned program, which may be a script, with no kubeconfig.
    pub fn run_pinned(&self, program: &PinnedKubectl, name: &str, invocation: Invocation) -> Result<Finished> {
        self.run_once(Program::Other { bytes: program.bytes(), name }, &invocation)
    }

    /// Returns once the proxy listens.
    pub fn proxy(&self, scope: ProxyScope) -> Result<Proxy> {
        Proxy::start(self.clone(), scope)
    }

    fn run_once(&self, program: Program, invocation: &Invocation) -> Result<Finished> {
        if invocation.cancel.is_some_and(|flag| flag.load(Ordering::Relaxed)) {
            return Err(Error::refused(Code::Cancelled, format!("{}: stopped before it began", invocation.purpose)));
        }
        let (child, begun) = self.start(program, invocation.purpose, &invocation.args, invocation.stdin)?;
        let finished =
            child.finish(invocation.deadline, invocation.cancel).map_err(|cause| program.not_started(&cause))?;
        self.0.sink.record(begun.step(invocation.stdin, &finished, invocation.mask));
        Ok(finished)
    }

    pub(super) fn start(
        &self,
        program: Program,
        purpose: &str,
        args: &[String],
        stdin: &[u8],
    ) -> Result<(Child, Begun)> {
        let scratch = self.0.scratch.path();
        let (bytes, kubeconfig, tie) = match program {
            Program::Kubectl { kubeconfig } => {
                let leftover = kubeconfig.and_then(Handover::file);
                let by_signal = !trampoline::is_portable();
                (self.0.executable.bytes(), kubeconfig, if by_signal { Tie::Signal } else { Tie::Watch { leftover } })
            }
            // A script has children of its own, which a parent-death signal would miss.
            Program::Other { bytes, .. } => (bytes, None, Tie::Watch { leftover: None }),
        };
        let mut argv: Vec<String> = [program.name().to_owned()].into_iter().chain(args.iter().cloned()).collect();
        let mut variables: BTreeMap<&str, OsString> =
            [("HOME", scratch.into()), ("TMPDIR", scratch.into()), ("LANG", "C".into()), ("KUBERC", "off".into())]
                .into();
        if matches!(program, Program::Kubectl { .. }) {
            variables.extend(GO_RUNTIME.map(|(name, value)| (name, value.into())));
        }
        if let Some(path) = kubeconfig.map(Handover::path_in_child) {
            // A flag, because kubectl passes over a missing KUBECONFIG and talks to localhost.
            let flag = format!("--kubeconfig={}", path.strip_prefix(scratch).unwrap_or(&path).display());
            argv.insert(argv.iter().position(|arg| arg == "--").unwrap_or(argv.len()), flag);
            variables.extend(self.0.proxy_env.iter().map(|(name, value)| (name.as_str(), value.into())));
        }
        let spawn = || {
            let mut command = trampoline::command(tie, &bytes.path_in_child(), &argv)?.full_env(variables);
            if self.0.credentials.is_some() {
                command = command.dir(scratch);
            }
            let command = Handover::attach(&command, [bytes].into_iter().chain(kubeconfig));
            Child::start(command, Manner::Contained, stdin, MANIFEST_BYTES + OUTPUT_PER_INPUT_BYTE * stdin.len() as u64)
        };
        let begun = Begun::now(purpose, argv.clone());
        Ok((spawn().map_err(|cause| program.not_started(&cause))?, begun))
    }

    pub(super) fn credentials(&self) -> Result<&Credentials> {
        self.0.credentials.as_ref().ok_or_else(|| Error::input(Code::Offline, "this command has no cluster to talk to"))
    }

    pub(super) fn scratch(&self) -> &Scratch {
        &self.0.scratch
    }

    pub(super) fn sink(&self) -> &Arc<dyn StepSink> {
        &self.0.sink
    }
}

impl Program<'_> {
    fn name(&self) -> &str {
        match self {
            Self::Kubectl { .. } => "kubectl",
            Self::Other { name, .. } => name,
        }
    }

    pub fn not_started(&self, cause: &io::Error) -> Error {
        Error::refused(Code::ChildNotStarted, format!("cannot start {}: {cause}", self.name())).hint(
            "check that it is built for this machine; where running from memory is forbidden, \
             set CEREMONY_PORTABLE_EXEC=1 and a TMPDIR that allows programs",
        )
    }
}

impl Finished {
    /// Whether kubectl failed on a 401, in any of its wordings.
    pub fn was_unauthorized(&self) -> bool {
        let stderr = String::from_utf8_lossy(&self.stderr);
        let wordings =
            ["You must be logged in to the server", "(Unauthorized)", "asked for the client to provide credentials"];
        self.status.is_some_and(|status| status != 0) && wordings.iter().any(|wording| stderr.contains(wording))
    }
}
