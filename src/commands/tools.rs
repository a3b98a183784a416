//! `init --tool`: pinning a program other than kubectl.

use std::{path::PathBuf, sync::Arc, time::Duration};

use crate::{
    document::{Document, Stored, ToolPin},
    kubectl::{Candidate, find_program},
    model::{Code, Error, Result},
    process::{Invocation, PinnedProgram, StepLog, Unmasked},
    workspace::{Tool, Workspace},
};

/// Each tool, the arguments that make it print its version, and what that begins with.
pub const TOOLS: [(&str, &[&str], &str); 3] = [
    (
        "helm",
        &["version", "--template=helm {{.Version}}"],
        "helm v",
    ),
    ("sops", &["--version", "--disable-version-check"], "sops "),
    ("oras", &["version"], "Version:"),
];

#[derive(Clone)]
pub struct ToolChoice {
    pub name: String,
    /// `None` for the one on PATH.
    pub path: Option<PathBuf>,
}

pub fn pin_tool(
    workspace: &Workspace,
    choice: &ToolChoice,
    variables: &[String],
    repin: bool,
) -> Result<ToolPin> {
    let name = &choice.name;
    if variables
        .iter()
        .any(|name| name.is_empty() || name.contains(['=', '\0']))
    {
        return Err(Error::input(
            Code::BadVariableName,
            "--tool-env takes the name of a variable, without a value",
        )
        .hint("for example: --tool-env AWS_PROFILE"));
    }
    let earlier = if repin {
        None
    } else {
        workspace.tool_pin(name)?
    };
    let Candidate {
        path,
        digest,
        bytes,
    } = find_program(name, &format!("--tool {name}="), choice.path.clone())?;
    if earlier
        .as_ref()
        .is_some_and(|earlier| earlier.digest != digest)
    {
        return Err(Error::refused(
            Code::PinMismatch,
            format!("another {name} than {} is pinned already", path.display()),
        )
        .hint("if the change is meant, add --repin"));
    }
    workspace.keep_program(digest, &bytes)?;
    let mut pin = ToolPin {
        schema: ToolPin::SCHEMA.into(),
        name: name.clone(),
        digest,
        fingerprint: PinnedProgram::fingerprint(&bytes),
        version: String::new(),
        env: earlier
            .into_iter()
            .flat_map(|it| it.env)
            .chain(variables.iter().cloned())
            .collect(),
    };
    let tool = Tool::new(workspace, pin.clone(), Arc::new(StepLog::default()))?;
    pin.version = version(&tool)?.ok_or_else(|| {
        Error::refused(
            Code::ToolMissing,
            format!(
                "{} does not give its version as {name} does",
                path.display()
            ),
        )
        .hint(format!("name the real {name} with --tool {name}=PATH"))
    })?;
    workspace.keep_tool_pin(&Stored::new(pin.clone())?)?;
    Ok(pin)
}

/// Runs a tool, if it is pinned, and returns its version.
pub fn try_tool(workspace: &Workspace, name: &str) -> Result<Option<String>> {
    if workspace.tool_pin(name)?.is_none() {
        return Ok(None);
    }
    let version = version(&workspace.tool(name, Arc::new(StepLog::default()))?)?;
    version.map(Some).ok_or_else(|| {
        Error::refused(
            Code::ToolMissing,
            format!("the pinned {name} does not run here"),
        )
        .hint(format!("run `kubectl ceremony init --repin --tool {name}`"))
    })
}

fn version(tool: &Tool) -> Result<Option<String>> {
    let Some((_, args, start)) = TOOLS.iter().find(|(name, ..)| *name == tool.pin.name) else {
        return Ok(None);
    };
    let invocation = Invocation {
        purpose: "version",
        args: args.iter().map(ToString::to_string).collect(),
        stdin: &[],
        deadline: Duration::from_secs(30),
        mask: &Unmasked,
        cancel: None,
    };
    let finished = tool.run(Default::default(), None, &invocation)?;
    let answer = String::from_utf8_lossy(&finished.stdout);
    Ok(answer
        .strip_prefix(start)
        .and_then(|rest| rest.split_whitespace().next())
        .map(Into::into))
}
