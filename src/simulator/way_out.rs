//! Every state has a way out: once the faults are lifted, following the hints leads to a deploy and a retirement that
//! succeed.

use super::{
    checker::Violation,
    cluster::Kind,
    manifest::{Manifest, short_name},
    operator::{Ending, Run},
    simulation::Simulation,
};
use crate::model::ObjectId;

/// Enough to follow every hint that one state can call for.
const TRIES: usize = 10;

pub fn find(simulation: &mut Simulation) -> Result<(), Violation> {
    simulation.disarm();
    simulation.play("clean-up")?;
    let mut manifests = simulation.manifests.clone();
    for manifest in &mut manifests {
        if ["broken", "silent"].contains(&manifest.revision.as_str()) {
            manifest.revision = "1".into();
        }
    }
    let words: Vec<String> = manifests.iter().map(Manifest::to_string).collect();
    let objects = if words.is_empty() {
        "cm/a".into()
    } else {
        words.join(" ")
    };
    let deploy = format!("deploy {objects}");
    insist(simulation, deploy.clone(), &deploy)?;
    insist(simulation, "retire --all".into(), &deploy)
}

/// Runs the command, and does as its hint says, until it succeeds. `deploy` has the release's manifests.
fn insist(simulation: &mut Simulation, mut command: String, deploy: &str) -> Result<(), Violation> {
    let stuck = |detail: &str| Violation {
        promise: "every state has a way out",
        detail: detail.into(),
    };
    for _ in 0..TRIES {
        let Some(error) = attempt(simulation, &command)?.error else {
            return Ok(());
        };
        let hint = error.hint.as_deref().unwrap_or_default();
        let mut additions = additions(&command, hint, &error.message);
        additions.retain(|addition| !command.contains(addition));
        if !additions.is_empty() {
            command = format!("{command} {}", additions.join(" "));
        } else if hint.contains("kubectl ceremony deploy") && hint.contains("--keep-removed") {
            attempt(simulation, &format!("{deploy} --keep-removed"))?;
        } else if hint.contains("kubectl ceremony rebuild") {
            attempt(simulation, "rebuild")?;
        } else if hint.contains("kubectl ceremony resume") {
            if attempt(simulation, "resume --plan --lock")?.ending == Ending::Exit(3) {
                attempt(simulation, "abort")?;
            }
        } else if let Some(object) = object_to("--orphan", hint, &error.message) {
            attempt(simulation, &format!("retire {object} --orphan"))?;
        } else if let Some(object) = object_to("delete it yourself", hint, &error.message) {
            simulation.play(&format!("delete {object}"))?;
        } else {
            return Err(stuck("the hint names no step that can be followed"));
        }
    }
    Err(stuck("the hints lead in a circle"))
}

fn attempt(simulation: &mut Simulation, command: &str) -> Result<Run, Violation> {
    Ok(simulation
        .play(&format!("{command} => any"))?
        .expect("a command"))
}

/// The flags and manifests that the hint says to add to a deploy.
fn additions(command: &str, hint: &str, message: &str) -> Vec<String> {
    if !command.starts_with("deploy") {
        return Vec::new();
    }
    let flags = ["--keep-removed", "--force-conflicts", "--adopt"]
        .into_iter()
        .filter(|flag| hint.contains(flag));
    let mut additions: Vec<String> = flags.map(String::from).collect();
    additions.extend(object_to("--replace", hint, "").map(|object| format!("--replace {object}")));
    if hint.contains("add the CRD to the manifests") && message.contains(Kind::WIDGET.name) {
        additions.push(short_name(&Kind::widget_crd()));
    }
    additions
}

/// If the hint offers this step: the object that it names after the step, or else the first in `fallback`.
fn object_to(step: &str, hint: &str, fallback: &str) -> Option<String> {
    let (_, rest) = hint.split_once(step)?;
    rest.split_whitespace()
        .take(1)
        .chain(fallback.split_whitespace())
        .find_map(object)
}

fn object(word: &str) -> Option<String> {
    let id = ObjectId::try_from(word.trim_matches(['`', ':', ',']).to_owned()).ok()?;
    Kind::ALL
        .iter()
        .any(|kind| kind.includes(&id))
        .then(|| short_name(&id))
}
