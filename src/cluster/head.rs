//! The head's ConfigMap, changed only by compare-and-swap.

use serde_json::{Value, json};

use super::{Address, Cluster, Listing, Resource, api::Api};
use crate::{
    document::{Head, Stored},
    kubectl::Method,
    model::{Code, Error, Json, ObjectId, Release, Result},
};

pub const RELEASE_LABEL: &str = "kubectl-ceremony/release";
pub(super) const RECORD_LABEL: &str = "kubectl-ceremony/record";
const KEY: &str = "head.json";

fn configmap(namespace: &str, name: &str) -> Address {
    Address {
        id: ObjectId::new("", "ConfigMap", namespace, name),
        resource: Resource::configmaps(),
    }
}

#[derive(Debug, Clone)]
pub enum HeadState {
    Missing,
    Damaged(String),
    /// A later build wrote it, so it must not be rebuilt.
    TooNew(String),
    Sound(Box<Head>),
}

impl HeadState {
    fn of(release: &Release, configmap: &Value) -> Self {
        let Some(text) = configmap["data"][KEY].as_str() else {
            return Self::Damaged(format!("it has no {KEY}"));
        };
        match Stored::<Head>::parse(text.into()) {
            Ok(head) if head.release == *release => Self::Sound(Box::new(Head::clone(&head))),
            Ok(head) => Self::Damaged(format!("it is that of {}", head.release)),
            Err(error) if Stored::<Head>::is_of_another_version(text.as_bytes()) => {
                Self::TooNew(error.message)
            }
            Err(error) => Self::Damaged(error.message),
        }
    }
}

/// The head as it was read, with what a swap must still find.
#[derive(Debug, Clone)]
pub struct HeadSlot {
    pub release: Release,
    pub state: HeadState,
    metadata: Value,
}

impl HeadSlot {
    fn of(release: &Release, stored: Option<&Value>) -> Self {
        let state = stored.map_or(HeadState::Missing, |stored| HeadState::of(release, stored));
        Self {
            release: release.clone(),
            state,
            metadata: stored
                .map(|stored| stored["metadata"].clone())
                .unwrap_or_default(),
        }
    }

    pub fn sound(&self) -> Option<&Head> {
        match &self.state {
            HeadState::Sound(head) => Some(head),
            _ => None,
        }
    }

    /// `None` when there is none.
    pub fn head(&self) -> Result<Option<&Head>> {
        match &self.state {
            HeadState::TooNew(why) => Err(Error::refused(
                Code::HeadTooNew,
                format!("the head of {} is {why}", self.release),
            )
            .hint("a newer kubectl ceremony wrote it: upgrade")),
            HeadState::Damaged(why) => Err(self.needs_rebuild(&format!("is damaged: {why}"))),
            _ => Ok(self.sound()),
        }
    }

    pub fn needs_rebuild(&self, what: &str) -> Error {
        let Release { name, namespace } = &self.release;
        Error::refused(
            Code::HeadDamaged,
            format!(
                "the head of {} (ConfigMap {}) {what}",
                self.release,
                self.release.head_name()
            ),
        )
        .hint(format!(
            "run `kubectl ceremony rebuild {name} -n {namespace}` to restore it from its records"
        ))
    }
}

pub(super) fn read(api: &Api, release: &Release) -> Result<HeadSlot> {
    let address = configmap(&release.namespace, &release.head_name());
    Ok(HeadSlot::of(release, api.read(&address)?.as_ref()))
}

/// Tries to put `next` in the place of `slot`, and returns the head as it is afterwards, whoever's that is.
pub(super) fn swap(api: &Api, slot: &HeadSlot, next: &Head) -> Result<HeadSlot> {
    let release = &slot.release;
    let text = String::from_utf8_lossy(Stored::new(next.clone())?.bytes()).into_owned();
    let mut body = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {KEY: text}, "metadata": {
        "name": release.head_name(), "labels": {RELEASE_LABEL: release.name, RECORD_LABEL: "head"},
    }});
    let collection = Resource::configmaps().path(&release.namespace);
    let sent = if slot.metadata.is_null() {
        api.send(Method::Post, &collection, &body)
    } else {
        ["uid", "resourceVersion"]
            .iter()
            .for_each(|guard| body["metadata"][guard] = slot.metadata[guard].clone());
        api.send(
            Method::Put,
            &format!("{collection}/{}", release.head_name()),
            &body,
        )
    };
    match sent {
        Ok(stored) => Ok(HeadSlot::of(release, Some(&stored))),
        // A conflict may be with our own first try, whose reply was lost.
        Err(fault) if fault.has_code(409) || fault.has_code(404) && !slot.metadata.is_null() => {
            read(api, release)
        }
        Err(fault) if fault.is_transient() => Err(Error::refused(
            Code::Unreachable,
            format!("the head could not be written: {fault}"),
        )),
        Err(fault) => Err(Error::from(fault).about("the head could not be written")),
    }
}

impl Cluster {
    pub fn head(&self, release: &Release) -> Result<HeadSlot> {
        read(&self.reader, release)
    }

    /// The heads in `namespace`, or in the whole cluster when that is empty.
    pub fn heads(&self, namespace: &str) -> Result<Vec<HeadSlot>> {
        let listing = Listing {
            labels: Some(&format!("{RECORD_LABEL}=head")),
            ..Listing::default()
        };
        let slot = |stored: &Value| {
            let release = Release::of_head(stored.name(), stored.text("/metadata/namespace"))?;
            Some(HeadSlot::of(&release, Some(stored)))
        };
        Ok(self
            .list(&Resource::configmaps(), namespace, listing)?
            .iter()
            .filter_map(slot)
            .collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_head_from_a_later_build_is_told_from_a_damaged_one() {
        let release = Release::new("web", "shop").unwrap();
        for (schema, code) in [
            ("ceremony/head/v2", Code::HeadTooNew),
            ("ceremony/head/v1", Code::HeadDamaged),
            ("ceremony/plan/v2", Code::HeadDamaged),
        ] {
            let configmap = json!({"data": {KEY: json!({"schema": schema}).to_string()}});
            assert_eq!(
                HeadSlot::of(&release, Some(&configmap))
                    .head()
                    .unwrap_err()
                    .code,
                code,
                "{schema}"
            );
        }
    }
}
