//! What is wrong with a new revision's pods, and whether waiting can heal it.

use super::{
    case::{Case, Others},
    outcome::Outcome,
    pods::{Activity, Container, Exit, Pod},
};
use crate::{
    document::rollout::{BlockerCode, Verdict},
    model::ObjectId,
};

/// Most pods have mounted their volumes by now, and need no look-ups.
const CREATION: u64 = 2;
const CONFIG_GRACE: u64 = 5;
/// The kubelet tries a container's configuration again only every 10 to 15 seconds.
const CONFIG_RETRY_GRACE: u64 = 25;
/// Longer than the kubelet shows one failed pull as `ErrImagePull`, and shorter than it takes to show the next.
const PULL_BACK_OFF: u64 = 15;
/// A pull that is being tried again still shows as failed, however well it is going.
const PULL_GRACE: u64 = 40;
/// The longest back-off, after which the kubelet has tried a mended pull Secret.
const MENDED_PULL_GRACE: u64 = 330;
/// The kubelet forgets its back-off after a run this long.
const HEALTHY_RUN: i64 = 600;
/// A container that crashed while others were starting gets this many more starts. One of them may be waiting, too.
const RESTARTS_ALONE: i64 = 2;

/// Fails on what waiting cannot heal. Otherwise gives what each pod is waiting for.
pub fn examine(case: &mut Case, pods: &[&Pod]) -> Result<Vec<Outcome>, Outcome> {
    case.memory.first_restarts.get_or_insert_with(|| {
        let containers = pods
            .iter()
            .flat_map(|pod| pod.containers.iter().map(move |container| (pod, container)));
        containers
            .map(|(pod, container)| {
                (
                    (pod.uid.clone(), container.name.clone()),
                    container.restarts,
                )
            })
            .collect()
    });
    let troubles = pods
        .iter()
        .filter(|pod| pod.is_live())
        .filter_map(|pod| of_pod(case, pod));
    let (fatal, waiting): (Vec<_>, Vec<_>) =
        troubles.partition(|trouble| trouble.verdict == Verdict::Violated);
    let mut fatal = fatal.into_iter();
    fatal
        .next()
        .map_or(Ok(waiting), |first| Err(first.and(fatal)))
}

fn of_pod(case: &mut Case, pod: &Pod) -> Option<Outcome> {
    let name = &pod.name;
    if pod.ready {
        return None;
    }
    if let Some(why) = &pod.unschedulable {
        return Some(
            Outcome::pending(
                BlockerCode::Unschedulable,
                format!("pod {name} has no node"),
            )
            .because(why)
            .at(name, None),
        );
    }
    let mut troubles = Vec::new();
    if !pod.mounts.is_empty() && case.lasted(format!("creating {name}"), CREATION) {
        for (kind, mounted) in &pod.mounts {
            let id = ObjectId::new("", kind, case.namespace(), mounted);
            if ask(case, &id) == Some(false) {
                troubles.push(missing(case, pod, &id).at(name, None));
            }
        }
    }
    for container in &pod.containers {
        troubles.extend(
            of_container(case, pod, container)
                .map(|trouble| trouble.at(name, Some(&container.name))),
        );
    }
    let worst = troubles
        .into_iter()
        .min_by_key(|trouble| trouble.verdict != Verdict::Violated);
    worst.or_else(|| {
        Some(
            Outcome::pending(BlockerCode::PodNotReady, format!("pod {name} is not ready"))
                .at(name, None),
        )
    })
}

fn of_container(case: &mut Case, pod: &Pod, container: &Container) -> Option<Outcome> {
    let who = format!("container {} of pod {}", container.name, pod.name);
    let first_restarts = case.memory.first_restarts.as_ref();
    let first_restarts =
        first_restarts.and_then(|first| first.get(&(pod.uid.clone(), container.name.clone())));
    let awaits_retry =
        case.may_be_mended && first_restarts.is_some_and(|first| container.restarts <= *first);
    let may_lack_others = may_lack_others(case, pod, container);
    let after_retry = |outcome: Outcome| {
        if awaits_retry {
            outcome
                .once(false)
                .because("waiting for its next restart, in case this ceremony mended it")
        } else {
            outcome
        }
    };
    let crash = |case: &mut Case, exit: Option<&Exit>| match exit {
        Some(exit) if never_started(exit) => after_retry(Outcome::violated(
            BlockerCode::CannotStart,
            format!("{who} cannot start ({})", exit.reason),
        )),
        _ => {
            let how = exit
                .map(|exit| format!(", exit code {}, {}", exit.code, exit.reason))
                .unwrap_or_default();
            let crash = Outcome::violated(
                BlockerCode::CrashLoop,
                format!("{who} keeps crashing (CrashLoopBackOff{how})"),
            );
            // A Job has a backoffLimit of its own.
            if case.subject.id.is_job() {
                return crash.once(false);
            }
            case.awaits_others = true;
            if may_lack_others {
                return crash
                    .once(false)
                    .because("waiting, in case it needs something that the release is starting");
            }
            after_retry(crash)
        }
    };
    let (reason, message) = match &container.activity {
        Activity::Running { .. } if container.ready => return None,
        Activity::Running { .. } => {
            return Some(Outcome::pending(
                BlockerCode::PodNotReady,
                format!("{who} runs but is not ready"),
            ));
        }
        Activity::Exited(exit) if exit.code == 0 && !container.long_lived => return None,
        // The kubelet can show a container that it is backing off from as terminated, for most of a minute.
        Activity::Exited(exit)
            if never_started(exit)
                || (container.restarts > 0 && exit.ran_seconds < HEALTHY_RUN) =>
        {
            return Some(crash(case, Some(exit)));
        }
        Activity::Exited(exit) => {
            return Some(Outcome::pending(
                BlockerCode::ContainerExited,
                format!("{who} exited with code {}", exit.code),
            ));
        }
        Activity::Waiting { reason, message } => (reason.as_str(), message),
    };
    let trouble = match reason {
        "" | "ContainerCreating" | "PodInitializing" => return None,
        "CrashLoopBackOff" => return Some(crash(case, container.last_exit.as_ref())),
        "RunContainerError" | "ContainerCannotRun" | "StartError" => {
            after_retry(Outcome::violated(
                BlockerCode::CannotStart,
                format!("{who} cannot start ({reason})"),
            ))
        }
        "InvalidImageName" => Outcome::violated(
            BlockerCode::ImageInvalid,
            format!("{who} names no valid image ({reason})"),
        ),
        "ErrImageNeverPull" => Outcome::violated(
            BlockerCode::ImageMissing,
            format!("{who} has no image ({reason})"),
        ),
        "ErrImagePull" | "ImagePullBackOff" if is_not_found(message) => Outcome::violated(
            BlockerCode::ImageMissing,
            format!("{who} has no image ({reason})"),
        ),
        "ErrImagePull" | "ImagePullBackOff" => {
            let grace = if awaits_retry {
                MENDED_PULL_GRACE
            } else {
                PULL_GRACE
            };
            let just_failed =
                reason == "ErrImagePull" && !case.lasted(format!("attempt {who}"), PULL_BACK_OFF);
            // The node's own rate limit says nothing about the image.
            let hopeless = !message.contains("pull QPS exceeded")
                && case.lasted(
                    format!("pull {who}"),
                    if just_failed { PULL_BACK_OFF } else { grace },
                );
            Outcome::violated(
                BlockerCode::ImagePullFailed,
                format!("{who} cannot pull its image ({reason})"),
            )
            .once(hopeless)
        }
        "CreateContainerConfigError" => misconfigured(case, pod, &who, message),
        _ => Outcome::pending(
            BlockerCode::ContainerWaiting,
            format!("{who} is waiting ({reason})"),
        ),
    };
    Some(trouble.because(message))
}

/// An application often exits until its database answers.
fn may_lack_others(case: &mut Case, pod: &Pod, container: &Container) -> bool {
    let key = (pod.uid.clone(), container.name.clone());
    let restarts = &mut case.memory.restarts_among_others;
    match case.others {
        Others::NotJudgedYet => true,
        Others::Starting => {
            restarts.insert(key, container.restarts);
            true
        }
        Others::Settled => restarts
            .get(&key)
            .is_some_and(|then| container.restarts < then + RESTARTS_ALONE),
    }
}

fn never_started(exit: &Exit) -> bool {
    matches!(exit.reason.as_str(), "StartError" | "ContainerCannotRun")
}

fn is_not_found(message: &str) -> bool {
    [
        ": not found",
        "code = NotFound",
        "manifest unknown",
        "name unknown",
    ]
    .iter()
    .any(|sign| message.contains(sign))
}

/// The kubelet's message outlives its cause, so a ConfigMap or Secret that it names is looked up.
fn misconfigured(case: &mut Case, pod: &Pod, who: &str, message: &str) -> Outcome {
    let named = [("ConfigMap", "configmap \""), ("Secret", "secret \"")]
        .into_iter()
        .find_map(|(kind, start)| {
            let name = message.strip_prefix(start)?.strip_suffix("\" not found")?;
            let sound = name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '.');
            sound.then(|| ObjectId::new("", kind, case.namespace(), name))
        });
    let trouble = Outcome::violated(
        BlockerCode::ContainerConfig,
        format!("{who} cannot be set up (CreateContainerConfigError)"),
    );
    match named {
        Some(id) if ask(case, &id) == Some(true) => trouble.once(false),
        Some(id) => missing(case, pod, &id),
        None => {
            let lacks_key = message.contains("couldn't find key");
            case.lacks_config |= lacks_key;
            case.memory.awaited_key |= lacks_key && case.may_be_supplied;
            let written_meanwhile = case.may_be_mended || case.memory.awaited_key;
            let grace = if written_meanwhile {
                CONFIG_RETRY_GRACE
            } else {
                CONFIG_GRACE
            };
            trouble.once(
                !(lacks_key && case.may_be_supplied) && case.lasted(format!("config {who}"), grace),
            )
        }
    }
}

fn ask(case: &mut Case, id: &ObjectId) -> Option<bool> {
    case.wanted.insert(id.clone());
    case.round.existing.get(id).copied()
}

fn missing(case: &mut Case, pod: &Pod, id: &ObjectId) -> Outcome {
    case.lacks_config = true;
    let summary = format!(
        "pod {} needs {} {}, which does not exist",
        pod.name, id.kind, id.name
    );
    let hopeless = !case.may_be_supplied && case.lasted(format!("missing {id}"), CONFIG_GRACE);
    Outcome::violated(BlockerCode::ConfigMissing, summary).once(hopeless)
}
