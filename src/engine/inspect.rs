//! What both a ceremony and `verify` do for the readiness rules.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use crate::{
    cluster::{Address, Cluster, Watches},
    document::rollout::{Evidence, Verdict},
    model::{Release, Result},
    readiness::{self, Rules, Subject, Tracker},
};

/// Tells the tracker whether the ConfigMaps and Secrets that stuck pods ask for are there.
pub fn answer_wanted(cluster: &Cluster, tracker: &mut Tracker) {
    let Ok(discovery) = cluster.discovery() else {
        return;
    };
    for id in tracker.wanted() {
        let read = |address: Address| cluster.read_once(&address).ok();
        if let Some(found) = discovery.address(&id, "v1").ok().and_then(read) {
            tracker.exists(&id, found.is_some());
        }
    }
}

/// Only a failure, and what a health rule read, carry words from the cluster.
pub fn redact(cluster: &Cluster, evidence: &mut [Evidence]) {
    for each in evidence.iter_mut() {
        if let Some(basis) = &mut each.health
            && redact_within(cluster, &mut basis.read)
        {
            // The rule may have gone by what is hidden now, and then no audit could repeat it.
            *each = readiness::supported(each.clone());
        }
    }
    let troubled = evidence
        .iter_mut()
        .filter(|evidence| evidence.verdict != Verdict::Ready);
    troubled
        .flat_map(Evidence::texts_mut)
        .for_each(|text| *text = cluster.secrets.redact(text));
}

/// Returns whether anything was hidden.
fn redact_within(cluster: &Cluster, value: &mut Value) -> bool {
    let children: Vec<&mut Value> = match value {
        Value::String(text) => {
            let redacted = cluster.secrets.redact(text);
            return std::mem::replace(text, redacted) != *text;
        }
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    let mut hidden = false;
    for child in children {
        hidden |= redact_within(cluster, child);
    }
    hidden
}

/// The state of rollouts as it is now, and then as it changes.
pub struct Inspection<'a> {
    cluster: &'a Cluster,
    tracker: Tracker,
    watches: Watches<'a>,
}

impl<'a> Inspection<'a> {
    pub fn new(
        cluster: &'a Cluster,
        release: &'a Release,
        rules: Rules,
        subjects: Vec<Subject>,
    ) -> Self {
        let mut tracker = Tracker::for_inspection().with_rules(rules);
        subjects
            .into_iter()
            .for_each(|subject| tracker.track(subject));
        Self {
            cluster,
            tracker,
            watches: Watches::new(cluster, &release.namespace),
        }
    }

    pub fn judge(&mut self) -> Result<Vec<Evidence>> {
        self.watches.feed(&mut self.tracker, Duration::ZERO)?;
        let evidence = self.tracker.judge(Duration::ZERO, 1, Timestamp::now());
        if self.tracker.wanted().is_empty() {
            return Ok(evidence);
        }
        answer_wanted(self.cluster, &mut self.tracker);
        Ok(self.tracker.judge(Duration::ZERO, 1, Timestamp::now()))
    }
}
