//! Running our own command files.

use std::{path::Path, time::Duration};

use super::{
    repeat::{Applied, receipt_place},
    runner::{Runner, check_kind, require, unasked},
};
use crate::{
    cluster::Rights,
    document::{
        Base, Kind, Lock, Plan, Stored,
        approval::Approval,
        command::{Apply, Connection, Pinned, Preflight},
    },
    engine::{self, Request, RunOptions, state::ReleaseState},
    model::{Code, Error, Result},
    workspace::{Given, PinnedContext, Workspace},
};

impl Runner<'_> {
    fn pinned_context(
        &mut self,
        connection: &Connection,
        workspace: &Path,
    ) -> Result<PinnedContext> {
        let Connection {
            kubectl,
            kubeconfig,
            context,
            cluster,
            access,
            probes,
            concurrency,
        } = connection;
        let (context, kubectl) = (
            self.inputs.context(kubeconfig, context)?,
            self.inputs.kubectl(kubectl)?,
        );
        let workspace = Workspace::open(Some(workspace))?;
        for (name, probe) in probes {
            workspace.keep_program(
                probe.expected_digest,
                &self.inputs.program(&format!("probe {name}"), probe)?,
            )?;
        }
        Ok(PinnedContext::given(Given {
            workspace,
            context,
            kubectl,
            access: access.clone(),
            cluster: cluster.clone(),
            probes: probes
                .iter()
                .map(|(name, probe)| (name.clone(), probe.expected_digest))
                .collect(),
            concurrency: (*concurrency).into(),
        }))
    }

    fn lock(&mut self, name: &str, file: Option<&Pinned>) -> Result<Option<Stored<Lock>>> {
        file.map(|file| self.inputs.document(name, file))
            .transpose()
    }

    pub fn preflight(&mut self, request: &Preflight) -> Result<Stored<Plan>> {
        let lock = self.lock("lock", request.lock.as_ref())?;
        let earlier = self.lock("earlier lock", request.earlier_lock.as_ref())?;
        let pinned_context = self.pinned_context(&request.connection, &request.workspace)?;
        earlier
            .map(|earlier| pinned_context.workspace.keep(&earlier))
            .transpose()?;
        self.plan_once(&request.workspace, &request.output, || {
            let session = self.connect(pinned_context, Rights::Plan)?;
            check_head(
                ReleaseState::read(&session, &request.release)?.base(),
                request.expected_head,
            )?;
            let kind = if lock.is_some() {
                Kind::Deploy
            } else {
                Kind::Retire
            };
            let wanted = Request::new(kind, lock.as_ref(), &request.choices);
            let plan = engine::plan(&session, &request.release, wanted)?;
            check_head(plan.base, request.expected_head).map(|()| plan)
        })
    }

    pub fn apply(&mut self, request: &Apply, retirement: bool) -> Result<Applied> {
        let plan: Stored<Plan> = self.inputs.document("plan", &request.plan)?;
        let lock = self.lock("lock", request.lock.as_ref())?;
        let fallback = self.lock("fallback lock", request.fallback_lock.as_ref())?;
        let approval = |file| {
            Ok(Approval::clone(
                &*self.inputs.document::<Approval>("approval", file)?,
            ))
        };
        let approvals = request
            .approvals
            .iter()
            .map(approval)
            .collect::<Result<_>>()?;
        check_kind("plan", plan.kind, retirement)?;
        require(
            plan.lock == lock.as_ref().map(Stored::reference),
            "the lock is not the plan's",
        )?;
        require(
            plan.base == request.expected_head,
            "the plan was not made at the `expectedHead`",
        )?;
        let place = receipt_place(&request.output, &plan)?;
        let pinned_context = self.pinned_context(&request.connection, &request.workspace)?;
        lock.iter()
            .chain(&fallback)
            .try_for_each(|lock| pinned_context.workspace.keep(lock).map(drop))?;
        let options = RunOptions {
            timeout: Duration::from_millis(request.timeout_millis).min(LONGEST_WAIT),
            wait: request.wait,
            lease_seconds: request.lease_seconds,
            break_glass: request.break_glass.clone(),
            approvals,
            remarks: request.remarks.clone(),
            ..unasked()
        };
        let session = self.connect(pinned_context, Rights::Write(&plan.release))?;
        self.apply_once(&session, &plan, options, place, |_| Ok(()))
    }
}

/// Keeps a deadline within what a clock can hold.
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 24 * 3600);

fn check_head(found: Base, expected: Base) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    let shown = |base: Base| {
        format!(
            "generation {} ({})",
            base.generation,
            base.receipt.map_or("none".into(), String::from)
        )
    };
    let message = format!(
        "the head is at {}, and the `expectedHead` is {}",
        shown(found),
        shown(expected)
    );
    Err(Error::refused(Code::UnexpectedHead, message)
        .hint("see what moved it with `kubectl ceremony history`, then emit the command again"))
}
