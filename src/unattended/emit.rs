//! Writing a command file, with private copies of its inputs in its folder.

use std::path::{Path, PathBuf};

use super::runner::in_real_folder;
use crate::{
    audit::AuditOptions,
    document::{
        Document, Kind, Lock, LockRef, Plan, Stored,
        approval::Approval,
        command::{Apply, Audit, Command, Connection, ExactPath, Operation, Pinned, Preflight},
        encode,
    },
    engine::{Request, RunOptions, Session, fetch::find_lock_offline, state::ReleaseState},
    model::{Code, Digest, Error, Release, Result, limits},
    safe_fs::{self, Authority, Output, PrivateDir},
    workspace::PinnedContext,
};

pub struct Emitter {
    folder: PrivateDir,
    file: Output,
}

fn exact(path: PathBuf) -> Result<ExactPath> {
    path.try_into()
        .map_err(|why: String| Error::input(Code::Usage, why).hint("check the path"))
}

/// Named by content, so that the commands of one folder share one kubectl.
fn short_name(digest: Digest, extension: &str) -> String {
    format!("{:.16}.{extension}", digest.hex())
}

fn pinned(path: PathBuf, bytes: &[u8]) -> Result<Pinned> {
    Ok(Pinned {
        path: exact(path)?,
        expected_digest: Digest::of(bytes),
    })
}

impl Emitter {
    /// The folder is made if it is missing, and must be private.
    pub fn at(path: &Path) -> Result<Self> {
        let folder = PrivateDir::ensure(safe_fs::folder_of(path))?;
        Ok(Self {
            folder,
            file: Output::reserve(&in_real_folder(path)?)?,
        })
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// Reads the cluster, for the head to expect.
    pub fn preflight(
        &self,
        session: &Session<'_>,
        pinned_context: &PinnedContext,
        release: &Release,
        Request { lock, choices, .. }: Request<'_>,
        output: Option<&Path>,
    ) -> Result<Vec<u8>> {
        let state = if lock.is_some() {
            ReleaseState::read(session, release)
        } else {
            ReleaseState::known(session, release)
        }?;
        let running = state
            .status()
            .lock
            .filter(|running| lock.is_some_and(|lock| lock.digest() != running.digest));
        let earlier = running
            .map(|running| pinned_context.workspace.find::<Lock>(running.digest))
            .transpose()?
            .flatten();
        let request = Preflight {
            output: self.output(output, "plan.json")?,
            release: release.clone(),
            lock: lock.map(|lock| self.document(lock)).transpose()?,
            earlier_lock: earlier.map(|lock| self.document(&lock)).transpose()?,
            choices: choices.clone(),
            connection: self.connection(pinned_context)?,
            expected_head: state.base(),
            workspace: self.workspace()?,
        };
        self.write(if lock.is_some() {
            Operation::DeploymentPreflight
        } else {
            Operation::RetirementPreflight
        }(request))
    }

    pub fn apply(
        &self,
        pinned_context: &PinnedContext,
        plan: &Stored<Plan>,
        lock: Option<&Path>,
        approvals: &[Stored<Approval>],
        options: RunOptions,
        output: Option<&Path>,
    ) -> Result<Vec<u8>> {
        let copy = |wanted: &Option<LockRef>, given| {
            wanted
                .as_ref()
                .map(|wanted| {
                    self.document(&find_lock_offline(
                        &pinned_context.workspace,
                        &plan.release,
                        wanted,
                        given,
                    )?)
                })
                .transpose()
        };
        let request = Apply {
            output: self.output(output, "receipt.json")?,
            lock: copy(&plan.lock, lock)?,
            fallback_lock: copy(&plan.fallback, None)?,
            plan: self.document(plan)?,
            approvals: approvals
                .iter()
                .map(|approval| self.document(approval))
                .collect::<Result<_>>()?,
            wait: options.wait,
            timeout_millis: options.timeout.as_millis().try_into().unwrap_or(u64::MAX),
            lease_seconds: options.lease_seconds,
            break_glass: options.break_glass,
            remarks: options.remarks,
            connection: self.connection(pinned_context)?,
            expected_head: plan.base,
            workspace: self.workspace()?,
        };
        self.write(if plan.kind == Kind::Retire {
            Operation::RetirementApply
        } else {
            Operation::DeploymentApply
        }(request))
    }

    /// `bytes` are those of the receipt at `path`.
    pub fn audit(
        &self,
        path: &Path,
        bytes: &[u8],
        kind: Kind,
        options: &AuditOptions,
        apply_command: Option<&[u8]>,
    ) -> Result<Vec<u8>> {
        // An audit looks at the other files in a receipt's folder, so this one has a folder to itself.
        let folder = self
            .folder
            .subdir(&short_name(Digest::of(bytes), "evidence"))?;
        let mut receipt = pinned(folder.put("receipt.json", bytes)?, bytes)?;
        receipt.expected_digest = options.expect.unwrap_or(receipt.expected_digest);
        let signature = safe_fs::signature_path(path);
        if signature.exists() {
            folder.put(
                "receipt.json.sig",
                &safe_fs::read(&signature, Authority::Plain, limits::MIB)?,
            )?;
        }
        let signers = options
            .signers
            .as_ref()
            .map(|path| safe_fs::read(path, Authority::Trusted, limits::POLICY_BYTES));
        let request = Audit {
            receipt,
            signers: signers
                .map(|bytes| self.copy("signers", &bytes?))
                .transpose()?,
            apply_command: apply_command
                .map(|bytes| self.copy("command", bytes))
                .transpose()?,
        };
        self.write(if kind == Kind::Retire {
            Operation::RetirementAudit
        } else {
            Operation::DeploymentAudit
        }(request))
    }

    fn write(&self, operation: Operation) -> Result<Vec<u8>> {
        let bytes = encode(&Command {
            schema: Command::SCHEMA.into(),
            operation,
        })?;
        self.file.write(&bytes).map(|()| bytes)
    }

    fn copy(&self, extension: &str, bytes: &[u8]) -> Result<Pinned> {
        pinned(
            self.folder
                .put(&short_name(Digest::of(bytes), extension), bytes)?,
            bytes,
        )
    }

    fn document<T: Document>(&self, document: &Stored<T>) -> Result<Pinned> {
        self.copy(T::NOUN, document.bytes())
    }

    /// The pinned digest is written, whatever the workspace's copy has become.
    fn program(
        &self,
        pinned_context: &PinnedContext,
        digest: Digest,
        extension: &str,
    ) -> Result<Pinned> {
        let bytes = safe_fs::read(
            &pinned_context.workspace.program(digest)?,
            Authority::Private,
            limits::EXECUTABLE_BYTES,
        )?;
        let path = exact(
            self.folder
                .put_executable(&short_name(digest, extension), &bytes)?,
        )?;
        Ok(Pinned {
            path,
            expected_digest: digest,
        })
    }

    fn connection(&self, pinned_context: &PinnedContext) -> Result<Connection> {
        let pin = &pinned_context.pin;
        let (kubeconfig, access) = pinned_context.context.frozen(&pin.access)?;
        let probe = |(name, digest): (&String, &Digest)| {
            Ok((
                name.clone(),
                self.program(pinned_context, *digest, "probe")?,
            ))
        };
        Ok(Connection {
            kubectl: self.program(pinned_context, pin.kubectl, "kubectl")?,
            kubeconfig: self.copy("kubeconfig", &kubeconfig)?,
            context: pin.context.clone(),
            cluster: pin.cluster.clone(),
            access,
            probes: pin.probes.iter().map(probe).collect::<Result<_>>()?,
            concurrency: pinned_context.concurrency.try_into().unwrap_or(1),
        })
    }

    fn workspace(&self) -> Result<ExactPath> {
        exact(self.folder.path().join("workspace"))
    }

    /// Unless one is given, the output is named after the command file.
    fn output(&self, given: Option<&Path>, extension: &str) -> Result<ExactPath> {
        let path =
            given.map_or_else(|| Ok(self.path().with_extension(extension)), in_real_folder)?;
        if path == self.path() {
            return Err(
                Error::input(Code::Usage, "the command file and its output are one path")
                    .hint("choose another"),
            );
        }
        exact(Output::reserve(&path)?.path().to_owned())
    }
}
