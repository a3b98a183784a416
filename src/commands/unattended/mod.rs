//! Command files: the same engine, given everything by path and digest, so that nothing ambient has a say.

mod emit;

mod native;
mod repeat;
mod translate;

use std::path::Path;

pub use emit::Emitter;

use serde_json::Value;

use super::{
    Audit, AuditOptions,
    audit::{AnyCommand, Examined, examine},
};
use crate::{
    cluster::Stop,
    document::{Kind, Plan, Stored, command::Pinned},
    engine::{Conclusion, Observer},
    model::{Code, Digest, Error, Result, limits},
    safe_fs::{self, Authority},
    workspace::{Inputs, Workspace},
};

pub struct Ran {
    pub made: Made,
    /// What a QingLong script feeds into its next command, or null.
    pub old_names: Value,
}

pub enum Made {
    Plan(Box<Stored<Plan>>),
    Receipt(Box<Conclusion>, Workspace),
    Audit(Box<Audit>),
}

/// One run of one command file.
struct Runner<'a> {
    command: Digest,
    inputs: Inputs,
    observer: &'a dyn Observer,
    stop: &'a Stop,
}

pub fn run(path: &Path, observer: &dyn Observer, stop: &Stop) -> Result<Ran> {
    let path = in_real_folder(path)?;
    let bytes = safe_fs::read(&path, Authority::Private, limits::POLICY_BYTES)?;
    let command = AnyCommand::parse(&bytes).map_err(|error| error.about(path.display()))?;
    let mut runner = Runner { command: Digest::of(&bytes), inputs: Inputs::default(), observer, stop };
    runner.inputs.remember("command file", &path, runner.command, Authority::Private);
    let ran = match command {
        AnyCommand::Ours(command) => runner.native(command.operation),
        AnyCommand::QingLong(command) => runner.translated(command),
    };
    ran.map_err(|error| match &error.hint {
        Some(hint) if hint.contains("ceremony init") => {
            let hint = format!("a command file is its own pin, so make a new one; for --emit-command, first: {hint}");
            error.hint(hint)
        }
        _ => error,
    })
}

/// The folder may be reached through links, as `/tmp` is on macOS. The file itself may not be one.
fn in_real_folder(path: &Path) -> Result<std::path::PathBuf> {
    let missing = |cause: std::io::Error| {
        Error::input(Code::FileMissing, format!("cannot find the folder of {}: {cause}", path.display()))
            .hint("check the path")
    };
    let path = std::path::absolute(path).map_err(missing)?;
    match path.parent().zip(path.file_name()) {
        Some((folder, name)) => Ok(folder.canonicalize().map_err(missing)?.join(name)),
        None => {
            Err(Error::input(Code::Usage, format!("{} does not name a file", path.display())).hint("check the path"))
        }
    }
}

impl Runner<'_> {
    /// A receipt that is not the pinned one is a finding, not a refusal: that is what an audit is for.
    fn audit(
        &mut self,
        retirement: bool,
        receipt: &Pinned,
        apply_command: Option<&Pinned>,
        signers: Option<&Pinned>,
    ) -> Result<Ran> {
        self.inputs.read_unpinned("receipt", &receipt.path, limits::DOCUMENT_BYTES)?;
        let command =
            apply_command.map(|file| self.inputs.read("apply command", file, limits::POLICY_BYTES)).transpose()?;
        signers.map(|file| self.inputs.read("signers", file, limits::POLICY_BYTES)).transpose()?;
        let (expect, signers) = (Some(receipt.expected_digest), signers.map(|file| file.path.to_path_buf()));
        let options = AuditOptions { expect, signers, ..AuditOptions::default() };
        let Examined { audit, old_names } = examine(&receipt.path, &options, command.as_deref())?;
        audit.receipts.iter().try_for_each(|audited| check_kind("receipt", audited.kind, retirement))?;
        self.inputs.check_again()?;
        Ok(Ran { made: Made::Audit(Box::new(audit)), old_names })
    }
}

fn check_kind(noun: &str, kind: Kind, retirement: bool) -> Result<()> {
    let (is, wanted) = if retirement { ("deployment", "retirement") } else { ("retirement", "deployment") };
    require((kind == Kind::Retire) == retirement, format!("the {noun} is of a {is}, and the operation of a {wanted}"))
}

/// For a command whose parts do not belong together.
fn require(holds: bool, otherwise: impl Into<String>) -> Result<()> {
    if holds {
        return Ok(());
    }
    Err(Error::refused(Code::CommandMismatch, otherwise).hint("make the command file again, from one preflight"))
}
