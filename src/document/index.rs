//! The index: the plans of one environment, in order. One approval of it covers them all.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Document, Kind, Summary, is_default};
use crate::model::{Digest, Release};

/// The plans of one environment, in order.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Index {
    #[cfg_attr(test, schemars(extend("const" = Index::SCHEMA)))]
    pub schema: String,
    pub environment: String,
    pub kind: Kind,
    #[cfg_attr(test, schemars(with = "super::tests::Time"))]
    pub created_at: Timestamp,
    pub plans: Vec<Indexed>,
    /// What concerns the environment as a whole, such as a release that left the project file.
    pub warnings: Vec<String>,
}

/// The plan of one release in one context.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Indexed {
    /// From 1. A wave begins once the one before it is proved.
    pub wave: usize,
    pub context: String,
    pub release: Release,
    /// The releases of the same context that have to succeed first. Their plans come earlier in the index.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs: Vec<String>,
    pub plan: Digest,
    pub summary: Summary,
    pub nothing_to_do: bool,
}

impl Document for Index {
    const SCHEMA: &'static str = "ceremony/index/v1";
    const NOUN: &'static str = "index";

    fn check(&self) -> Result<(), String> {
        if !self.plans.is_sorted_by_key(|entry| entry.wave) {
            return Err("its waves are out of order".into());
        }
        for (place, entry) in self.plans.iter().enumerate() {
            let Release { name, namespace } = &entry.release;
            Release::new(name, namespace).map_err(|error| error.message)?;
            let comes_earlier = |name: &String| {
                let mut earlier = self.plans[..place].iter();
                earlier.any(|it| it.context == entry.context && it.release.name == *name)
            };
            if comes_earlier(name) || !entry.needs.iter().all(comes_earlier) {
                return Err(format!("{entry} is out of order, or is there twice"));
            }
        }
        Ok(())
    }
}

impl Index {
    pub fn lists(&self, plan: Digest) -> bool {
        self.plans.iter().any(|entry| entry.plan == plan)
    }

    /// The contexts of each wave.
    pub fn waves(&self) -> Vec<Vec<&str>> {
        let waves = self.plans.chunk_by(|a, b| a.wave == b.wave);
        let contexts = |wave: &'_ [Indexed]| wave.chunk_by(|a, b| a.context == b.context).count();
        let mut all = self.contexts().into_iter();
        waves
            .map(|wave| all.by_ref().take(contexts(wave)).collect())
            .collect()
    }

    pub fn contexts(&self) -> Vec<&str> {
        let runs = self.plans.chunk_by(|a, b| a.context == b.context);
        runs.map(|run| run[0].context.as_str()).collect()
    }

    /// Each name once, in the order of their first plans.
    pub fn releases(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for entry in &self.plans {
            if !names.contains(&entry.release.name.as_str()) {
                names.push(&entry.release.name);
            }
        }
        names
    }
}

impl std::fmt::Display for Indexed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} in {}", self.release.name, self.context)
    }
}
