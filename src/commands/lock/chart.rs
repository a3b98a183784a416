//! A lock from a chart: for the cluster of a deploy, or offline.

use std::{thread, time::Duration};

use jiff::Timestamp;
use serde_json::Value;

use super::{
    decrypted::{Found, Search},
    from_helm::no_helm_release,
    options::{ChartOptions, LockOptions},
    seal::{Gathered, Read, Sealer},
};
use crate::{
    diff::{self, Redactor},
    document::{Capabilities, Chart, Choices, Lock, ReleaseStatus, Stored, inputs_digest},
    engine::{Observer, Session, generated, plan::is_installed, state::ReleaseState},
    model::{Code, Error, Release, Result},
    policy::some_of,
    process::StepSink,
    source::{
        helm::{Archive, Helm, HelmRelease, Renderer, Setting, Values},
        sops::Sops,
    },
    workspace::carry_in,
};

/// A chart and its values, read and not yet rendered.
pub struct Prepared<'a> {
    options: &'a LockOptions,
    chart: &'a ChartOptions,
    sealer: Sealer<'a>,
    helm: Helm<'a>,
    archive: Archive,
    values: Values,
    /// Knows the decrypted values and the Secrets that were looked up. The NOTES may show those of `--set`.
    secrets: &'a Redactor,
}

/// Reads the inputs, so that what is wrong with them shows before any cluster is contacted.
pub fn with_chart<T>(
    name: &str,
    options: &LockOptions,
    chart: &ChartOptions,
    observer: &dyn Observer,
    work: impl FnOnce(&Prepared<'_>) -> Result<T>,
) -> Result<T> {
    let (sealer, secrets) = (Sealer::new(name, options, observer)?, Redactor::default());
    let helm = Helm::new(
        &options.settings.clone().unwrap_or_default().workspace()?,
        &secrets,
    )?;
    let values = Values::read(
        &chart.values,
        &Sops::new(options.settings.as_ref(), &options.steps, &secrets),
    )?;
    let archive = Archive::get(&helm, &chart.source)?;
    work(&Prepared {
        options,
        chart,
        sealer,
        helm,
        archive,
        values,
        secrets: &secrets,
    })
}

/// For `lock`, which never contacts a cluster.
pub fn lock_chart(
    release: &Release,
    options: &LockOptions,
    chart: &ChartOptions,
    observer: &dyn Observer,
) -> Result<Stored<Lock>> {
    let capabilities = chart
        .capabilities
        .as_deref()
        .map(carry_in::<Capabilities>)
        .transpose()?;
    with_chart(&release.name, options, chart, observer, |prepared| {
        let capabilities = capabilities.as_deref().cloned();
        let setting = Setting {
            release,
            capabilities: capabilities.clone(),
            cluster: None,
            skip_crds: chart.skip_crds,
        };
        let renderer = prepared.renderer(setting)?;
        let mut gathered = prepared.gather(
            &renderer,
            release,
            if chart.is_upgrade { 2 } else { 1 },
            capabilities.as_ref(),
        )?;
        if capabilities.is_none()
            && let Some((chart, assumed)) = gathered
                .chart
                .as_mut()
                .zip(renderer.assumed_version(&prepared.archive)?)
        {
            observer.warn(&format!(
                "the chart is rendered for helm's own idea of Kubernetes {assumed}, and `plan` refuses it for any other; \
                 pass --capabilities with the file that `kubectl ceremony capabilities --out FILE` writes"
            ));
            chart.kubernetes = Some(assumed);
        }
        prepared.sealer.seal(gathered)
    })
}

impl Prepared<'_> {
    /// Renders for the session's cluster, as an install or as an upgrade.
    pub fn lock_for(
        &self,
        session: &Session<'_>,
        release: &Release,
        choices: &Choices,
    ) -> Result<Stored<Lock>> {
        let (cluster, state) = (&session.cluster, ReleaseState::read(session, release)?);
        let (status, is_installed) = (state.status(), is_installed(session, &state)?);
        let helms_revision = if choices.from_helm {
            self.revision_of_helm(session, release, is_installed)?
        } else {
            None
        };
        let capabilities = cluster.capabilities()?;
        let setting = Setting {
            release,
            capabilities: Some(capabilities.clone()),
            cluster: Some(cluster),
            skip_crds: self.chart.skip_crds,
        };
        let renderer = self.renderer(setting)?;
        let gather = |revision| self.gather(&renderer, release, revision, Some(&capabilities));
        let next = match (is_installed, helms_revision) {
            (false, None) => 1,
            _ => latest_revision(&status).max(helms_revision.unwrap_or(1)) + 1,
        };

        // The same chart and values are rendered as they were last time, so that a repeat is the same lock.
        let inputs = inputs_digest(self.archive.digest(), self.values.digest);
        if let Some(last) = &status.lock
            && let Some(chart) = last
                .chart
                .as_ref()
                .filter(|chart| chart.inputs == Some(inputs))
            && next > 1
            && !choices.regenerate
        {
            let lock = self.sealer.seal(gather(chart.revision)?)?;
            let kept = generated::kept(session, &state, &lock).ok().flatten();
            if kept.as_ref().unwrap_or(&lock).reference() == *last {
                return Ok(kept.unwrap_or(lock));
            }
        }
        self.sealer.seal(gather(next)?)
    }

    /// `None` where the take-over is done already.
    fn revision_of_helm(
        &self,
        session: &Session<'_>,
        release: &Release,
        is_installed: bool,
    ) -> Result<Option<u64>> {
        let Release { name, namespace } = release;
        match HelmRelease::read(&session.cluster, release)? {
            None if is_installed => Ok(None),
            None => Err(no_helm_release(release)),
            Some(helm) if helm.has_values() && self.chart.values.is_empty() => {
                let message = format!(
                    "Helm's release {name} has values of its own, and without them the chart would go back to its defaults"
                );
                Err(Error::refused(Code::HelmRelease, message).hint(format!(
                    "save them with `helm get values {name} -n {namespace} -o yaml > values.yaml`, and add --values values.yaml"
                )))
            }
            Some(helm) => Ok(Some(helm.revision)),
        }
    }

    fn renderer<'r>(&'r self, setting: Setting<'r>) -> Result<Renderer<'r>> {
        Renderer::new(&self.helm, &self.archive, &self.values, setting)
            .map_err(|error| self.without_set_values(error))
    }

    fn without_set_values(&self, error: Error) -> Error {
        let set = Redactor::default();
        self.values
            .set
            .iter()
            .for_each(|value| set.learn_text(value));
        Error {
            message: set.redact(&error.message),
            ..error
        }
    }

    fn gather(
        &self,
        renderer: &Renderer<'_>,
        release: &Release,
        revision: u64,
        capabilities: Option<&Capabilities>,
    ) -> Result<Gathered> {
        let render = || {
            renderer
                .render(&self.values.merged, revision)
                .map_err(|error| self.without_set_values(error))
        };
        let first = render()?;
        self.check_version(&first.version)?;
        // A chart that stamps the time would look the same twice within a second.
        let into_the_second = Timestamp::now().subsec_nanosecond().unsigned_abs();
        thread::sleep(Duration::from_secs(1) - Duration::from_nanos(into_the_second.into()));
        let second: Vec<Value> = render()?
            .manifests
            .objects
            .into_iter()
            .map(|it| it.object)
            .collect();

        let read = self
            .archive
            .inputs
            .iter()
            .chain(&self.values.inputs)
            .map(Read::from)
            .collect();
        let mut gathered = Gathered::new(first.manifests, read);
        let objects: Vec<Value> = gathered.objects().cloned().collect();
        let mut found = Found::default();
        let search = Search {
            renderer,
            values: &self.values.merged,
            revision,
            objects: &objects,
            notes: &first.notes,
        };
        search.run(&self.values.decrypted, &mut found);
        if !found.unaltered.is_empty() {
            self.sealer.warn(&format!(
                "the chart takes no other value for {}, so whatever it derives from that outside a Secret is not masked",
                some_of(found.unaltered.clone())
            ));
        }
        objects.iter().for_each(|object| self.secrets.learn(object));
        gathered.chart = Some(Chart {
            name: first.name,
            version: first.version,
            namespace: release.namespace.clone(),
            revision,
            digest: Some(self.archive.digest()),
            values: Some(self.values.digest),
            helm: Some(self.helm.tool.pin.digest),
            kubernetes: capabilities.map(|it| it.version.clone()),
            apis: capabilities
                .iter()
                .flat_map(|it| it.apis.keys().cloned())
                .collect(),
            generated: diff::generated(&objects, &second)?,
            notes: self.masked_notes(&first.notes, &found),
        });
        gathered.masked = found.fields;
        self.helm
            .steps
            .take()
            .into_iter()
            .for_each(|step| self.options.steps.record(step));
        Ok(gathered)
    }

    /// helm chooses among a repository's versions itself.
    fn check_version(&self, version: &str) -> Result<()> {
        let source = &self.chart.source;
        match &source.version {
            Some(wanted) if !source.is_remote() && wanted != version => {
                let message = format!(
                    "{} is version {version} of the chart, not {wanted}",
                    source.reference
                );
                Err(Error::input(Code::BadVersion, message)
                    .hint("give that version's folder or archive, or leave --chart-version out"))
            }
            _ => Ok(()),
        }
    }

    fn masked_notes(&self, notes: &str, found: &Found) -> Option<String> {
        let lines: Vec<String> = notes.lines().map(|line| found.masked(line)).collect();
        (!notes.trim().is_empty()).then(|| self.secrets.redact(&lines.join("\n")))
    }
}

/// A rollback does not take the count back, since a chart may name a Job after its revision.
fn latest_revision(status: &ReleaseStatus) -> u64 {
    let locks = status
        .succeeded
        .iter()
        .map(|success| &success.lock)
        .chain(&status.lock);
    locks
        .filter_map(|lock| Some(lock.chart.as_ref()?.revision))
        .max()
        .unwrap_or_default()
}
