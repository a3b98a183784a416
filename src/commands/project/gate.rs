//! Fetching what the promotion gate is shown: from the earlier environment's clusters, or from exported receipts.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
    sync::{Arc, Mutex},
};

use jiff::Timestamp;

use super::clusters::Clusters;
use crate::{
    audit::Exports,
    cluster::Rights,
    document::{EarlierCluster, EarlierHistory, EarlierReceipt, Gate, Plan},
    engine::{Session, fork, state::ReleaseState},
    model::{Code, Error, Release, Result, locked},
    policy,
    project::{After, Project, Spec},
};

pub struct Earlier<'a> {
    clusters: &'a Clusters<'a>,
    exports: Option<Exports>,
    sessions: Mutex<HashMap<String, Result<Arc<Session<'a>>>>>,
}

impl<'a> Earlier<'a> {
    /// With `folder`, no earlier cluster is contacted.
    pub fn new(clusters: &'a Clusters<'a>, folder: Option<&Path>) -> Result<Self> {
        Ok(Self {
            clusters,
            exports: folder.map(Exports::read).transpose()?,
            sessions: Mutex::default(),
        })
    }

    /// The gate that the file gives release `name`, with the uid of each earlier cluster. `None` if the earlier
    /// environment skips it.
    pub fn gate(
        &self,
        project: &Project,
        after: &After,
        name: &str,
        recorded: Option<&Gate>,
    ) -> Result<Option<Gate>> {
        let mut clusters = BTreeMap::new();
        for context in &project.environment(&after.environment)?.contexts {
            if let Some(spec) = context.release(name) {
                let known = recorded.and_then(|gate| gate.clusters.get(&context.name));
                clusters.insert(
                    context.name.clone(),
                    self.cluster(after, &context.name, spec, known)?,
                );
            }
        }
        Ok((!clusters.is_empty()).then(|| Gate {
            environment: after.environment.clone(),
            clusters,
            soak: after.soak,
            max_age: after.max_age,
            signers: after.signers.clone(),
        }))
    }

    /// Across an air gap the context has no pin. Then its signed receipts say which cluster it is, or the last deploy does.
    fn cluster(
        &self,
        after: &After,
        context: &str,
        spec: &Spec,
        known: Option<&EarlierCluster>,
    ) -> Result<EarlierCluster> {
        let unpinned = match self.clusters.open(context) {
            Ok(pinned) => {
                let namespace = self.clusters.release(context, spec)?.namespace;
                return Ok(EarlierCluster {
                    uid: pinned.pin.cluster.uid,
                    namespace,
                });
            }
            Err(error) => error,
        };
        let namespace = spec.namespace.as_deref();
        let exported =
            (self.exports.as_ref()).and_then(|it| it.cluster_of(context, &spec.name, namespace));
        exported.or(known.cloned()).ok_or_else(|| match self.exports {
            Some(_) => Error::refused(Code::Promotion, format!("--after has no receipt of it from context {context}"))
                .hint(format!("deploy it to {0} first, and export with `kubectl ceremony history --env {0} --export DIR`", after.environment)),
            None => unreadable(&after.environment, unpinned),
        })
    }

    /// What there is to show the gate of `plan`. It is read afresh each time, since a rollback there may come at any moment.
    pub fn histories(&self, plan: &Plan) -> Result<Vec<EarlierHistory>> {
        let (proposed, now) = (plan.proposed_rules().after, Timestamp::now());
        let Some((gate, candidate)) = proposed
            .as_ref()
            .zip(plan.candidate())
            .filter(|_| plan.gated)
        else {
            return Ok(Vec::new());
        };
        let passes = |history: &EarlierHistory| {
            let mut gates = plan.recorded_rules.after.iter().chain([gate]);
            gates.all(|gate| policy::judge(gate, history, candidate, now).is_ok())
        };
        let mut histories = Vec::new();
        for (context, cluster) in &gate.clusters {
            let release = Release::new(&plan.release.name, &cluster.namespace)?;
            histories.push(match &self.exports {
                Some(exports) => exported_history(exports, &cluster.uid, release, passes),
                None => (self.session(context))
                    .and_then(|session| {
                        history(&session, &ReleaseState::read(&session, &release)?, passes)
                    })
                    .map_err(|error| unreadable(&gate.environment, error))?,
            });
        }
        Ok(histories)
    }

    fn session(&self, context: &str) -> Result<Arc<Session<'a>>> {
        let connect = || {
            self.clusters
                .connect(context, Rights::Read, self.clusters.observer)
                .map(Arc::new)
        };
        locked(&self.sessions)
            .entry(context.into())
            .or_insert_with(connect)
            .clone()
    }
}

fn unreadable(environment: &str, error: Error) -> Error {
    let other_way = "or bring its signed receipts, and pass --after DIR";
    let hint = match (error.code, &error.hint) {
        (Code::Unpinned, _) => {
            format!("run `kubectl ceremony init --env {environment}`, {other_way}")
        }
        (Code::ContextUnknown, _) => format!("add that context to the kubeconfig, {other_way}"),
        (_, Some(hint)) => format!("{hint}; {other_way}"),
        (_, None) => format!("try again, {other_way}"),
    };
    error
        .about(format!("the gate cannot read {environment}"))
        .hint(hint)
}

/// Returns whether an earlier receipt could still matter.
fn add(
    history: &mut EarlierHistory,
    receipt: EarlierReceipt,
    is_enough: impl Fn(&EarlierHistory) -> bool,
) -> bool {
    let is_a_setback = receipt.is_a_setback();
    history.receipts.push(receipt);
    !is_a_setback && !is_enough(history)
}

/// A release's latest receipts, as far back as it takes.
pub fn history(
    session: &Session<'_>,
    state: &ReleaseState,
    is_enough: impl Fn(&EarlierHistory) -> bool,
) -> Result<EarlierHistory> {
    // A cluster that was restored from a backup may have lost the receipt of a failure.
    fork::check(session, state)?;
    let mut history = EarlierHistory {
        cluster: session.pin.cluster.uid.clone(),
        release: state.slot.release.clone(),
        exported: false,
        unfinished: state.head().is_some_and(|head| head.holder.is_some()),
        receipts: Vec::new(),
    };
    state.walk(session, |receipt| {
        let signature = session.workspace.signature(receipt.digest())?;
        Ok(add(
            &mut history,
            policy::earlier_receipt(receipt, signature.as_deref()),
            &is_enough,
        ))
    })?;
    Ok(history)
}

fn exported_history(
    exports: &Exports,
    cluster: &str,
    release: Release,
    is_enough: impl Fn(&EarlierHistory) -> bool,
) -> EarlierHistory {
    let chain = exports.chain_of(cluster, &release);
    let mut history = EarlierHistory {
        cluster: cluster.into(),
        release,
        exported: true,
        unfinished: false,
        receipts: Vec::new(),
    };
    for receipt in chain {
        if !add(&mut history, receipt.clone(), &is_enough) {
            break;
        }
    }
    history
}
