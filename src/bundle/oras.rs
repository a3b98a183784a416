//! Running the pinned oras, and turning its failures into errors that hold no credentials.

use std::{collections::BTreeMap, ffi::OsString, path::Path, sync::Arc, time::Duration};

use crate::{
    cluster::Stop,
    model::{Code, Error, Result, limits},
    process::{Finished, StepLog, Stream, not_started},
    safe_fs::{self, Authority},
    source::helm::RegistryAccess,
    workspace::{Tool, Workspace},
};

/// These lead it to the user's credentials, their helpers, the system's authorities and a proxy.
const VARIABLES: [&str; 11] = [
    "HOME",
    "DOCKER_CONFIG",
    "PATH",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "https_proxy",
    "http_proxy",
    "no_proxy",
];
const PATIENCE: Duration = Duration::from_secs(300);
/// A transfer that is slower than this, after `PATIENCE`, is given up.
const BYTES_A_SECOND: u64 = 20_000;

pub struct Oras {
    tool: Tool,
    flags: Vec<String>,
    variables: BTreeMap<String, OsString>,
    stop: Stop,
}

impl Oras {
    pub fn new(workspace: &Workspace, access: &RegistryAccess, stop: &Stop) -> Result<Self> {
        let mut flags = Vec::new();
        // Left to itself, it takes localhost for a registry without TLS.
        if access.plain_http || access.ca_file.is_some() {
            flags.push(format!("--plain-http={}", access.plain_http));
        }
        for (flag, path) in [
            ("ca-file", &access.ca_file),
            ("registry-config", &access.config),
        ] {
            flags.extend(
                path.as_deref()
                    .map(|path| file_flag(flag, path))
                    .transpose()?,
            );
        }
        let tool = workspace.tool("oras", Arc::new(StepLog::default()))?;
        Ok(Self {
            variables: tool.variables(&VARIABLES),
            tool,
            flags,
            stop: stop.clone(),
        })
    }

    /// `pump` feeds or drains `stream`, which carries about `bytes`, while oras runs.
    pub fn run<T: Send>(
        &self,
        args: &[&str],
        stream: Stream,
        bytes: u64,
        pump: impl FnOnce() -> T + Send,
    ) -> Result<(Finished, T)> {
        self.stop.check()?;
        let args: Vec<String> = args
            .iter()
            .map(ToString::to_string)
            .chain(self.flags.clone())
            .collect();
        let child = self.tool.stream(self.variables.clone(), &args, stream)?;
        let deadline = PATIENCE + Duration::from_secs(bytes / BYTES_A_SECOND);
        let (finished, pumped) = std::thread::scope(|scope| {
            let pumping = scope.spawn(pump);
            (
                child.finish(deadline, Some(self.stop.asked())),
                pumping.join(),
            )
        });
        self.stop.check()?;
        Ok((
            finished.map_err(|cause| not_started("oras", &cause))?,
            pumped.unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        ))
    }
}

/// oras takes a file that is missing for an empty one.
fn file_flag(flag: &str, path: &Path) -> Result<String> {
    safe_fs::read(path, Authority::Regular, limits::KUBECONFIG_BYTES)?;
    Ok(format!("--{flag}={}", path.display()))
}

pub fn is_not_found(finished: &Finished) -> bool {
    let said = String::from_utf8_lossy(&finished.stderr);
    finished.status == Some(1)
        && said
            .lines()
            .any(|line| line.trim_end().ends_with(": not found"))
}

/// `doing` is what could not be done, such as "read IMAGE".
pub fn failure(doing: &str, finished: &Finished) -> Error {
    let said = match finished.status {
        Some(_) => without_secrets(&String::from_utf8_lossy(&finished.stderr)),
        None => "it took too long".into(),
    };
    let has = |words: &[&str]| words.iter().any(|word| said.to_lowercase().contains(word));
    let hint = if has(&["x509", "certificate"]) {
        "pass the authority that signed the registry's certificate with --ca-file"
    } else if has(&["http response to https"]) {
        "for a registry without TLS, pass --plain-http"
    } else if has(&["credential", "unauthorized", "denied", "forbidden"]) {
        "check the name, and log in: `oras login HOST`, or pass a file that it wrote with --registry-config"
    } else if has(&["status code 400"]) {
        "if the registry uses TLS, leave out --plain-http and pass its authority with --ca-file"
    } else {
        "check that the registry can be reached from here, and run this again"
    };
    Error::refused(Code::Registry, format!("cannot {doing}: {said}")).hint(hint)
}

/// oras quotes a password that it cannot parse, and addresses whose query holds a token.
fn without_secrets(said: &str) -> String {
    if said.contains("auth field") || said.contains("invalid config format") {
        return "the file of credentials is not as `oras login` writes it".into();
    }
    let line = said
        .lines()
        .find(|line| line.starts_with("Error"))
        .unwrap_or(said);
    let line = line.strip_prefix("Error: ").unwrap_or(line);
    let without_query = |word: &str| match word.split_once('?') {
        Some((address, _)) => format!("{address}\":"),
        None => word.into(),
    };
    line.split_whitespace()
        .map(without_query)
        .collect::<Vec<_>>()
        .join(" ")
}
