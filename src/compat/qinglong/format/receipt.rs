//! QingLong's deployment and retirement receipts.

use serde::{Deserialize, Serialize};

use super::{
    Action, Checked, Command, Item, Transition,
    canonical::{Ordered, read_file},
    malformed,
    parts::{self, PlacedSnapshot, Retired, Step, Target, Tool},
    patterns::is_uuid,
    require,
};
use crate::{
    document::{Provenance, schema_of},
    model::{Digest, Result},
};

const DEPLOYMENT: &str = "qinglong/kubernetes-deployment-receipt@v2";
const RETIREMENT: &str = "qinglong/kubernetes-resource-retirement-receipt@v1";
const DEPLOYMENT_CLAIMS: &str = concat!(
    r#"{"catalogBoundLock":true,"clusterIdentityBound":true,"serverSideDryRun":true,"serverSideApply":true,"#,
    r#""convergenceRead":true,"deploymentHeadCas":true,"resourceInventoryClosed":true,"networkAccess":true,"#,
    r#""kubernetesMutation":true,"crossResourceAtomicity":false,"externalResultsReplayed":false,"#,
    r#""recovery":"resume_exact_transition_from_target_head","ambientHome":false,"ephemeralCache":true}"#,
);
const RETIREMENT_CLAIMS: &str = concat!(
    r#"{"catalogBoundLock":true,"clusterIdentityBound":true,"uidResourceVersionDeletePreconditions":true,"#,
    r#""deploymentHeadCas":true,"resourceInventoryClosed":true,"survivorRoleClosure":true,"#,
    r#""deletionAbsenceConfirmed":true,"networkAccess":true,"kubernetesMutation":true,"#,
    r#""crossResourceAtomicity":false,"externalResultsReplayed":false,"#,
    r#""recovery":"resume_exact_retirement_from_target_head","unixSocketProxy":true,"ambientHome":false,"#,
    r#""ephemeralCache":true}"#,
);

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Receipt {
    schema_version: u64,
    schema: String,
    pub mutation_id: String,
    pub command_digest: Digest,
    pub preflight_digest: Digest,
    #[serde(skip_serializing_if = "Option::is_none")]
    transition_kind: Option<Transition>,
    pub lock: Provenance,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retired_resources: Vec<Retired>,
    pub resource_inventory: Vec<Item>,
    pub deployment_head: PlacedSnapshot,
    pub target: Target,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<Tool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<Tools>,
    pub steps: Vec<Step>,
    verification: serde_json::Value,
    pub receipt_digest: Digest,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Tools {
    kubectl: Tool,
    curl: Tool,
    transport: String,
}

impl Receipt {
    pub fn is_its_schema(schema: &str) -> bool {
        [DEPLOYMENT, RETIREMENT].contains(&schema)
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let retirement = schema_of(bytes).is_ok_and(|schema| schema == RETIREMENT);
        let read = read_file::<Self>(bytes, if retirement { RETIREMENT } else { DEPLOYMENT });
        read.and_then(|(receipt, ordered)| receipt.check(&ordered, retirement).map(|()| receipt))
            .map_err(|why| malformed("receipt", &why))
    }

    pub fn transition(&self) -> Transition {
        self.transition_kind.unwrap_or(Transition::Retire)
    }

    pub fn kubectl(&self) -> Option<Digest> {
        self.tool
            .as_ref()
            .or(self.tools.as_ref().map(|tools| &tools.kubectl))
            .map(|tool| tool.executable_digest)
    }

    fn check(&self, ordered: &Ordered, retirement: bool) -> Checked {
        ordered.check_self_digest("receiptDigest", self.receipt_digest)?;
        require(is_uuid(&self.mutation_id), "`mutationId` is not a UUID")?;
        match (retirement, &self.tool, &self.tools) {
            (false, Some(kubectl), None)
                if self.transition() != Transition::Retire && self.retired_resources.is_empty() =>
            {
                kubectl.check("kubectl")?
            }
            (true, None, Some(tools)) if self.transition_kind.is_none() => {
                tools
                    .kubectl
                    .check("kubectl")
                    .and(tools.curl.check("curl"))?;
                require(
                    tools.transport == "owner_private_unix_socket_proxy",
                    "`tools.transport` is unknown",
                )?;
                parts::check_retired(&self.retired_resources)?;
            }
            _ => return Err("its keys are not those of its schema".into()),
        }
        let claims = if retirement {
            RETIREMENT_CLAIMS
        } else {
            DEPLOYMENT_CLAIMS
        };
        require(
            ordered.has("verification", claims),
            "`verification` is not that of a whole transition",
        )?;
        parts::check_provenance(&self.lock)?;
        parts::check_inventory(&self.resource_inventory)?;
        parts::check_steps(&self.steps, retirement)?;
        self.target.check()?;
        self.deployment_head.check()?;
        let head = self.deployment_head.snapshot;
        require(
            head.lock_digest == Some(self.lock.lock_digest),
            "its head is of another lock",
        )?;
        require(
            (head.generation == 1) == (self.transition() == Transition::Install),
            "only an install is generation 1",
        )?;
        let survives = |retired: &Retired| self.resource_inventory.contains(&retired.item);
        require(
            !self.retired_resources.iter().any(survives),
            "a retired object is still in its inventory",
        )
    }

    /// The fields in which it is not what `command` asked for. Paths do not count, so evidence may move.
    pub fn departures_from(&self, command: &Command) -> Vec<&'static str> {
        let Action::Apply {
            request,
            mutation_id,
            preflight,
        } = &command.action
        else {
            return vec!["operation"];
        };
        let curl = self
            .tools
            .as_ref()
            .map(|tools| tools.curl.executable_digest);
        let generation = self.deployment_head.snapshot.generation;
        let agreements = [
            ("commandDigest", self.command_digest == command.digest),
            ("mutationId", self.mutation_id == *mutation_id),
            (
                "preflight",
                self.preflight_digest == preflight.expected_digest,
            ),
            ("transitionKind", self.transition() == request.transition()),
            (
                "lockedManifest",
                self.lock.manifest_digest == request.locked_manifest.expected_digest,
            ),
            (
                "lockReport",
                self.lock.lock_digest == request.lock_report.expected_digest,
            ),
            (
                "kubectl",
                self.kubectl() == Some(request.kubectl.expected_digest),
            ),
            (
                "curl",
                curl == request.curl.as_ref().map(|curl| curl.expected_digest),
            ),
            (
                "kubeconfig",
                self.target.kubeconfig_digest == request.kubeconfig.expected_digest,
            ),
            ("context", self.target.context == request.context),
            (
                "expectedClusterUid",
                self.target.cluster_uid == request.expected_cluster_uid,
            ),
            (
                "expectedHead",
                request.expected_head.generation.checked_add(1) == Some(generation),
            ),
            (
                "targets",
                self.retired_resources
                    .iter()
                    .map(|retired| &retired.item)
                    .eq(&request.targets),
            ),
        ];
        agreements
            .into_iter()
            .filter(|(_, agrees)| !agrees)
            .map(|(field, _)| field)
            .collect()
    }
}
