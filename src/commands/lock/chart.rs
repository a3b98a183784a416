//! A lock from a chart: for the cluster of a deploy, or offline.

use std::{cell::RefCell, thread, time::Duration};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    chart_inputs::ChartInputs,
    decrypted::{Found, Search},
    from_helm::no_helm_release,
    options::{ChartOptions, LockOptions},
    seal::{Gathered, Read, Sealer},
};
use crate::{
    cluster::both,
    diff::{self, Redactor},
    document::{Capabilities, Chart, Choices, Lock, ReleaseStatus, Stored, step::Step},
    engine::{Session, Warn, generated, plan::is_installed, state::ReleaseState},
    model::{Code, Error, Release, Result},
    policy::some_of,
    source::helm::{Helm, HelmRelease, Rendered, Renderer, Setting},
    workspace::carry_in,
};

/// A chart and its values, ready to be rendered for one cluster.
pub struct Prepared<'a> {
    chart: &'a ChartOptions,
    inputs: &'a ChartInputs,
    sealer: Sealer<'a>,
    helm: Helm<'a>,
    steps: RefCell<Vec<Step>>,
    renders_at_once: usize,
}

/// For `lock`, which never contacts a cluster.
pub fn lock_chart(
    release: &Release,
    options: &LockOptions,
    chart: &ChartOptions,
    observer: &dyn Warn,
) -> Result<Stored<Lock>> {
    let capabilities = chart
        .capabilities
        .as_deref()
        .map(carry_in::<Capabilities>)
        .transpose()?;
    let inputs = ChartInputs::read(&release.name, options, chart, observer)?;
    let prepared = Prepared::new(&release.name, options, chart, &inputs, observer)?;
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
            .zip(renderer.assumed_version(&inputs.archive)?)
    {
        observer.warn(&format!(
                "the chart is rendered for helm's own idea of Kubernetes {assumed}, and `plan` refuses it for any other; \
                 pass --capabilities with the file that `kubectl ceremony capabilities --out FILE` writes"
            ));
        chart.kubernetes = Some(assumed);
    }
    prepared.sealer.seal(gathered)
}

impl<'a> Prepared<'a> {
    pub fn new(
        name: &'a str,
        options: &'a LockOptions,
        chart: &'a ChartOptions,
        inputs: &'a ChartInputs,
        observer: &'a dyn Warn,
    ) -> Result<Self> {
        let workspace = options.settings.clone().unwrap_or_default().workspace()?;
        Ok(Self {
            chart,
            inputs,
            sealer: Sealer::new(name, options, observer)?,
            helm: Helm::new(&workspace, &inputs.secrets)?,
            steps: RefCell::default(),
            renders_at_once: 2,
        })
    }

    /// For a caller that works on several charts side by side already.
    pub fn one_render_at_a_time(self) -> Self {
        Self {
            renders_at_once: 1,
            ..self
        }
    }

    /// The runs of helm that have rendered it, for the receipt.
    pub fn steps(&self) -> Vec<Step> {
        self.steps.take()
    }

    /// Renders for the session's cluster, as an install or as an upgrade.
    pub fn lock_with(
        &self,
        session: &Session<'_>,
        release: &Release,
        choices: &Choices,
        capabilities: Capabilities,
    ) -> Result<Stored<Lock>> {
        let (cluster, state) = (&session.cluster, ReleaseState::read(session, release)?);
        let (status, is_installed) = (state.status(), is_installed(session, &state)?);
        let helms_revision = if choices.from_helm {
            self.revision_of_helm(session, release, is_installed)?
        } else {
            None
        };
        let gather = |revision| {
            let key = self
                .inputs
                .setting(&capabilities)
                .map(|it| json!([it, release, revision]));
            let (gathered, steps) = self.inputs.render_once(key, || {
                let renderer = self.renderer(Setting {
                    release,
                    capabilities: Some(capabilities.clone()),
                    cluster: Some(cluster),
                    skip_crds: self.chart.skip_crds,
                })?;
                let gathered = self.gather(&renderer, release, revision, Some(&capabilities))?;
                Ok((gathered, self.helm.steps.take()))
            })?;
            self.steps.borrow_mut().extend(steps);
            Ok::<_, Error>(gathered)
        };
        let next = match (is_installed, helms_revision) {
            (false, None) => 1,
            _ => latest_revision(&status).max(helms_revision.unwrap_or(1)) + 1,
        };

        // The same chart and values are rendered as they were last time, so that a repeat is the same lock.
        let inputs = self.inputs.digest();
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
        Renderer::new(
            &self.helm,
            &self.inputs.archive,
            &self.inputs.values,
            setting,
        )
        .map_err(|error| self.without_set_values(error))
    }

    fn without_set_values(&self, error: Error) -> Error {
        let set = Redactor::default();
        self.inputs
            .values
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
        let (first, second) = self
            .render_twice(renderer, revision)
            .map_err(|error| self.without_set_values(error))?;
        self.check_version(&first.version)?;
        let second: Vec<Value> = second
            .manifests
            .objects
            .into_iter()
            .map(|it| it.object)
            .collect();

        let read = self
            .inputs
            .archive
            .inputs
            .iter()
            .chain(&self.inputs.values.inputs)
            .map(Read::from)
            .collect();
        let mut gathered = Gathered::new(first.manifests, read);
        let objects: Vec<Value> = gathered.objects().cloned().collect();
        let mut found = Found::default();
        let search = Search {
            renderer,
            values: &self.inputs.values.merged,
            revision,
            objects: &objects,
            notes: &first.notes,
        };
        search.run(&self.inputs.values.decrypted, &mut found);
        if !found.unaltered.is_empty() {
            self.sealer.warn(&format!(
                "the chart takes no other value for {}, so whatever it derives from that outside a Secret is not masked",
                some_of(found.unaltered.clone())
            ));
        }
        objects
            .iter()
            .for_each(|object| self.inputs.secrets.learn(object));
        gathered.chart = Some(Chart {
            name: first.name,
            version: first.version,
            namespace: release.namespace.clone(),
            revision,
            digest: Some(self.inputs.chart_digest()),
            values: Some(self.inputs.values.digest),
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
        Ok(gathered)
    }

    /// What differs between the two is generated.
    fn render_twice(&self, renderer: &Renderer<'_>, revision: u64) -> Result<(Rendered, Rendered)> {
        let values = &self.inputs.values.merged;
        let render = || renderer.render(values, revision);
        if !self.inputs.may_read_the_clock {
            let (first, second) = both(self.renders_at_once, render, render);
            return Ok((first?, second?));
        }
        // A chart that stamps the time would look the same twice within a second.
        let first = render()?;
        let into_the_second = Timestamp::now().subsec_nanosecond().unsigned_abs();
        thread::sleep(Duration::from_secs(1) - Duration::from_nanos(into_the_second.into()));
        Ok((first, render()?))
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
        (!notes.trim().is_empty()).then(|| self.inputs.secrets.redact(&lines.join("\n")))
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
