//! Running our own command files.

use std::{path::Path, time::Duration};

use serde_json::Value;

use super::{Made, Ran, Runner, check_kind, repeat::receipt_place, require};
use crate::{
    cluster::Rights,
    commands::find_inheritance,
    document::{
        Base, Kind, Lock, Plan, Stored,
        approval::Approval,
        command::{Apply, Connection, Operation, Pinned, Preflight},
    },
    engine::{self, Request, RunOptions, Session, state::ReleaseState},
    model::{Code, Error, Result},
    workspace::{Given, PinnedContext, Workspace},
};

impl<'a> Runner<'a> {
    pub(super) fn native(&mut self, operation: Operation) -> Result<Ran> {
        let retirement = operation.is_retirement();
        let made = match operation {
            Operation::DeploymentPreflight(request) | Operation::RetirementPreflight(request) => {
                self.preflight(&request)?
            }
            Operation::DeploymentApply(request) | Operation::RetirementApply(request) => {
                self.apply(&request, retirement)?
            }
            Operation::DeploymentAudit(request) | Operation::RetirementAudit(request) => {
                return self.audit(
                    retirement,
                    &request.receipt,
                    request.apply_command.as_ref(),
                    request.signers.as_ref(),
                );
            }
        };
        Ok(Ran { made, old_names: Value::Null })
    }

    fn pinned_context(&mut self, connection: &Connection, workspace: &Path) -> Result<PinnedContext> {
        let Connection { kubectl, kubeconfig, context, cluster, access, probes, concurrency } = connection;
        let (context, kubectl) = (self.inputs.context(kubeconfig, context)?, self.inputs.kubectl(kubectl)?);
        let workspace = Workspace::open(Some(workspace))?;
        for (name, probe) in probes {
            workspace.keep_program(probe.expected_digest, &self.inputs.program(&format!("probe {name}"), probe)?)?;
        }
        Ok(PinnedContext::given(Given {
            workspace,
            context,
            kubectl,
            access: access.clone(),
            cluster: cluster.clone(),
            probes: probes.iter().map(|(name, probe)| (name.clone(), probe.expected_digest)).collect(),
            concurrency: (*concurrency).into(),
        }))
    }

    /// To be called once every input has been read.
    pub(super) fn connect(&self, pinned_context: PinnedContext, rights: Rights<'_>) -> Result<Session<'a>> {
        let mut session = Session::connect(pinned_context, rights, self.observer, self.stop, find_inheritance)?;
        session.inputs = self.inputs.clone();
        Ok(session)
    }

    fn lock(&mut self, name: &str, file: Option<&Pinned>) -> Result<Option<Stored<Lock>>> {
        file.map(|file| self.inputs.document(name, file)).transpose()
    }

    fn preflight(&mut self, request: &Preflight) -> Result<Made> {
        let lock = self.lock("lock", request.lock.as_ref())?;
        let earlier = self.lock("earlier lock", request.earlier_lock.as_ref())?;
        let pinned_context = self.pinned_context(&request.connection, &request.workspace)?;
        earlier.map(|earlier| pinned_context.workspace.keep(&earlier)).transpose()?;
        let plan = self.plan_once(&request.workspace, &request.output, || {
            let session = self.connect(pinned_context, Rights::Plan)?;
            check_head(ReleaseState::read(&session, &request.release)?.base(), request.expected_head)?;
            let kind = if lock.is_some() { Kind::Deploy } else { Kind::Retire };
            let wanted = Request { kind, lock: lock.as_ref(), choices: &request.choices };
            let plan = engine::plan(&session, &request.release, wanted)?;
            check_head(plan.base, request.expected_head).map(|()| plan)
        })?;
        Ok(Made::Plan(Box::new(plan)))
    }

    fn apply(&mut self, request: &Apply, retirement: bool) -> Result<Made> {
        let plan: Stored<Plan> = self.inputs.document("plan", &request.plan)?;
        let lock = self.lock("lock", request.lock.as_ref())?;
        let fallback = self.lock("fallback lock", request.fallback_lock.as_ref())?;
        let approval = |file| Ok(Approval::clone(&*self.inputs.document::<Approval>("approval", file)?));
        let approvals = request.approvals.iter().map(approval).collect::<Result<_>>()?;
        check_kind("plan", plan.kind, retirement)?;
        require(plan.lock == lock.as_ref().map(Stored::reference), "the lock is not the plan's")?;
        require(plan.base == request.expected_head, "the plan was not made at the `expectedHead`")?;
        let place = receipt_place(&request.output, &plan)?;
        let pinned_context = self.pinned_context(&request.connection, &request.workspace)?;
        lock.iter().chain(&fallback).try_for_each(|lock| pinned_context.workspace.keep(lock).map(drop))?;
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
        let conclusion = self.apply_once(&session, &plan, options, place, |_| Ok(()))?;
        Ok(Made::Receipt(Box::new(conclusion), session.workspace.clone()))
    }
}

/// Keeps a deadline within what a clock can hold.
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 24 * 3600);

/// A command file is its own consent.
pub(super) fn unasked() -> RunOptions {
    RunOptions {
        timeout: Duration::from_secs(300),
        wait: true,
        lease_seconds: 30,
        ask: false,
        break_glass: None,
        approvals: Vec::new(),
        signer: None,
        remarks: Default::default(),
    }
}

fn check_head(found: Base, expected: Base) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    let shown =
        |base: Base| format!("generation {} ({})", base.generation, base.receipt.map_or("none".into(), String::from));
    let message = format!("the head is at {}, and the `expectedHead` is {}", shown(found), shown(expected));
    Err(Error::refused(Code::UnexpectedHead, message)
        .hint("see what moved it with `kubectl ceremony history`, then emit the command again"))
}
