//! Runs the pinned kubectl against the pinned context.

use std::{collections::BTreeMap, ffi::OsString, sync::Arc};

use crate::{
    document::access::AccessPin,
    kubeconfig::{Context, Credentials},
    model::{Code, Error, Result},
    process::{Finished, Handover, Invocation, Launch, PinnedProgram, Runner, StepSink},
};

/// Many children run at once and each does one thing at a time, so Go's idle threads and early collections only
/// take the processor from the others.
const GO_RUNTIME: [(&str, &str); 2] = [("GOMAXPROCS", "1"), ("GOGC", "400")];

/// kubectl spends about a third of its start on loading the texts of its help, in English too. The French catalogue
/// has only seven lines of help and no message, so everything that we read from kubectl stays in English.
const SMALLEST_CATALOGUE: (&str, &str) = ("LC_MESSAGES", "fr_FR.UTF-8");

/// The user's preferences could add flags to our commands.
const NO_PREFERENCES: (&str, &str) = ("KUBERC", "off");

#[derive(Clone)]
pub struct Kubectl(Arc<Shared>);

struct Shared {
    executable: PinnedProgram,
    /// `None` offline.
    credentials: Option<Credentials>,
    pinned_env: BTreeMap<String, String>,
    runner: Runner,
}

impl Kubectl {
    /// Children run in the scratch folder, so their arguments must not hold relative paths.
    pub fn new(
        executable: PinnedProgram,
        context: Context,
        pin: &AccessPin,
        sink: Arc<dyn StepSink>,
    ) -> Result<Self> {
        let pinned_env = context.hold_to(pin)?;
        let runner = Runner::new(sink)?;
        let credentials = Some(Credentials::new(context, pin, &pinned_env, &runner));
        Ok(Self(Arc::new(Shared {
            executable,
            credentials,
            pinned_env,
            runner,
        })))
    }

    /// Without a kubeconfig. Children run in the caller's folder.
    pub fn offline(executable: PinnedProgram, sink: Arc<dyn StepSink>) -> Result<Self> {
        let runner = Runner::new(sink)?;
        Ok(Self(Arc::new(Shared {
            executable,
            credentials: None,
            pinned_env: BTreeMap::new(),
            runner,
        })))
    }

    /// An error means that no child was started.
    ///
    /// After a 401 the credentials are renewed for the next child. This one is never run again here: before a write
    /// is tried again, its objects must be read and the head confirmed.
    pub fn run(&self, invocation: Invocation) -> Result<Finished> {
        let Some(credentials) = &self.0.credentials else {
            return self.0.runner.run(&self.launch(None), &invocation);
        };
        let kubeconfig = credentials.current()?;
        let finished = self
            .0
            .runner
            .run(&self.launch(Some(&kubeconfig)), &invocation)?;
        if finished.status == Some(0) {
            credentials.accepted();
        } else if was_unauthorized(&finished) {
            // A failure is reported by whatever needs credentials next.
            credentials.renew(&kubeconfig).ok();
        }
        Ok(finished)
    }

    /// Renews credentials that are due. A person may take minutes over that, so it comes before a lease is checked.
    pub fn log_in(&self) -> Result<()> {
        self.credentials()?.current().map(drop)
    }

    /// Another pinned program that runs through this shares kubectl's scratch folder and its steps.
    pub fn runner(&self) -> &Runner {
        &self.0.runner
    }

    pub(super) fn launch<'a>(&'a self, kubeconfig: Option<&'a Handover>) -> Launch<'a> {
        let fixed = GO_RUNTIME
            .into_iter()
            .chain([NO_PREFERENCES, SMALLEST_CATALOGUE]);
        let pinned = self
            .0
            .pinned_env
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()));
        Launch {
            program: &self.0.executable,
            name: "kubectl",
            variables: fixed
                .chain(pinned)
                .map(|(name, value)| (name.to_owned(), OsString::from(value)))
                .collect(),
            kubeconfig,
            in_scratch: self.0.credentials.is_some(),
            may_have_children: false,
        }
    }

    pub(super) fn credentials(&self) -> Result<&Credentials> {
        self.0
            .credentials
            .as_ref()
            .ok_or_else(|| Error::input(Code::Offline, "this command has no cluster to talk to"))
    }
}

/// Whether kubectl failed on a 401, in any of its wordings.
fn was_unauthorized(finished: &Finished) -> bool {
    let stderr = String::from_utf8_lossy(&finished.stderr);
    let wordings = [
        "You must be logged in to the server",
        "(Unauthorized)",
        "asked for the client to provide credentials",
    ];
    finished.status.is_some_and(|status| status != 0)
        && wordings.iter().any(|wording| stderr.contains(wording))
}
