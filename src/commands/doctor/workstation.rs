//! The checks that need no cluster.

use super::{
    checkup::{Checkup, Problem, Topic},
    repin::Repin,
};
use crate::{
    commands::tools::{TOOLS, try_tool},
    document::Pin,
    model::{Code, Digest, Error},
    process::PinnedProgram,
    safe_fs::{Authority, quoted},
    workspace::{PinnedContext, Settings, Workspace},
};

/// Returns the context if it may be contacted.
pub(super) fn examine(
    checkup: &mut Checkup,
    settings: &Settings,
    aim: &str,
) -> Option<(PinnedContext, Repin)> {
    let workspace = check_workspace(checkup, settings);
    if let Some(workspace) = &workspace {
        check_tools(checkup, workspace.as_ref());
    }
    let context = settings
        .context()
        .map_err(|error| checkup.fail(Topic::Kubeconfig, error))
        .ok()?;
    checkup.report(
        Topic::Kubeconfig,
        format_args!("context {}", context.name()),
        None,
    );
    let workspace = workspace?;
    let found = workspace
        .as_ref()
        .map_or(Ok(None), |workspace| workspace.pin(context.name()));
    let mut repin = Repin::new(
        settings,
        aim,
        &context,
        found.as_ref().ok().and_then(Option::as_ref),
    );
    let pin = match found {
        Ok(Some(pin)) => pin,
        Ok(None) => {
            let message = format!("context {} is not pinned in this workspace", context.name());
            checkup.fail(
                Topic::Pin,
                repin.first(Error::refused(Code::Unpinned, message)),
            );
            return None;
        }
        Err(error) if is_reported(&error) => return None,
        Err(error) => {
            checkup.fail(
                Topic::Pin,
                repin.anew(
                    error,
                    "check that the context leads to the right cluster, then run",
                ),
            );
            return None;
        }
    };
    check_programs(checkup, &workspace?, &pin, &mut repin);
    let moved = context
        .frozen(&pin.access)
        .err()
        .map(|error| match error.code {
            Code::PinMismatch => repin.in_same_cluster(
                error,
                "put the kubeconfig right; or, if the change is meant, run",
            ),
            _ => error.into(),
        });
    let holds = checkup.report(Topic::Pin, "the context is as it was pinned", moved);
    if !holds || repin.kubectl.is_none() {
        return None;
    }
    Some((
        PinnedContext::open(settings)
            .map_err(|error| checkup.fail(Topic::Pin, error))
            .ok()?,
        repin,
    ))
}

/// `None` if it cannot be used, and `Some(None)` if `init` has yet to make it.
fn check_workspace(checkup: &mut Checkup, settings: &Settings) -> Option<Option<Workspace>> {
    let folder = settings.dir.as_deref();
    let path = Workspace::locate(folder)
        .map_err(|error| checkup.fail(Topic::Workspace, error))
        .ok()?;
    let (opened, mut faults) = (Workspace::existing(folder), Workspace::faults(&path));
    if faults.is_empty() {
        faults.extend(opened.as_ref().err().cloned());
    }
    let yet = if matches!(opened, Ok(None)) {
        " has not been made yet"
    } else {
        ""
    };
    checkup.report(
        Topic::Workspace,
        format_args!("{}{yet}", path.display()),
        faults.into_iter().map(Problem::from),
    );
    opened.ok()
}

/// The workspace's check has named every file that is not private.
fn is_reported(error: &Error) -> bool {
    error.code == Code::FileAuthority
}

/// helm, sops and oras. None has to be pinned, but one that is must be whole, and must run.
fn check_tools(checkup: &mut Checkup, workspace: Option<&Workspace>) {
    let (mut pinned, mut problems) = (Vec::new(), Vec::new());
    for (name, ..) in TOOLS {
        match workspace.map_or(Ok(None), |workspace| try_tool(workspace, name)) {
            Ok(version) => pinned.extend(version.map(|version| format!("{name} {version}"))),
            Err(error) if is_reported(&error) => return,
            Err(error) => problems.push(Problem::from(error)),
        }
    }
    let detail = if pinned.is_empty() {
        "no other program is pinned".into()
    } else {
        pinned.join(", ")
    };
    checkup.report(Topic::Tools, detail, problems);
}

fn check_programs(checkup: &mut Checkup, workspace: &Workspace, pin: &Pin, repin: &mut Repin) {
    let verify = |digest: &Digest| {
        let path = workspace.program(*digest)?;
        PinnedProgram::verify(&path, digest, Authority::Private).map(|_| path)
    };
    let mut problems = Vec::new();
    match verify(&pin.kubectl) {
        Ok(path) => repin.kubectl = Some(path),
        Err(error) if is_reported(&error) => return,
        Err(error) => problems.push(
            repin.with_other_kubectl(error.about("the pinned kubectl"), "find out why, then run"),
        ),
    }
    for (name, digest) in &pin.probes {
        if let Some(error) = verify(digest).err().filter(|error| !is_reported(error)) {
            let flag = quoted(format!("{name}=PATH").as_ref());
            let problem = repin.in_same_cluster(error.about(format!("probe {name}")), "");
            let init = problem
                .command
                .as_deref()
                .unwrap_or("kubectl ceremony init --repin");
            let fix = format!(
                "find out why, then run `{init} --probe {flag}` with the path of that program"
            );
            problems.push(Problem {
                fix,
                command: None,
                ..problem
            });
        }
    }
    checkup.report(
        Topic::Kubectl,
        format_args!("{} {}", pin.kubectl_version, pin.kubectl),
        problems,
    );
}
