//! Running a command file.

use std::path::Path;

use serde_json::Value;

use super::{
    audit::{Examined, examine},
    lock::lock_file,
};
use crate::{
    audit::{Audit, AuditOptions},
    cluster::Stop,
    compat::{self, Action, AnyCommand, Translator, find_inheritance},
    document::{
        Plan, Stored,
        command::{self, Operation},
    },
    engine::Observer,
    model::{Digest, Result, limits},
    safe_fs::{self, Authority},
    unattended::{Applied, Runner, check_kind, in_real_folder},
    workspace::Inputs,
};

pub struct Ran {
    pub made: Made,
    /// More fields for the JSON output, which the predecessor's scripts read; or null.
    pub compat_fields: Value,
}

pub enum Made {
    Plan(Box<Stored<Plan>>),
    Receipt(Box<Applied>),
    Audit(Box<Audit>),
}

pub fn run(path: &Path, observer: &dyn Observer, stop: &Stop) -> Result<Ran> {
    let path = in_real_folder(path)?;
    let bytes = safe_fs::read(&path, Authority::Private, limits::POLICY_BYTES)?;
    let command = AnyCommand::parse(&bytes).map_err(|error| error.about(path.display()))?;
    let mut runner = Runner {
        command: Digest::of(&bytes),
        inputs: Inputs::default(),
        observer,
        stop,
        find_inheritance,
    };
    runner
        .inputs
        .remember("command file", &path, runner.command, Authority::Private);
    let ran = match command {
        AnyCommand::Ours(command) => run_ours(runner, command.operation),
        AnyCommand::Theirs(command) => run_theirs(runner, command.action, command.retirement),
    };
    ran.map_err(|error| match &error.hint {
        Some(hint) if hint.contains("ceremony init") => {
            let hint = format!("a command file is its own pin, so make a new one; for --emit-command, first: {hint}");
            error.hint(hint)
        }
        _ => error,
    })
}

fn run_ours(mut runner: Runner<'_>, operation: Operation) -> Result<Ran> {
    let retirement = operation.is_retirement();
    let made = match operation {
        Operation::DeploymentPreflight(request) | Operation::RetirementPreflight(request) => {
            Made::Plan(Box::new(runner.preflight(&request)?))
        }
        Operation::DeploymentApply(request) | Operation::RetirementApply(request) => {
            Made::Receipt(Box::new(runner.apply(&request, retirement)?))
        }
        Operation::DeploymentAudit(request) | Operation::RetirementAudit(request) => {
            return audit(runner.inputs, &request, retirement);
        }
    };
    Ok(Ran {
        made,
        compat_fields: Value::Null,
    })
}

fn run_theirs(runner: Runner<'_>, action: Action, retirement: bool) -> Result<Ran> {
    let observer = runner.observer;
    let lock_file =
        |file: &Path, version: &str| lock_file(compat::RELEASE_NAME, file, version, None, observer);
    let mut translator = Translator {
        runner,
        lock_file: &lock_file,
    };
    match action {
        Action::Preflight(request) => {
            let (plan, compat_fields) = translator.preflight(&request)?;
            Ok(Ran {
                made: Made::Plan(Box::new(plan)),
                compat_fields,
            })
        }
        Action::Apply {
            request,
            mutation_id,
            preflight,
        } => {
            let (applied, compat_fields) = translator.apply(&request, &mutation_id, &preflight)?;
            Ok(Ran {
                made: Made::Receipt(Box::new(applied)),
                compat_fields,
            })
        }
        Action::Audit {
            apply_command,
            receipt,
        } => {
            let request = command::Audit {
                receipt,
                apply_command: Some(apply_command),
                signers: None,
            };
            audit(translator.runner.inputs, &request, retirement)
        }
    }
}

/// A receipt that is not the pinned one is a finding, not a refusal: that is what an audit is for.
fn audit(mut inputs: Inputs, request: &command::Audit, retirement: bool) -> Result<Ran> {
    let command::Audit {
        receipt,
        signers,
        apply_command,
    } = request;
    inputs.read_unpinned("receipt", &receipt.path, limits::DOCUMENT_BYTES)?;
    let command = apply_command
        .as_ref()
        .map(|file| inputs.read("apply command", file, limits::POLICY_BYTES))
        .transpose()?;
    if let Some(file) = signers {
        inputs.read("signers", file, limits::POLICY_BYTES)?;
    }
    let options = AuditOptions {
        expect: Some(receipt.expected_digest),
        signers: signers.as_ref().map(|file| file.path.to_path_buf()),
        ..AuditOptions::default()
    };
    let Examined {
        audit,
        compat_fields,
    } = examine(&receipt.path, &options, command.as_deref())?;
    for audited in &audit.receipts {
        check_kind("receipt", audited.kind, retirement)?;
    }
    inputs.check_again()?;
    Ok(Ran {
        made: Made::Audit(Box::new(audit)),
        compat_fields,
    })
}
