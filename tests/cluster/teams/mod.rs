//! Any machine can do everything, with nothing but the cluster.

mod commit;
mod content;
mod history;
mod night;
mod review;
mod storing;

use crate::support::*;

/// Two stages, and a Secret whose value tells the revision.
fn app(revision: &str) -> String {
    configmap("a", revision)
        + &secret("s", &format!("hunter-{revision}"))
        + &deployment("web", 0, revision)
}

fn password(lab: &Lab) -> String {
    lab.kubectl("get secret s -o 'go-template={{.data.key | base64decode}}'")
}

/// The generations that stored the locks, or the plans, that are in the cluster.
fn stored(lab: &Lab, noun: &str) -> Vec<u64> {
    let labels = lab.kubectl(&format!(
        "get secrets -l kubectl-ceremony/record={noun} -o jsonpath={{.items[*].metadata.labels.kubectl-ceremony/generation}}"
    ));
    let mut generations: Vec<u64> = labels
        .split_whitespace()
        .map(|label| label.parse().unwrap())
        .collect();
    generations.sort_unstable();
    generations
}
