//! The groups of flags that commands share, and what they become.

use std::{path::PathBuf, time::Duration};

use clap::{Args, ValueHint, builder::NonEmptyStringValueParser};

use super::output::{Format, ReceiptCopy};
use crate::{
    document::{Choices, Commit, Remarks, policy::Span},
    engine::RunOptions,
    model::{Code, Error, ObjectRef, Result},
    process::SigningKey,
    render::Terminal,
    safe_fs::quoted,
    workspace::Settings,
};

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// The kubeconfig file, in place of $KUBECONFIG or ~/.kube/config
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context; `verify` and `report` take several
    #[arg(long = "context", global = true, value_name = "CONTEXT", value_parser = NonEmptyStringValueParser::new())]
    pub contexts: Vec<String>,
    /// The release's home namespace [default: the context's]
    #[arg(short, long, global = true, value_parser = NonEmptyStringValueParser::new())]
    pub namespace: Option<String>,
    /// The workspace [default: $XDG_STATE_HOME/kubectl-ceremony]
    #[arg(long, global = true, env = "CEREMONY_DIR", hide_env_values = true, value_hint = ValueHint::DirPath)]
    dir: Option<std::ffi::OsString>,
    /// The project file, for --env [default: ceremony.yaml in this folder or above]
    #[arg(long, global = true, value_name = "FILE")]
    pub project: Option<PathBuf>,
    /// A private key of age or SSH, for locks that are encrypted
    #[arg(long = "identity", global = true, value_name = "FILE")]
    pub identities: Vec<PathBuf>,
    /// What goes to stdout
    #[arg(
        short,
        long,
        global = true,
        value_name = "FORMAT",
        default_value = "text"
    )]
    pub output: Format,
    /// The most requests to have in flight; a quarter as many kubectl write at once, and fewer of both after a 429
    #[arg(long, global = true, value_name = "N", default_value_t = 32, value_parser = clap::value_parser!(u8).range(1..=64))]
    concurrency: u8,
}

impl Globals {
    pub fn settings(&self) -> Result<Settings> {
        match &self.contexts[..] {
            [] | [_] => Ok(self.settings_for(self.contexts.first())),
            _ => Err(Error::input(
                Code::Usage,
                "only `verify` and `report` take more than one --context",
            )
            .hint("run it once for each")),
        }
    }

    /// The flags that a suggested command needs, to reach the same cluster from the same workspace and project.
    pub fn aim(&self) -> String {
        self.aiming_flags().concat()
    }

    /// The same, one by one. Of several contexts, none is named.
    pub fn aiming_flags(&self) -> Vec<String> {
        let context = if let [only] = &self.contexts[..] {
            Some(only)
        } else {
            None
        };
        let project = self
            .project
            .iter()
            .map(|file| format!(" --project {}", quoted(file)));
        let mut flags = self.settings_for(context).aiming_flags();
        flags.extend(project);
        flags
    }

    pub fn settings_for(&self, context: Option<&String>) -> Settings {
        Settings {
            kubeconfig: self.kubeconfig.clone(),
            context: context.cloned(),
            namespace: self.namespace.clone(),
            dir: self
                .dir
                .as_ref()
                .filter(|dir| !dir.is_empty())
                .map(PathBuf::from),
            concurrency: self.concurrency.into(),
            identities: self.identities.clone(),
        }
    }
}

/// What `--force-conflicts` without a value stands for.
const EVERY_OBJECT: &str = "*/*";

#[derive(Args)]
pub struct ChoiceFlags {
    /// Create the home namespace if it is missing
    #[arg(long)]
    create_namespace: bool,
    /// Take over objects that exist and belong to no release
    #[arg(long)]
    adopt: bool,
    /// Take back fields that another manager owns: in this object, or without a value in all
    #[arg(long, value_name = "OBJECT", num_args = 0..=1, require_equals = true, default_missing_value = EVERY_OBJECT)]
    force_conflicts: Vec<ObjectRef>,
    /// Remove the fields that people added with kubectl, which `verify --strict` finds
    #[arg(long)]
    remove_added: bool,
    /// Delete and recreate this object if its change is to an immutable field, or it is a failed Job
    #[arg(long, value_name = "OBJECT")]
    replace: Vec<ObjectRef>,
    /// Delete what left the manifests, once the rollout is proved
    #[arg(long, conflicts_with = "keep_removed")]
    retire_removed: bool,
    /// Keep what left the manifests; only `retire` then deletes it
    #[arg(long)]
    keep_removed: bool,
    /// Allow deleting this protected object; KIND/* covers a kind
    #[arg(long, value_name = "OBJECT")]
    allow_protected: Vec<ObjectRef>,
    /// If the ceremony fails, restore the last lock that succeeded
    #[arg(long)]
    rollback_on_failure: bool,
    /// Let the lock's rules replace the recorded ones under gitops; break-glass then excuses no approval
    #[arg(long)]
    change_rules: bool,
    /// Keep the values that the chart generated earlier, such as passwords, although it or its values have changed
    #[arg(long, conflicts_with = "regenerate")]
    keep_generated: bool,
    /// Replace the values that the chart generates, but for those that it looks up
    #[arg(long)]
    regenerate: bool,
    /// Run no Helm hook
    #[arg(long)]
    no_hooks: bool,
    /// Prove the rollout and make a receipt even if nothing changes
    #[arg(long)]
    prove_again: bool,
}

impl ChoiceFlags {
    pub fn choices(self) -> Choices {
        let (all, some): (Vec<_>, Vec<_>) = (self.force_conflicts.into_iter())
            .partition(|object| object.to_string() == EVERY_OBJECT);
        Choices {
            create_namespace: self.create_namespace,
            adopt: self.adopt,
            force_conflicts: !all.is_empty(),
            force_conflicts_of: some,
            remove_added: self.remove_added,
            replace: self.replace,
            retire_removed: self.retire_removed,
            keep_removed: self.keep_removed,
            allow_protected: self.allow_protected,
            rollback_on_failure: self.rollback_on_failure,
            change_rules: self.change_rules,
            keep_generated: self.keep_generated,
            regenerate: self.regenerate,
            no_hooks: self.no_hooks,
            prove_again: self.prove_again,
            ..Choices::default()
        }
    }
}

fn remark(text: &str) -> Result<String, String> {
    if text.trim().is_empty() || text.len() > 2000 {
        Err("give between 1 and 2000 bytes of text".into())
    } else {
        Ok(text.into())
    }
}

#[derive(Args)]
pub struct CommitFlag {
    /// The commit to record, marked as claimed [default: what git shows]
    #[arg(long, value_name = "ID", value_parser = commit_id)]
    commit: Option<String>,
}

impl CommitFlag {
    pub fn claimed(self) -> Option<Commit> {
        self.commit.map(Commit::claimed)
    }
}

fn commit_id(text: &str) -> Result<String, String> {
    if (1..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic()) {
        Ok(text.into())
    } else {
        Err("give up to 64 ASCII characters with no spaces, such as what `git rev-parse HEAD` prints".into())
    }
}

#[derive(Args)]
pub struct RecordFlags {
    /// Also write the receipt here, or a project's into this folder; never replaces a file
    #[arg(long, value_name = "FILE")]
    receipt: Option<PathBuf>,
    /// Sign the receipt with this SSH key
    #[arg(long, value_name = "KEY")]
    sign_key: Option<PathBuf>,
    /// Why, for the receipt
    #[arg(long, value_name = "TEXT", value_parser = remark)]
    pub reason: Option<String>,
    /// A ticket to record
    #[arg(long, value_name = "ID", value_parser = remark)]
    ticket: Option<String>,
    /// A trace id to record
    #[arg(long, value_name = "ID", value_parser = remark)]
    trace_id: Option<String>,
    /// A pipeline run to record
    #[arg(long, value_name = "ID", value_parser = remark)]
    run_id: Option<String>,
    /// How long another workstation must see this process silent before it may take over
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u32).range(3..=600))]
    lease: u32,
}

impl RecordFlags {
    /// Finds out now whether the receipt can be signed and copied.
    pub fn options(self, timeout: Duration) -> Result<(RunOptions, Option<ReceiptCopy>)> {
        let copy = self
            .receipt
            .map(|path| ReceiptCopy::reserve(&path, self.sign_key.is_some()))
            .transpose()?;
        let options = RunOptions {
            timeout,
            wait: true,
            lease_seconds: self.lease,
            ask: false,
            full: false,
            commit: None,
            checkout: None,
            break_glass: None,
            approvals: Vec::new(),
            index: None,
            earlier: Vec::new(),
            signer: self
                .sign_key
                .as_deref()
                .map(SigningKey::tried)
                .transpose()?,
            remarks: Remarks {
                reason: self.reason,
                ticket: self.ticket,
                trace_id: self.trace_id,
                run_id: self.run_id,
                command: None,
            },
        };
        Ok((options, copy))
    }
}

#[derive(Args)]
pub struct RunFlags {
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// How long to wait for the rollout, and for the proof of absence
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    timeout: Span,
    /// Do not wait for the rollout; the outcome is applied_unverified
    #[arg(long)]
    pub no_wait: bool,
    /// Stand in for missing approvals, the gitops rule and the promotion gate, on the record
    #[arg(long, value_name = "REASON", value_parser = remark)]
    pub break_glass: Option<String>,
    /// Fold nothing in the plan that is shown
    #[arg(long)]
    pub full: bool,
    #[command(flatten)]
    record: RecordFlags,
}

impl RunFlags {
    /// A project has many receipts, so `--receipt` names a folder.
    pub fn take_receipt(&mut self) -> Option<PathBuf> {
        self.record.receipt.take()
    }

    pub fn options(self, confirmed: bool) -> Result<(RunOptions, Option<ReceiptCopy>)> {
        let (options, copy) = self.record.options(self.timeout.duration())?;
        Ok((
            RunOptions {
                wait: !self.no_wait,
                ask: !self.yes && !confirmed,
                full: self.full,
                break_glass: self.break_glass,
                ..options
            },
            copy,
        ))
    }
}

pub fn check_can_ask(ask: bool) -> Result<()> {
    if !ask || Terminal::is_interactive() {
        return Ok(());
    }
    Err(Error::refused(Code::ConfirmationNeeded, "there is no terminal to ask on")
        .hint("pass --yes; or save a plan with --out, review it, and pass its digest to `apply --confirm`"))
}

/// Without --env, a command works on one release.
pub fn only_name(names: &[String]) -> Result<&str> {
    match names {
        [name] => Ok(name),
        _ => Err(Error::input(
            Code::Usage,
            format!("{} names are given, and one is needed", names.len()),
        )
        .hint("name one release; each file needs its own -f, and several releases need --env")),
    }
}
