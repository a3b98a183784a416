//! Running the pinned helm, with a cleared environment and no plugins.

use std::{path::PathBuf, sync::Arc, time::Duration};

use crate::{
    diff::Redactor,
    model::{Code, Error, Result},
    process::{Handover, Invocation, StepLog, Withheld},
    workspace::{Tool, Workspace},
};

const DEADLINE: Duration = Duration::from_secs(600);

pub struct Helm<'a> {
    pub tool: Tool,
    /// What helm's words must not show.
    pub secrets: &'a Redactor,
    pub steps: Arc<StepLog>,
}

#[derive(Default)]
pub(super) struct Call<'a> {
    pub purpose: &'a str,
    pub args: Vec<String>,
    pub stdin: &'a [u8],
    pub variables: Vec<(&'a str, String)>,
    pub kubeconfig: Option<&'a Handover>,
    /// What to do if it fails.
    pub hint: &'a str,
}

impl<'a> Helm<'a> {
    pub fn new(workspace: &Workspace, secrets: &'a Redactor) -> Result<Self> {
        let steps = Arc::new(StepLog::default());
        Ok(Self {
            tool: workspace.tool("helm", steps.clone())?,
            secrets,
            steps,
        })
    }

    /// A path in its private folder that nothing has yet.
    pub(super) fn new_path(&self, stem: &str) -> PathBuf {
        let scratch = self.tool.scratch();
        scratch.path().join(scratch.fresh_name(stem))
    }

    pub(super) fn write(&self, stem: &str, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.new_path(stem);
        std::fs::write(&path, bytes).map_err(|cause| {
            Error::input(
                Code::FileUnwritable,
                format!("cannot write {}: {cause}", path.display()),
            )
            .hint("set TMPDIR to a folder with free space")
        })?;
        Ok(path)
    }

    /// Returns what it printed.
    pub(super) fn run(&self, call: Call<'_>) -> Result<Vec<u8>> {
        let mut variables = self.tool.variables(&[]);
        // These would aim it at a cluster, whatever its kubeconfig says.
        variables.retain(|name, _| !name.starts_with("HELM_KUBE") && !name.starts_with("KUBE"));
        variables.insert("HELM_PLUGINS".into(), self.new_path("no-plugins").into());
        // Several run at once, so Go's idle threads would only take the processor from the others.
        variables.insert("GOMAXPROCS".into(), "1".into());
        variables.extend(
            call.variables
                .into_iter()
                .map(|(name, value)| (name.into(), value.into())),
        );
        let invocation = Invocation {
            purpose: call.purpose,
            args: call.args,
            stdin: call.stdin,
            deadline: DEADLINE,
            mask: &Withheld,
            cancel: None,
        };
        let finished = self.tool.run(variables, call.kubeconfig, &invocation)?;
        let words = match finished.status {
            Some(0) => return Ok(finished.stdout),
            Some(_) => cause(&String::from_utf8_lossy(&finished.stderr)),
            None => "it took too long, or its output is past the limit for manifests".into(),
        };
        let message = format!(
            "helm cannot {}: {}",
            call.purpose,
            self.secrets.redact(&words)
        );
        Err(Error::input(Code::HelmFailed, message).hint(call.hint))
    }
}

/// From `Error:` on, without the advice to use a flag that only helm has.
fn cause(stderr: &str) -> String {
    let error = stderr
        .split_once("Error: ")
        .map_or(stderr, |(_, error)| error);
    let error = ["INSTALLATION FAILED: ", "UPGRADE FAILED: "]
        .iter()
        .fold(error, |text, start| text.trim_start_matches(start));
    let lines = error
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with("Use --debug"));
    lines.collect::<Vec<_>>().join(" ")
}
