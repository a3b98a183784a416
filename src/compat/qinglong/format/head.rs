//! The head that QingLong keeps in a namespace that it manages.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Checked, HEAD_NAME, Item, Transition,
    canonical::Ordered,
    parts::{self, PlacedSnapshot, Retired, Step, Target, Tool},
    patterns::is_uuid,
    require,
};
use crate::{
    document::{Deployed, Predecessor, Provenance, command::exactly},
    model::{Code, Digest, Error, Json, Result, word},
};

const SCHEMA: &str = "qinglong/kubernetes-deployment-head@v2";
const EVIDENCE_SCHEMA: &str = "qinglong/kubernetes-deployment-evidence@v1";
const EVIDENCE_KEYS: [&str; 7] = [
    "generation",
    "transition",
    "previous",
    "planned",
    "target",
    "tool",
    "steps",
];

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Head {
    #[serde(skip)]
    namespace: String,
    schema_version: u64,
    schema: String,
    phase: String,
    generation: u64,
    transition: Begun,
    previous: Option<Deployment>,
    planned: Planned,
    target: Target,
    tool: Tool,
    steps: Vec<Step>,
    deployment: Option<Deployment>,
    state_digest: Digest,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Begun {
    kind: Transition,
    mutation_id: String,
    command_digest: Digest,
    preflight_digest: Digest,
    expected_head: PlacedSnapshot,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    retirements: Vec<Retired>,
    #[serde(skip_serializing_if = "Option::is_none")]
    curl_executable_digest: Option<Digest>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Planned {
    lock: Provenance,
    resources: Vec<Item>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Deployment {
    deployment_digest: Digest,
    lock: Provenance,
    resources: Vec<Item>,
}

impl Deployment {
    fn in_brief(&self) -> Deployed {
        let version = self.lock.release.version.clone();
        Deployed {
            lock_digest: self.lock.lock_digest,
            version,
            objects: self.resources.len(),
        }
    }
}

impl Head {
    pub fn of(configmap: &Value) -> Result<Self> {
        let (bytes, namespace) = (
            configmap.text("/data/head.json").as_bytes(),
            configmap.text("/metadata/namespace"),
        );
        let read = || {
            let ordered = Ordered::parse(bytes)?;
            ordered.check_schema(SCHEMA)?;
            let head = Self {
                namespace: namespace.into(),
                ..exactly(bytes)?
            };
            head.check(&ordered).map(|()| head)
        };
        read().map_err(|why: String| {
            Error::refused(
                Code::QinglongHeadDamaged,
                format!("QingLong's head ({namespace}/{HEAD_NAME}) is not sound: {why}"),
            )
            .hint("restore that ConfigMap; or delete it, and --adopt takes over the lock's objects only")
        })
    }

    fn check(&self, ordered: &Ordered) -> Checked {
        ordered.check_self_digest("stateDigest", self.state_digest)?;
        let (begun, retirement) = (&self.transition, self.transition.kind == Transition::Retire);
        require(
            self.generation > 0 && is_uuid(&begun.mutation_id),
            "its generation or `mutationId` is impossible",
        )?;
        let fits = begun.curl_executable_digest.is_some() == retirement
            && begun.retirements.is_empty() != retirement;
        require(fits, "its transition has the keys of another kind")?;
        retirement
            .then(|| parts::check_retired(&begun.retirements))
            .transpose()?;
        begun
            .expected_head
            .check()
            .and(self.target.check())
            .and(self.tool.check("kubectl"))?;
        let earlier = self
            .previous
            .iter()
            .map(|previous| (&previous.lock, &previous.resources));
        for (lock, resources) in earlier.chain([(&self.planned.lock, &self.planned.resources)]) {
            parts::check_provenance(lock).and(parts::check_inventory(resources))?;
        }
        match (self.phase.as_str(), &self.deployment) {
            ("applying", None) if self.steps.is_empty() => Ok(()),
            ("committed", Some(done)) => {
                parts::check_steps(&self.steps, retirement)?;
                let as_planned =
                    done.lock == self.planned.lock && done.resources == self.planned.resources;
                require(as_planned, "what it deployed is not what it planned")?;
                let evidence = ordered.excerpt(EVIDENCE_SCHEMA, &EVIDENCE_KEYS).digest();
                require(
                    evidence == done.deployment_digest,
                    "`deploymentDigest` does not fit its evidence",
                )
            }
            _ => Err("its phase and its deployment do not fit together".into()),
        }
    }

    /// What the last transition left, or would leave.
    pub fn inventory(&self) -> &[Item] {
        &self.planned.resources
    }

    /// Refuses a transition that is unfinished: nobody knows which objects it has written.
    pub fn committed(&self) -> Result<Predecessor> {
        let done = self.deployment.as_ref().ok_or_else(|| {
            let Begun { kind, mutation_id, .. } = &self.transition;
            let (kind, namespace) = (word(kind), &self.namespace);
            Error::refused(
                Code::QinglongUnfinished,
                format!("QingLong's {kind} in namespace {namespace} is unfinished (mutation {mutation_id})"),
            )
            .hint("finish it first: run its apply command again with QingLong's own program")
        })?;
        Ok(Predecessor {
            namespace: self.namespace.clone(),
            generation: self.generation,
            deployment_digest: done.deployment_digest,
            state_digest: self.state_digest,
            active: done.in_brief(),
            previous: self.previous.as_ref().map(Deployment::in_brief),
        })
    }
}
