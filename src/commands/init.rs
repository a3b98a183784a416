//! Pinning a context: its server, its cluster and the kubectl that will speak to it.

use std::{path::PathBuf, sync::Arc, time::Duration};

use serde_json::Value;

use crate::{
    cluster::{Cluster, Rights, Stop, grant_to_read},
    document::{ClusterIdentity, Document, Pin, Stored},
    engine::{FIRST_CONTACT, Observer},
    kubeconfig::AccessChoices,
    kubectl::{Kubectl, find_kubectl},
    model::{Code, Digest, Error, Json, Result, limits},
    process::{Invocation, PinnedProgram, StepLog, Unmasked},
    safe_fs::{self, Authority},
    workspace::Settings,
};

const SYSTEM_NAMESPACE: &str = "kube-system";

#[derive(Default)]
pub struct InitOptions {
    pub kubectl: Option<PathBuf>,
    pub kubectl_digest: Option<Digest>,
    pub cluster_uid: Option<String>,
    pub repin: bool,
    pub access: AccessChoices,
    pub probes: Vec<(String, PathBuf)>,
}

pub fn init(
    settings: &Settings,
    options: &InitOptions,
    observer: &dyn Observer,
    stop: &Stop,
) -> Result<Stored<Pin>> {
    let (workspace, context) = (settings.workspace()?, settings.context()?);
    let earlier = if options.repin {
        workspace.pin(context.name()).unwrap_or_default()
    } else {
        workspace.pin(context.name())?
    };
    let candidate = find_kubectl(options.kubectl.as_deref())?;
    if let Some(expected) = options
        .kubectl_digest
        .filter(|expected| *expected != candidate.digest)
    {
        let message = format!(
            "{} is {}, not {expected}",
            candidate.path.display(),
            candidate.digest
        );
        return Err(Error::refused(Code::KubectlChanged, message)
            .hint("name the right program with --kubectl"));
    }
    let mut access = context.pin(&options.access)?;
    let binding = if options.repin {
        None
    } else {
        earlier.as_ref()
    };
    // Before anything runs: neither an unpinned program nor an unpinned server gets the credentials.
    if let Some(pinned) = binding {
        unchanged("kubectl", pinned.kubectl == candidate.digest)?;
        // Many shells set these variables for other programs, so only --repin takes them up again.
        access.authorities_env = pinned.access.authorities_env.clone();
        unchanged(
            "server, certificate authority or way of access",
            pinned.access == access,
        )?;
    }
    let (name, namespace) = (context.name().to_owned(), settings.namespace_in(&context));
    let copy = workspace.keep_program(candidate.digest, &candidate.bytes)?;
    let kubectl_fingerprint = PinnedProgram::fingerprint(&candidate.bytes);
    let executable = PinnedProgram::verify_quickly(&copy, &candidate.digest, &kubectl_fingerprint)?;
    let kubectl = Kubectl::new(executable, context, &access, Arc::new(StepLog::default()))?;
    let kubectl_version =
        client_version(&kubectl).map_err(|error| error.about(candidate.path.display()))?;
    let cluster = Cluster::connect(Box::new(kubectl), Rights::Read, 1, stop.clone())?;
    let identity = match binding {
        Some(pinned) => cluster
            .check_identity(&pinned.cluster, FIRST_CONTACT)
            .map(|()| pinned.cluster.clone())?,
        None => identify(&cluster, &namespace, observer)?,
    };
    if let Some(expected) = options
        .cluster_uid
        .as_ref()
        .filter(|expected| **expected != identity.uid)
    {
        let message = format!(
            "this is another cluster: {} has uid {}, not {expected}",
            identity.namespace, identity.uid
        );
        let hint = if identity.namespace == SYSTEM_NAMESPACE {
            "check --context and the kubeconfig".into()
        } else {
            format!(
                "if that is the uid of {SYSTEM_NAMESPACE}, {}",
                grant_to_read(SYSTEM_NAMESPACE)
            )
        };
        return Err(Error::refused(Code::WrongCluster, message).hint(hint));
    }
    if let Some(skew) = skew(&kubectl_version, &cluster.server_version()?) {
        observer.warn(&format!(
            "{skew}; pin a closer one with `kubectl ceremony init --repin --kubectl PATH{}`",
            settings.aim()
        ));
    }

    let mut probes = earlier
        .as_ref()
        .map(|pin| pin.probes.clone())
        .unwrap_or_default();
    for (name, path) in &options.probes {
        let bytes = safe_fs::read(path, Authority::Trusted, limits::EXECUTABLE_BYTES)?;
        let digest = Digest::of(&bytes);
        unchanged(
            &format!("probe {name}"),
            options.repin || probes.get(name).is_none_or(|pinned| *pinned == digest),
        )?;
        workspace.keep_program(digest, &bytes)?;
        probes.insert(name.clone(), digest);
    }
    let schema = Pin::SCHEMA.into();
    let pin = Stored::new(Pin {
        schema,
        context: name,
        access,
        cluster: identity,
        kubectl: candidate.digest,
        kubectl_fingerprint,
        kubectl_version,
        probes,
    })?;
    workspace.keep_pin(&pin)?;
    Ok(pin)
}

fn unchanged(what: &str, same: bool) -> Result<()> {
    if same {
        return Ok(());
    }
    Err(Error::refused(
        Code::PinMismatch,
        format!("this context is already pinned, with another {what}"),
    )
    .hint("if the change is meant, run `kubectl ceremony init --repin`"))
}

fn identify(
    cluster: &Cluster,
    own_namespace: &str,
    observer: &dyn Observer,
) -> Result<ClusterIdentity> {
    let of = |namespace: &str| -> Result<ClusterIdentity> {
        let missing = || {
            Error::refused(
                Code::NoNamespace,
                format!("there is no namespace {namespace}"),
            )
        };
        Ok(ClusterIdentity {
            namespace: namespace.into(),
            uid: cluster
                .namespace_uid(namespace, FIRST_CONTACT)?
                .ok_or_else(missing)?,
        })
    };
    match of(SYSTEM_NAMESPACE) {
        Err(error) if error.code == Code::Forbidden => {
            let identity = of(own_namespace)
                .map_err(|error| error.hint("pass -n with a namespace that you may read"))?;
            observer.warn(&format!(
                "you may not read kube-system, so namespace {own_namespace} identifies the cluster"
            ));
            Ok(identity)
        }
        identity => identity,
    }
}

fn client_version(kubectl: &Kubectl) -> Result<String> {
    let finished = kubectl.run(Invocation {
        purpose: "version",
        args: ["version", "--client", "--output=json"]
            .map(String::from)
            .to_vec(),
        stdin: &[],
        deadline: Duration::from_secs(30),
        mask: &Unmasked,
        cancel: None,
    })?;
    let answer: Value = serde_json::from_slice(&finished.stdout).unwrap_or_default();
    match answer.text("/clientVersion/gitVersion") {
        "" => Err(Error::refused(
            Code::NotKubectl,
            "it does not answer `version --client` as kubectl does",
        )
        .hint("name the real kubectl binary with --kubectl")),
        version => Ok(version.into()),
    }
}

/// What is wrong, if kubectl does not support a server of this version.
pub(super) fn skew(client: &str, server: &str) -> Option<String> {
    let minor = |version: &str| version.split('.').nth(1)?.parse::<u32>().ok();
    (minor(client)?.abs_diff(minor(server)?) > 1).then(|| {
        format!("kubectl {client} is more than one minor version from the server's {server}")
    })
}
