//! Looking for whatever would stop a ceremony, and for the fix. Nothing is written to the cluster.

mod checkup;
mod permissions;
mod repin;
mod workstation;

pub use checkup::{Check, Health};
use checkup::{Checkup, Problem, Topic};
use repin::Repin;

use super::guard::{GuardState, guard_state};
use super::init::skew;
use crate::{
    cluster::{Rights, Stop},
    compat::find_inheritance,
    document::{Lock, Stored},
    engine::{Observer, Session, state::ReleaseState},
    model::{Code, Error, Release, Result},
    workspace::{PinnedContext, Settings},
};

pub struct DoctorOptions<'a> {
    pub name: Option<&'a str>,
    pub lock: Option<&'a Stored<Lock>>,
    /// The flags that a suggested command needs, to reach the same context from the same workspace.
    pub aim: &'a str,
}

pub fn doctor(
    settings: &Settings,
    options: &DoctorOptions<'_>,
    observer: &dyn Observer,
    stop: &Stop,
) -> Result<Vec<Check>> {
    let name = options.name.or(options.lock.map(|lock| lock.name.as_str()));
    if let Some(lock) = options.lock.filter(|lock| name != Some(&lock.name)) {
        return Err(Error::input(
            Code::Usage,
            format!("that lock is of release {}", lock.name),
        )
        .hint("leave out the name"));
    }
    // Wrong usage is not a finding.
    Release::new(
        name.unwrap_or("any"),
        settings.namespace.as_deref().unwrap_or("default"),
    )?;
    let mut checkup = Checkup::new(name.is_some());
    if let Some((pinned_context, repin)) = workstation::examine(&mut checkup, settings, options.aim)
    {
        let namespace = pinned_context.namespace.clone();
        let release = name.map(|name| pinned_context.release(name)).transpose()?;
        if let Some(session) = reach(&mut checkup, pinned_context, &repin, observer, stop) {
            check_skew(&mut checkup, &session, &repin);
            let state = release
                .as_ref()
                .and_then(|release| check_release(&mut checkup, &session, release, options.aim));
            state
                .iter()
                .for_each(|state| check_guard(&mut checkup, &session, state));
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
    let (server, cluster) = (
        pinned_context.pin.access.server.clone(),
        pinned_context.pin.cluster.clone(),
    );
    let session = Session::connect(
        pinned_context,
        Rights::Plan,
        observer,
        stop,
        find_inheritance,
    );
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
    checkup.report(
        Topic::Identity,
        format_args!("namespace {} has uid {}", cluster.namespace, cluster.uid),
        problem,
    );
    session.ok()
}

fn check_skew(checkup: &mut Checkup, session: &Session<'_>, repin: &Repin) {
    let client = &session.pin.kubectl_version;
    match session.cluster.server_version() {
        Ok(server) => {
            let fix = if client.ends_with("-dispatcher") {
                "gcloud's kubectl only picks among the kubectl.1.NN beside it: put a closer one on PATH as kubectl, then run"
            } else {
                "put a closer kubectl on PATH, then run"
            };
            let problem = skew(client, &server).map(|message| {
                repin.with_other_kubectl(Error::refused(Code::VersionSkew, message), fix)
            });
            checkup.report(
                Topic::Skew,
                format_args!("kubectl {client}, server {server}"),
                problem,
            );
        }
        Err(error) => checkup.fail(Topic::Skew, error),
    }
}

/// Having no guard is no problem. Having one that does less than it seems to is.
fn check_guard(checkup: &mut Checkup, session: &Session<'_>, state: &ReleaseState) {
    let found = match guard_state(session, state) {
        Ok(found) => found,
        Err(error) => return checkup.fail(Topic::Guard, error),
    };
    let Release { name, namespace } = &state.slot.release;
    let problem = matches!(found, GuardState::Outdated | GuardState::Edited | GuardState::Unbound).then(|| {
        Error::finding(Code::Guard, format!("the guard: {}", found.words()))
            .hint(format!("print it again with `kubectl ceremony guard {name} -n {namespace} --deployer USER`, and apply that"))
    });
    checkup.report(Topic::Guard, found.words(), problem.map(Problem::from));
}

fn check_release(
    checkup: &mut Checkup,
    session: &Session<'_>,
    release: &Release,
    aim: &str,
) -> Option<ReleaseState> {
    let command = |verb| {
        Some(format!(
            "kubectl ceremony {verb} {} -n {}{aim}",
            release.name, release.namespace
        ))
    };
    let state = match ReleaseState::read(session, release) {
        Ok(state) => state,
        Err(error) => {
            match error.code {
                // The permissions say which, and how to get it.
                Code::Forbidden => {}
                Code::HeadDamaged => checkup.fail(
                    Topic::Release,
                    Problem::mended_by(error, "run", command("rebuild")),
                ),
                _ => checkup.fail(Topic::Release, error),
            }
            return None;
        }
    };
    let held = state
        .head()
        .and_then(|head| head.holder.as_ref())
        .map(|holder| {
            let (ceremony, by) = (&holder.ceremony, &holder.attempt);
            let message = format!(
                "ceremony {ceremony}, of {} on {}, is running or unfinished",
                by.actor, by.host
            );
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
    let locks = [
        ("current lock", status.lock.as_ref()),
        (
            "rollback target",
            status.rollback_target().map(|it| &it.lock),
        ),
    ];
    let stored = session.cluster.secret_records(release).unwrap_or_default();
    for (role, lock) in locks {
        let Some(lock) = lock else { continue };
        let is_in_the_cluster = stored.iter().any(|record| record.digest == lock.digest);
        match session.workspace.find::<Lock>(lock.digest) {
            Ok(None) if !is_in_the_cluster => {
                detail += &format!("; its {role} is not in this workspace, and cannot be fetched")
            }
            Err(error) => problems.push(error.about(format!("its {role}")).into()),
            Ok(_) => {}
        }
    }
    checkup.report(Topic::Release, detail, problems);
    Some(state)
}
