//! Running QingLong's command files on our engine.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use super::{
    format::{self, Bundle, Head, Item, Position, Report, Request, Snapshot, Transition},
    lock::ReportedManifest,
    takeover,
};
use crate::{
    cluster::Rights,
    document::{
        self, Choices, ClusterIdentity, Kind, Lock, Plan, Remarks, Stored, command::Pinned,
    },
    engine::{self, RunOptions, Session, state::ReleaseState},
    kubeconfig::AccessChoices,
    model::{Code, Error, ObjectId, ObjectRef, Release, Result, limits},
    release,
    safe_fs::PrivateDir,
    unattended::{Applied, Runner, receipt_place, require, unasked},
    workspace::{Given, PinnedContext, Workspace, pinned_inputs},
};

/// QingLong's commands name no folder for a journal, so it goes in their output's folder.
const WORKSPACE: &str = ".kubectl-ceremony";

/// A request in our terms.
struct Translation<'a> {
    request: &'a Request,
    bundle: Bundle,
    release: Release,
    /// `None` for a retirement.
    lock: Option<Stored<Lock>>,
    choices: Choices,
    workspace: PathBuf,
}

/// Each of its commands also returns the fields that a QingLong script feeds into the next one.
pub struct Translator<'a> {
    pub runner: Runner<'a>,
    /// Makes an ordinary lock of one file, at a version.
    pub lock_file: &'a dyn Fn(&Path, &str) -> Result<Stored<Lock>>,
}

impl Translator<'_> {
    fn translate<'r>(&mut self, request: &'r Request) -> Result<(Translation<'r>, PinnedContext)> {
        let manifest = self.runner.inputs.read(
            "locked manifest",
            &request.locked_manifest,
            format::MANIFEST_BYTES,
        )?;
        let report = self.runner.inputs.read_unpinned(
            "lock report",
            &request.lock_report.path,
            format::REPORT_BYTES,
        )?;
        let report = Report::parse(&report).map_err(|error| {
            error
                .about(request.lock_report.path.display())
                .with_kind(crate::model::ErrorKind::Refused)
        })?;
        pinned_inputs::check(
            "lock report",
            &request.lock_report,
            report.provenance.lock_digest,
        )?;
        let manifest = ReportedManifest {
            path: request.locked_manifest.path.to_path_buf(),
            bytes: manifest,
            report,
        };
        let (lock, bundle) = manifest.lock_and_bundle(self.lock_file)?;
        request
            .curl
            .as_ref()
            .map(|curl| self.runner.inputs.program("curl", curl))
            .transpose()?;
        let context = self
            .runner
            .inputs
            .context(&request.kubeconfig, &request.context)?;
        let access = context.pin(&AccessChoices::default()).map_err(|error| {
            error.hint("QingLong's commands cannot pin that: use a token or certificate over TLS, or --emit-command")
        })?;
        let kubectl = self.runner.inputs.kubectl(&request.kubectl)?;
        let workspace = PrivateDir::existing(request.output.folder())?
            .path()
            .join(WORKSPACE);
        let pinned_context = PinnedContext::given(Given {
            workspace: Workspace::open(Some(&workspace))?,
            context,
            kubectl,
            access,
            cluster: ClusterIdentity {
                namespace: "kube-system".into(),
                uid: request.expected_cluster_uid.clone(),
            },
            probes: BTreeMap::new(),
            concurrency: 16,
        });
        let choices = Choices {
            // `Translation::check` narrows this to what QingLong wrote.
            adopt: true,
            keep_removed: request.transition() == Transition::Rollback,
            retire: request.targets.iter().map(reference).collect(),
            ..Choices::default()
        };
        let release = Release::new(format::RELEASE_NAME, &bundle.namespace)?;
        let lock = (request.transition() != Transition::Retire).then_some(lock);
        Ok((
            Translation {
                request,
                bundle,
                release,
                lock,
                choices,
                workspace,
            },
            pinned_context,
        ))
    }

    pub fn preflight(&mut self, request: &Request) -> Result<(Stored<Plan>, Value)> {
        let (ours, pinned_context) = self.translate(request)?;
        let plan = self
            .runner
            .plan_once(&ours.workspace, &request.output, || {
                let session = self.runner.connect(pinned_context, Rights::Plan)?;
                let state = ReleaseState::read(&session, &ours.release)?;
                release::when_free(state.head())?;
                ours.check_position(&session, &state)?;
                let wanted = engine::Request::new(ours.kind(), ours.lock.as_ref(), &ours.choices);
                let plan = engine::plan(&session, &ours.release, wanted)?;
                require(
                    plan.base == state.base(),
                    "the head moved during the preflight",
                )?;
                ours.check(&plan).map(|()| plan)
            })?;
        let fields = ours.output_fields(&plan, request.expected_head);
        Ok((plan, fields))
    }

    pub fn apply(
        &mut self,
        request: &Request,
        mutation_id: &str,
        preflight: &Pinned,
    ) -> Result<(Applied, Value)> {
        let bytes = self.runner.inputs.read_unpinned(
            "preflight",
            &preflight.path,
            limits::DOCUMENT_BYTES,
        )?;
        if format::is_their_document(&bytes) {
            return Err(Error::refused(Code::CommandMismatch, "the preflight is QingLong's own, which holds no plan")
                .hint("run the preflight command again here, with a new output, and use the `preflightDigest` that it prints"));
        }
        pinned_inputs::check("preflight", preflight, crate::model::Digest::of(&bytes))?;
        let plan =
            Stored::<Plan>::parse(bytes).map_err(|error| error.about(preflight.path.display()))?;
        let (ours, pinned_context) = self.translate(request)?;
        ours.check(&plan)?;
        let place = receipt_place(&request.output, &plan)?;
        ours.lock
            .as_ref()
            .map(|lock| pinned_context.workspace.keep(lock))
            .transpose()?;
        // QingLong reads back what it wrote, and waits for no rollout. A retirement has none.
        let remarks = Remarks {
            run_id: Some(mutation_id.into()),
            ..Remarks::default()
        };
        let options = RunOptions {
            wait: ours.lock.is_none(),
            remarks,
            ..unasked()
        };
        let session = self
            .runner
            .connect(pinned_context, Rights::Write(&ours.release))?;
        let applied = self
            .runner
            .apply_once(&session, &plan, options, place, |state| {
                ours.check_position(&session, state)
            })?;
        let conclusion = &applied.conclusion;
        let mut fields = Value::Null;
        if conclusion.error.is_none() {
            fields = ours.output_fields(
                &plan,
                Position::of(std::slice::from_ref(&conclusion.receipt), None).head,
            );
            fields["receiptDigest"] = json!(conclusion.receipt.digest());
            fields["mutationId"] = mutation_id.into();
        }
        Ok((applied, fields))
    }
}

fn reference(target: &Item) -> ObjectRef {
    let ObjectId {
        namespace,
        group,
        kind,
        name,
    } = target.id();
    ObjectRef {
        namespace: Some(namespace),
        kind: if group.is_empty() {
            kind
        } else {
            format!("{kind}.{group}")
        },
        name,
    }
}

impl Translation<'_> {
    fn kind(&self) -> Kind {
        self.request.transition().kind()
    }

    /// Holds the command to the release's own receipts or, before the first, to QingLong's head.
    fn check_position(&self, session: &Session<'_>, state: &ReleaseState) -> Result<()> {
        let mut successes = Vec::new();
        state.walk(session, |receipt| {
            successes.extend(
                (receipt.outcome.is_success() && receipt.kind != Kind::Rebuild)
                    .then(|| receipt.clone()),
            );
            Ok(successes.len() < 2)
        })?;
        let taken_over = state.status().predecessor;
        let head = if taken_over.is_none() {
            takeover::head_in(&session.cluster, &self.release.namespace)?
        } else {
            None
        };
        let predecessor = taken_over.or(head.as_ref().map(Head::committed).transpose()?);
        let theirs = head.iter().flat_map(Head::inventory).map(Item::id);
        let inventory: HashSet<ObjectId> = state
            .inventory()
            .iter()
            .map(|entry| entry.object.clone())
            .chain(theirs)
            .collect();
        Position::of(&successes, predecessor.as_ref()).allows(
            self.request,
            &self.bundle,
            &inventory,
        )
    }

    /// Whether `plan` is this request's, and does nothing that QingLong would not.
    fn check(&self, plan: &Plan) -> Result<()> {
        let Request {
            kubectl,
            context,
            expected_cluster_uid,
            expected_head,
            targets,
            ..
        } = self.request;
        let taken_over = if plan.base.generation == 0 {
            plan.predecessor.as_ref()
        } else {
            None
        };
        for (what, same) in [
            (
                "lock",
                plan.release == self.release
                    && plan.lock == self.lock.as_ref().map(Stored::reference),
            ),
            (
                "transition or targets",
                plan.kind == self.kind() && plan.choices == self.choices,
            ),
            ("kubectl", plan.kubectl == kubectl.expected_digest),
            ("context", plan.target.context == *context),
            ("cluster", plan.target.cluster.uid == *expected_cluster_uid),
            (
                "head",
                taken_over.is_none_or(|head| Some(head.state_digest) == expected_head.state_digest),
            ),
        ] {
            require(same, format!("the preflight was made for another {what}"))?;
        }
        let retired: HashSet<ObjectId> = plan
            .retirements
            .iter()
            .map(|removal| removal.object.clone())
            .collect();
        let is_exact = retired == targets.iter().map(Item::id).collect();
        require(
            is_exact,
            "the targets are not exactly what would be deleted: one is gone, or is someone else's now",
        )?;
        let drifted = plan.retirements.iter().filter_map(|removal| {
            let error = Error::refused(
                Code::Drifted,
                format!("{}: {}", removal.object, removal.drift.as_ref()?),
            );
            Some(error.hint("review it, and retire it with `kubectl ceremony retire`"))
        });
        let is_foreign = |change: &&document::Change| {
            let is_theirs = change.takes_over.is_empty()
                || change
                    .takes_over
                    .iter()
                    .any(|name| name == format::FIELD_MANAGER);
            // QingLong needs its namespace before it can install, even one that the manifest has.
            change.action == document::Action::Adopt && !is_theirs && !change.object.is_namespace()
        };
        let foreign = plan.changes.iter().filter(is_foreign).map(|change| {
            Error::refused(Code::ForeignObject, format!("{} exists, and QingLong did not write it", change.object)).hint(
                "remove it, or take it over with `kubectl ceremony deploy qinglong --qinglong-report REPORT --adopt`",
            )
        });
        Error::all(drifted.chain(foreign).collect())
    }

    fn output_fields(&self, plan: &Stored<Plan>, head: Snapshot) -> Value {
        json!({
            "preflightDigest": plan.digest(),
            "transitionKind": self.request.transition(),
            "lock": self.bundle.provenance,
            "deploymentHead": head.placed(&self.release.namespace),
        })
    }
}
