//! Looking for whatever would stop a ceremony, and for the fix. Nothing is written to the cluster.

mod permissions;
mod repin;
mod workstation;

use serde::Serialize;

use super::init::skew;
use crate::{
    cluster::{Rights, Stop},
    compat::find_inheritance,
    document::{Lock, Stored},
    engine::{Observer, Session, state::ReleaseState},
    model::{Code, Error, Release, Result},
    workspace::{PinnedContext, Settings},
};
use repin::Repin;

pub struct DoctorOptions<'a> {
    pub name: Option<&'a str>,
    pub lock: Option<&'a Stored<Lock>>,
    /// The flags that a suggested command needs, to reach the same context from the same workspace.
    pub aim: &'a str,
}

/// In the order in which they are checked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Workspace,
    Kubeconfig,
    Pin,
    Kubectl,
    Reachability,
    Identity,
    Skew,
    Release,
    Permissions,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Ok,
    Problem,
    Skipped,
}

#[derive(Serialize)]
pub struct Check {
    pub name: Topic,
    pub status: Health,
    pub detail: Option<String>,
    pub problems: Vec<Problem>,
}

#[derive(Serialize)]
pub struct Problem {
    pub code: Code,
    pub message: String,
    pub fix: String,
    /// For a shell, where the fix is one that can be pasted as it stands.
    pub command: Option<String>,
}

impl Problem {
    fn mended_by(error: Error, fix: &str, command: Option<String>) -> Self {
        Self { code: error.code, message: error.message, fix: fix.into(), command }
    }
}

impl From<Error> for Problem {
    fn from(mut error: Error) -> Self {
        match error.hint.take() {
            Some(hint) if hint.starts_with("chmod ") => Self::mended_by(error, "run", Some(hint)),
            hint => Self::mended_by(error, hint.as_deref().unwrap_or("mend that, and run doctor again"), None),
        }
    }
}

/// Every check is skipped until it is reported.
struct Checkup(Vec<Check>);

impl Checkup {
    fn new(of_release: bool) -> Self {
        use Topic::*;
        let topics = [Workspace, Kubeconfig, Pin, Kubectl, Reachability, Identity, Skew, Release, Permissions];
        let skipped = |name| Check { name, status: Health::Skipped, detail: None, problems: Vec::new() };
        Self(topics.into_iter().filter(|topic| of_release || *topic != Release).map(skipped).collect())
    }

    /// `detail` says what is well, so it stands only where nothing is wrong.
    fn report(&mut self, topic: Topic, detail: impl ToString, problems: impl IntoIterator<Item = Problem>) -> bool {
        let problems = Vec::from_iter(problems);
        let well = problems.is_empty();
        if let Some(check) = self.0.iter_mut().find(|check| check.name == topic) {
            let status = if well { Health::Ok } else { Health::Problem };
            *check = Check { name: topic, status, detail: well.then(|| detail.to_string()), problems };
        }
        well
    }

    fn fail(&mut self, topic: Topic, problem: impl Into<Problem>) {
        self.report(topic, "", [problem.into()]);
    }
}

pub fn doctor(
    settings: &Settings,
    options: &DoctorOptions<'_>,
    observer: &dyn Observer,
    stop: &Stop,
) -> Result<Vec<Check>> {
    let name = options.name.or(options.lock.map(|lock| lock.name.as_str()));
    if let Some(lock) = options.lock.filter(|lock| name != Some(&lock.name)) {
        return Err(
            Error::input(Code::Usage, format!("that lock is of release {}", lock.name)).hint("leave out the name")
        );
    }
    // Wrong usage is not a finding.
    Release::new(name.unwrap_or("any"), settings.namespace.as_deref().unwrap_or("default"))?;
    let mut checkup = Checkup::new(name.is_some());
    if let Some((pinned_context, repin)) = workstation::examine(&mut checkup, settings, options.aim) {
        let namespace = pinned_context.namespace.clone();
        let release = name.map(|name| pinned_context.release(name)).transpose()?;
        if let Some(session) = reach(&mut checkup, pinned_context, &repin, observer, stop) {
            check_skew(&mut checkup, &session, &repin);
            let state =
                release.as_ref().and_then(|release| check_release(&mut checkup, &session, release, options.aim));
            let wanted = permissions::Wanted {
                server: &session.pin.access.server,
                namespace: &namespace,
                release: release.as_ref(),
                inventory: state.as_ref().map_or(&[], ReleaseState::inventory),
                lock: options.lock,
            };
            permissions::examine(&mut checkup, &session.cluster, &wanted);
        }
    }
    stop.check()?;
    Ok(checkup.0)
}

fn reach<'a>(
    checkup: &mut Checkup,
    pinned_context: PinnedContext,
    repin: &Repin,
    observer: &'a dyn Observer,
    stop: &Stop,
) -> Option<Session<'a>> {
    let (server, cluster) = (pinned_context.pin.access.server.clone(), pinned_context.pin.cluster.clone());
    let session = Session::connect(pinned_context, Rights::Plan, observer, stop, find_inheritance);
    let problem = match session.as_ref().err().cloned() {
        None => None,
        Some(error) if error.code == Code::WrongCluster => {
            Some(repin.anew(error, "check --context and the kubeconfig; only if the cluster was really rebuilt, run"))
        }
        Some(error) if error.code == Code::Forbidden => Some(repin.anew(
            error,
            "ask for that permission; or, to know the cluster by your own namespace, check that it is the right one and run",
        )),
        Some(error) => {
            checkup.fail(Topic::Reachability, error);
            return None;
        }
    };
    checkup.report(Topic::Reachability, server, None);
    checkup.report(Topic::Identity, format_args!("namespace {} has uid {}", cluster.namespace, cluster.uid), problem);
    session.ok()
}

fn check_skew(checkup: &mut Checkup, session: &Session<'_>, repin: &Repin) {
    let client = &session.pin.kubectl_version;
    match session.cluster.server_version() {
        Ok(server) => {
            let fix = match client.ends_with("-dispatcher") {
                true => {
                    "gcloud's kubectl only picks among the kubectl.1.NN beside it: put a closer one on PATH as kubectl, then run"
                }
                false => "put a closer kubectl on PATH, then run",
            };
            let problem = skew(client, &server)
                .map(|message| repin.with_other_kubectl(Error::refused(Code::VersionSkew, message), fix));
            checkup.report(Topic::Skew, format_args!("kubectl {client}, server {server}"), problem);
        }
        Err(error) => checkup.fail(Topic::Skew, error),
    }
}

fn check_release(checkup: &mut Checkup, session: &Session<'_>, release: &Release, aim: &str) -> Option<ReleaseState> {
    let command = |verb| Some(format!("kubectl ceremony {verb} {} -n {}{aim}", release.name, release.namespace));
    let state = match ReleaseState::read(session, release) {
        Ok(state) => state,
        Err(error) => {
            match error.code {
                // The permissions say which, and how to get it.
                Code::Forbidden => {}
                Code::HeadDamaged => checkup.fail(Topic::Release, Problem::mended_by(error, "run", command("rebuild"))),
                _ => checkup.fail(Topic::Release, error),
            }
            return None;
        }
    };
    let held = state.head().and_then(|head| head.holder.as_ref()).map(|holder| {
        let (ceremony, by) = (&holder.ceremony, &holder.attempt);
        let message = format!("ceremony {ceremony}, of {} on {}, is running or unfinished", by.actor, by.host);
        Problem::mended_by(
            Error::refused(Code::HeadHeld, message),
            "wait for it; if it has died, `abort` it or run",
            command("resume"),
        )
    });
    let mut detail = match state.base().generation {
        0 => format!("{release} has not been deployed yet"),
        generation => format!("{release} is at generation {generation}, and its head is free"),
    };
    let (status, mut problems) = (state.status(), Vec::from_iter(held));
    let locks =
        [("current lock", status.lock.as_ref()), ("rollback target", status.rollback_target().map(|it| &it.lock))];
    for (role, lock) in locks {
        match lock.map(|lock| session.workspace.find::<Lock>(lock.digest)) {
            // That is usual where somebody else deployed it.
            Some(Ok(None)) => detail += &format!("; its {role} is not in this workspace"),
            Some(Err(error)) => problems.push(error.about(format!("its {role}")).into()),
            _ => {}
        }
    }
    checkup.report(Topic::Release, detail, problems);
    Some(state)
}
