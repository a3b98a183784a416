//! A chart and its values, read once and rendered for any number of clusters.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};

use super::{
    options::{ChartOptions, LockOptions},
    seal::{Gathered, Sealer},
};
use crate::{
    diff::Redactor,
    document::{Capabilities, inputs_digest, step::Step},
    engine::Warn,
    model::{Digest, Result, locked},
    process::PinnedProgram,
    source::{
        helm::{Archive, Helm, Values},
        sops::Sops,
    },
};

/// Where each cluster needs a render of its own, keeping them all would only fill the memory.
const RENDERS_KEPT: usize = 3;

/// With the runs of helm that it took.
pub(super) type Render = (Gathered, Vec<Step>);

pub struct ChartInputs {
    pub(super) archive: Archive,
    pub(super) values: Values,
    /// Knows the decrypted values and the Secrets that were looked up. The NOTES may show those of `--set`.
    pub(super) secrets: Redactor,
    pub(super) may_read_the_clock: bool,
    may_look_up: bool,
    may_ask_for_capabilities: bool,
    /// While this is held, no render verifies it again.
    helm: PinnedProgram,
    chart: Digest,
    renders: Mutex<HashMap<Digest, Arc<Mutex<Option<Render>>>>>,
}

impl ChartInputs {
    /// What is wrong with any input shows here, before a cluster is contacted.
    pub fn read(
        name: &str,
        options: &LockOptions,
        chart: &ChartOptions,
        observer: &dyn Warn,
    ) -> Result<Self> {
        Sealer::new(name, options, observer)?;
        let secrets = Redactor::default();
        let helm = Helm::new(
            &options.settings.clone().unwrap_or_default().workspace()?,
            &secrets,
        )?;
        let values = Values::read(
            &chart.values,
            &Sops::new(options.settings.as_ref(), &options.steps, &secrets),
        )?;
        let archive = Archive::get(&helm, &chart.source)?;
        let may_call =
            |functions: &[&str]| archive.may_call(functions) || values.may_call(functions);
        Ok(Self {
            may_read_the_clock: archive.may_read_the_clock() || values.may_read_the_clock(),
            may_look_up: may_call(&["lookup", "getHostByName"]),
            may_ask_for_capabilities: archive.may_ask_for_capabilities()
                || values.may_call(&["Capabilities"]),
            helm: helm.tool.program(),
            chart: archive.digest(),
            archive,
            values,
            secrets,
            renders: Mutex::default(),
        })
    }

    pub fn chart_digest(&self) -> Digest {
        self.chart
    }

    pub fn digest(&self) -> Digest {
        inputs_digest(self.chart, self.values.digest)
    }

    /// What a render depends on beside the inputs and the release. `None` for a chart that may look at live objects.
    pub fn setting(&self, capabilities: &Capabilities) -> Option<Value> {
        let apis = self.may_ask_for_capabilities.then_some(&capabilities.apis);
        let plugin = env!("CARGO_PKG_VERSION");
        (!self.may_look_up).then(|| json!([plugin, self.helm.digest(), capabilities.version, apis]))
    }

    /// Renders once for all clusters with the same `key`, unless the chart generates values: each gets its own.
    pub(super) fn render_once(
        &self,
        key: Option<Value>,
        render: impl FnOnce() -> Result<Render>,
    ) -> Result<Render> {
        let Some(key) = key else { return render() };
        let (key, mut renders) = (Digest::of_json(&key), locked(&self.renders));
        if renders.len() >= RENDERS_KEPT && !renders.contains_key(&key) {
            renders.clear();
        }
        let slot = renders.entry(key).or_default().clone();
        drop(renders);
        let mut first = locked(&slot);
        let generates = |(gathered, _): &Render| {
            gathered
                .chart
                .as_ref()
                .is_some_and(|it| !it.generated.is_empty())
        };
        match &*first {
            None => Ok(first.insert(render()?).clone()),
            Some(rendered) if !generates(rendered) => Ok(rendered.clone()),
            Some(_) => {
                drop(first);
                render()
            }
        }
    }
}
