//! The backend that reaches a real cluster: the pinned kubectl and its proxies.

use std::{borrow::Cow, io::BufRead, sync::Arc, time::Duration};

use serde::Deserialize;

use super::{
    Backend, Batch, Channel, Dispatched, Probe, Stop, Time,
    clock::SystemTime,
    fault::{shorten, without_echo},
};
use crate::{
    diff::{Redactor, mask_json},
    document::step::Step,
    kubectl::{Disconnected, Kubectl, Proxy, ProxyScope, Reply, Request},
    model::{Packed, Result, parse_json},
    process::{Invocation, Launch, Mask, PinnedProgram, Unmasked},
    safe_fs::Authority,
};

impl Backend for Kubectl {
    fn open(&self, scope: ProxyScope) -> Result<Box<dyn Channel>> {
        Ok(Box::new(Proxy::start(self.clone(), scope)?))
    }

    fn log_in(&self) -> Result<()> {
        Kubectl::log_in(self)
    }

    fn apply(&self, batch: &Batch<'_>, secrets: &Redactor, stop: &Stop) -> Result<Dispatched> {
        let Batch {
            objects,
            manager,
            force,
        } = batch;
        // One List, because a cut stream is partly applied and a cut List is not.
        let list = format!(
            r#"{{"apiVersion":"v1","kind":"List","items":[{}]}}"#,
            objects.join(",")
        );
        let mut args = [
            "apply",
            "--server-side",
            "--validate=false",
            "--show-managed-fields",
            "--output=json",
            "--filename=-",
        ]
        .map(String::from)
        .to_vec();
        args.push(format!("--field-manager={manager}"));
        args.extend(force.then(|| "--force-conflicts".into()));
        let mask = SecretMask(secrets);
        let finished = self.run(Invocation {
            purpose: &format!(
                "apply {} object{}",
                objects.len(),
                if objects.len() == 1 { "" } else { "s" }
            ),
            args,
            stdin: list.as_bytes(),
            deadline: Duration::from_secs(90 + 2 * objects.len() as u64),
            mask: &mask,
            cancel: Some(stop.forced()),
        })?;
        if finished.status == Some(0)
            && let Ok(objects) = returned(&finished.stdout)
        {
            return Ok(Dispatched::Accepted(objects));
        }
        let stderr = String::from_utf8_lossy(&mask.mask(&finished.stderr)).into_owned();
        let errors: Vec<&str> = stderr
            .lines()
            .filter(|line| !line.starts_with("Warning:") && !is_logged(line))
            .collect();
        let complaint = if finished.status.is_none() {
            "kubectl was stopped before it answered".into()
        } else {
            shorten(&errors.join(" "))
        };
        let refused = [
            "(Forbidden)",
            "(Invalid)",
            "(BadRequest)",
            " is invalid",
            "denied the request",
            "request is too large",
            "larger than max",
        ]
        .iter()
        .any(|sign| stderr.contains(sign));
        Ok(Dispatched::Doubtful {
            answered: refused || stderr.contains("Error from server"),
            refused,
            complaint,
        })
    }

    fn probe(&self, probe: &Probe<'_>, stop: &Stop) -> Result<Option<i32>> {
        let program = PinnedProgram::verify(probe.program, &probe.digest, Authority::Private)?;
        let invocation = Invocation {
            purpose: &format!("absence probe {}", probe.name),
            args: Vec::new(),
            stdin: probe.input.as_bytes(),
            deadline: probe.timeout,
            mask: &Unmasked,
            cancel: Some(stop.forced()),
        };
        let launch = Launch {
            program: &program,
            name: probe.name,
            // A probe may call kubectl.
            variables: [("KUBERC".into(), "off".into())].into(),
            kubeconfig: None,
            in_scratch: true,
            may_have_children: true,
        };
        Ok(self.runner().run(&launch, &invocation)?.status)
    }

    fn time(&self) -> Arc<dyn Time> {
        Arc::new(SystemTime)
    }

    fn allows_background_work(&self) -> bool {
        true
    }
}

impl Channel for Proxy {
    fn send(&self, request: &Request<'_>) -> Result<Reply, Disconnected> {
        Proxy::send(self, request)
    }

    fn stream(&self, path: &str) -> Result<(u16, Box<dyn BufRead + Send>), Disconnected> {
        Proxy::stream(self, path)
    }

    fn steps_so_far(&self) -> Vec<Step> {
        Proxy::steps_so_far(self)
    }
}

struct SecretMask<'a>(&'a Redactor);

impl Mask for SecretMask<'_> {
    fn mask<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        match bytes.first() {
            None | Some(b'{') => mask_json(bytes),
            Some(_) => Cow::Owned(
                self.0
                    .redact(&without_echo(&String::from_utf8_lossy(bytes)))
                    .into_bytes(),
            ),
        }
    }
}

/// A line of kubectl's own log, which starts like `E1225 10:00:00`.
fn is_logged(line: &str) -> bool {
    matches!(
        line.as_bytes(),
        [b'I' | b'W' | b'E' | b'F', b'0' | b'1', _, _, _, b' ', ..]
    )
}

/// kubectl prints one object by itself, and more as a `List`.
fn returned(stdout: &[u8]) -> serde_json::Result<Vec<Packed>> {
    #[derive(Deserialize)]
    struct List {
        kind: String,
        items: Vec<Packed>,
    }
    match parse_json::<List>(stdout) {
        Ok(List { kind, items }) if kind == "List" => Ok(items),
        _ => parse_json(stdout).map(|object| vec![object]),
    }
}
