//! The summaries of generations whose receipts were trimmed: compressed lines of JSON, many to a ConfigMap.

use std::collections::HashSet;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::{
    Cluster, Listing, Resource, gzip,
    head::{RECORD_LABEL, RELEASE_LABEL},
};
use crate::{
    document::Generation,
    kubectl::Method,
    model::{Digest, Json, Release, Result},
};

const NOUN: &str = "summaries";
/// A ConfigMap that holds this many bytes is not added to.
const FULL: usize = 256 * 1024;
/// Even with the longest remarks, this many more still fit into one that is almost full.
const MOST_AT_ONCE: usize = 50;

/// One ConfigMap.
struct Pack {
    index: usize,
    metadata: Value,
    /// Empty if it is damaged.
    lines: Vec<u8>,
    /// A damaged one has none, so that what is left of it is not overwritten.
    has_room: bool,
}

impl Pack {
    fn of(release: &Release, stored: &Value) -> Option<Self> {
        let index = stored.name().rsplit('.').next()?.parse().ok()?;
        if stored.name() != release.summaries_name(index) {
            return None;
        }
        let packed = STANDARD
            .decode(stored.text("/binaryData/gzip"))
            .unwrap_or_default();
        let lines = gzip::unpack(&packed);
        Some(Self {
            index,
            metadata: stored["metadata"].clone(),
            has_room: lines.is_some() && packed.len() < FULL,
            lines: lines.unwrap_or_default(),
        })
    }
}

/// A release's summaries as they were read.
pub struct Summaries {
    release: Release,
    /// In the order of their indices.
    packs: Vec<Pack>,
}

impl Summaries {
    pub fn generations(&self) -> impl Iterator<Item = Generation> {
        self.packs
            .iter()
            .flat_map(|pack| pack.lines.split(|byte| *byte == b'\n'))
            .filter_map(|line| serde_json::from_slice(line).ok())
    }

    pub fn receipts(&self) -> HashSet<Digest> {
        self.generations().map(|summary| summary.receipt).collect()
    }
}

impl Cluster {
    pub fn summaries(&self, release: &Release) -> Result<Summaries> {
        let labels = format!("{RELEASE_LABEL}={},{RECORD_LABEL}={NOUN}", release.name);
        let listing = Listing {
            labels: Some(&labels),
            ..Listing::default()
        };
        let listed = self.list(&Resource::configmaps(), &release.namespace, listing)?;
        let mut packs: Vec<Pack> = listed
            .iter()
            .filter_map(|stored| Pack::of(release, stored))
            .collect();
        packs.sort_by_key(|pack| pack.index);
        Ok(Summaries {
            release: release.clone(),
            packs,
        })
    }

    /// Appends by compare-and-swap, so it fails if someone else has added to `known` since it was read.
    pub fn add_summaries(&self, mut known: Summaries, new: &[Generation]) -> Result<()> {
        let release = &known.release;
        let collection = Resource::configmaps().path(&release.namespace);
        let mut last = known.packs.pop();
        for batch in new.chunks(MOST_AT_ONCE) {
            let mut pack = match last {
                Some(pack) if pack.has_room => pack,
                full => Pack {
                    index: full.map_or(0, |full| full.index.saturating_add(1)),
                    metadata: Value::Null,
                    lines: Vec::new(),
                    has_room: true,
                },
            };
            for summary in batch {
                pack.lines
                    .extend(format!("{}\n", json!(summary)).into_bytes());
            }
            let name = release.summaries_name(pack.index);
            let mut body = json!({
                "apiVersion": "v1", "kind": "ConfigMap",
                "metadata": {"name": name, "labels": {RELEASE_LABEL: release.name, RECORD_LABEL: NOUN}},
                "binaryData": {"gzip": STANDARD.encode(gzip::pack(&pack.lines)?)},
            });
            let stored = if pack.metadata.is_null() {
                self.head_api().send(Method::Post, &collection, &body)?
            } else {
                body["metadata"]["resourceVersion"] = pack.metadata["resourceVersion"].clone();
                self.head_api()
                    .send(Method::Put, &format!("{collection}/{name}"), &body)?
            };
            last = Pack::of(release, &stored);
        }
        Ok(())
    }
}
