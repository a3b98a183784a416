//! A lock of what Helm has deployed, for `--from-helm` without a chart.

use serde_json::Value;

use super::{
    options::LockOptions,
    seal::{Gathered, Sealer},
};
use crate::{
    cluster::Cluster,
    document::{Lock, LockRef, Stored},
    engine::{Session, fetch::find_lock, state::ReleaseState},
    model::{Code, Error, Json, ObjectId, Release, Result},
    source::helm::HelmRelease,
};

pub fn lock_helm_release(
    session: &Session<'_>,
    release: &Release,
    options: &LockOptions,
) -> Result<Stored<Lock>> {
    let sealer = Sealer::new(&release.name, options, session.observer)?;
    let status = ReleaseState::read(session, release)?.status();
    let is_helms_own = |lock: &LockRef| {
        lock.chart
            .as_ref()
            .is_some_and(|chart| chart.inputs.is_none())
    };
    let Some(helm) = HelmRelease::read(&session.cluster, release)? else {
        // A script that is run again finds the take-over done.
        return match status.lock.filter(is_helms_own) {
            Some(lock) => find_lock(session, release, &lock, None),
            None => Err(no_helm_release(release)),
        };
    };
    if status
        .succeeded
        .last()
        .is_some_and(|last| !is_helms_own(&last.lock))
    {
        let Release { name, namespace } = release;
        let message = format!(
            "{release} has been deployed since Helm's revision {}, which this would go back to",
            helm.revision
        );
        return Err(Error::refused(Code::HelmRelease, message).hint(format!(
            "give the chart with --chart; or only make Helm forget it, with `kubectl delete secrets -n {namespace} -l owner=helm,name={name}`"
        )));
    }
    let mut manifests = helm.manifests()?;
    for located in &mut manifests.objects {
        keep_live_versions(&session.cluster, &mut located.object)?;
    }
    let mut gathered = Gathered::new(manifests, Vec::new());
    gathered.chart = Some(helm.chart(&release.namespace));
    sealer.seal(gathered)
}

/// Helm never upgrades a CRD, so people do that by hand, and going back to the chart's would drop their fields.
fn keep_live_versions(cluster: &Cluster, object: &mut Value) -> Result<()> {
    let id = ObjectId::of(object);
    if !id.is_crd() {
        return Ok(());
    }
    let address = cluster
        .discovery()?
        .address(&id, object.text("/apiVersion"))?;
    let live = cluster
        .read(&address)
        .map_err(|fault| fault.error().about(&id))?;
    if let Some(live) = live
        && let Some(versions) = object.pointer_mut("/spec/versions")
    {
        versions.clone_from(live.at("/spec/versions"));
    }
    Ok(())
}

pub(super) fn no_helm_release(release: &Release) -> Error {
    Error::refused(Code::HelmRelease, format!("Helm has no release {} in namespace {}", release.name, release.namespace))
        .hint("`helm list -A` lists its releases; check the name, -n and --context. Only releases that Helm keeps in Secrets are read")
}
