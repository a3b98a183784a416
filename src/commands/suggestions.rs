//! The names that completion offers. They come from the kubeconfig and the workspace, never from the cluster: a key
//! press must not wait for a network or start a login. Whatever cannot be read offers nothing.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::{
    document::{Receipt, Target},
    kubeconfig::Context,
    model::Release,
    workspace::{Past, Settings, Workspace},
};

#[derive(Deserialize)]
struct Whose {
    release: Release,
    target: Target,
}

pub fn contexts(settings: &Settings) -> BTreeSet<String> {
    Context::names(settings.kubeconfig.as_deref()).unwrap_or_default()
}

pub fn namespaces(settings: &Settings) -> BTreeSet<String> {
    known(settings)
        .into_iter()
        .flat_map(|(_, releases)| releases)
        .map(|release| release.namespace)
        .collect()
}

pub fn release_names(settings: &Settings, everywhere: bool) -> BTreeSet<String> {
    let Some((home, releases)) = known(settings) else {
        return BTreeSet::new();
    };
    releases
        .into_iter()
        .filter(|release| everywhere || release.namespace == home)
        .map(|release| release.name)
        .collect()
}

/// The home namespace, and the releases that the workspace has seen in the context's cluster.
fn known(settings: &Settings) -> Option<(String, Vec<Release>)> {
    let (workspace, context) = (
        Workspace::existing(settings.dir.as_deref()).ok()??,
        settings.context().ok()?,
    );
    let cluster = workspace.pin(context.name()).ok()??.cluster.uid;
    let receipts = workspace.digests::<Receipt>().ok()?.into_iter();
    let ended = receipts
        .filter_map(|digest| workspace.peek::<Receipt, Whose>(digest, &["release", "target"]));
    let ended = ended
        .filter(|whose| whose.target.cluster.uid == cluster)
        .map(|whose| whose.release);
    // An interrupted first deploy has no receipt yet, and is just what `resume` is for.
    Some((
        settings.namespace_in(&context),
        ended.chain(Past::releases(&workspace, &cluster)).collect(),
    ))
}
