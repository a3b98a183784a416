//! The ExecCredential protocol. We run the helper, not kubectl, which would run it again in every child.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsString,
    io::{self, IsTerminal},
    path::Path,
    time::Duration,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    context::{Context, Fields},
    exec::{Exec, Interactive},
    kuberc,
    pin::check_helper_bytes,
};
use crate::{
    document::access::HelperPin,
    model::{Code, Error, Json, Result, limits::MIB},
    process::{Begun, Child, Finished, Manner, StepSink, Tie, Unmasked, tied_command},
    safe_fs::hint_for,
    text::lenient_yaml,
};

/// Long enough for a person to log in.
const DEADLINE: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(super) struct Issued {
    /// For the kubeconfig's user.
    pub fields: Fields,
    pub expires: Option<Timestamp>,
}

impl Exec {
    /// Runs the helper, if it is still the pinned one. `pinned_env` is what the pin lets through.
    pub fn run(
        &self,
        pin: &HelperPin,
        context: &Context,
        pinned_env: &BTreeMap<String, String>,
        sink: &dyn StepSink,
    ) -> Result<Issued> {
        kuberc::check_helper(&self.command, &pin.path)?;
        let interactive = self.is_interactive(io::stdin().is_terminal() && !context.unattended)?;
        let manner = Manner::Helper {
            foreground: io::stdin().is_terminal() || io::stderr().is_terminal(),
            interactive,
        };
        let mut variables = self.environment(pin, pinned_env, |name| {
            if context.unattended {
                None
            } else {
                env::var_os(name)
            }
        });
        variables.insert(
            "KUBERNETES_EXEC_INFO".into(),
            self.request(&context.cluster, interactive)
                .to_string()
                .into(),
        );
        let argv: Vec<String> = [pin.path.to_string_lossy().into_owned()]
            .into_iter()
            .chain(self.args.iter().flatten().cloned())
            .collect();

        // It runs from where it is installed, because real helpers look for their libraries next to themselves.
        check_helper_bytes(pin)?;
        // Neither its arguments nor its answer are recorded: both can hold credentials.
        let begun = Begun::now("credentials", vec![self.name()]);
        let finished = tied_command(Tie::Watch { leftover: None }, &pin.path, &argv)
            .and_then(|command| Child::start(command.full_env(variables), manner, b"", MIB))
            .and_then(|child| child.finish(DEADLINE, None))
            .map_err(|cause| self.failed(&format!("could not be started: {cause}")))?;
        sink.record(begun.step(
            b"",
            &Finished {
                status: finished.status,
                ..Finished::default()
            },
            &Unmasked,
        ));
        match finished.status {
            Some(0) => self.answer(&finished.stdout),
            Some(status) => Err(self.failed(&format!("exited with status {status}"))),
            None => {
                Err(self
                    .failed("was interrupted, printed too much, or did not answer in 5 minutes"))
            }
        }
    }

    fn name(&self) -> String {
        Path::new(&self.command)
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    fn is_interactive(&self, has_terminal: bool) -> Result<bool> {
        match self.interactive_mode {
            Some(Interactive::Never) => Ok(false),
            Some(Interactive::Always) if !has_terminal => Err(self
                .failed("has `interactiveMode: Always`, and there is no terminal to log in on")
                .hint("run from a terminal, or use credentials that need none")),
            _ => Ok(has_terminal),
        }
    }

    fn environment(
        &self,
        pin: &HelperPin,
        pinned_env: &BTreeMap<String, String>,
        ambient: impl Fn(&str) -> Option<OsString>,
    ) -> BTreeMap<String, OsString> {
        let pinned = pinned_env
            .iter()
            .map(|(name, value)| (name.clone(), value.into()));
        let inherited = pin
            .inherited_env
            .iter()
            .filter_map(|name| Some((name.clone(), ambient(name)?)));
        let configured = self
            .env
            .iter()
            .flatten()
            .map(|set| (set.name.clone(), set.value.clone().into()));
        pinned.chain(inherited).chain(configured).collect()
    }

    fn request(&self, cluster: &Value, interactive: bool) -> Value {
        let mut spec = Fields::from_iter([("interactive".to_owned(), interactive.into())]);
        if self.provide_cluster_info == Some(true) {
            let mut about = cluster.as_object().cloned().unwrap_or_default();
            if let Some(extensions) = about.remove("extensions") {
                about.insert("config".into(), extensions.at("/0/extension").clone());
            }
            spec.insert("cluster".into(), about.into());
        }
        json!({"apiVersion": self.api_version, "kind": "ExecCredential", "spec": spec})
    }

    fn answer(&self, stdout: &[u8]) -> Result<Issued> {
        let answer: Value = lenient_yaml(&String::from_utf8_lossy(stdout))
            .ok()
            .flatten()
            .unwrap_or_default();
        if answer["kind"] != "ExecCredential" || answer["apiVersion"] != *self.api_version {
            return Err(self.failed(&format!(
                "did not print an ExecCredential of {}",
                self.api_version
            )));
        }
        let mut fields = Fields::new();
        match (
            answer.text("/status/clientCertificateData"),
            answer.text("/status/clientKeyData"),
        ) {
            ("", "") => {}
            ("", _) | (_, "") => {
                return Err(self.failed("gave only one of a certificate and its key"));
            }
            (certificate, key) => {
                fields.insert(
                    "client-certificate-data".into(),
                    STANDARD.encode(certificate).into(),
                );
                fields.insert("client-key-data".into(), STANDARD.encode(key).into());
            }
        }
        let token = answer.text("/status/token");
        fields.extend((!token.is_empty()).then(|| ("token".to_owned(), token.into())));
        if fields.is_empty() {
            return Err(self.failed("gave neither a token nor a certificate"));
        }
        let expires = Option::<Timestamp>::deserialize(answer.at("/status/expirationTimestamp"))
            .map_err(|_| self.failed("gave an `expirationTimestamp` that is not a time"))?;
        Ok(Issued { fields, expires })
    }

    fn failed(&self, problem: &str) -> Error {
        Error::refused(Code::HelperFailed, format!("the credential helper `{}` {problem}", self.name())).hint(hint_for(&problem,
            "log in again; if it needs a variable, pin that: `kubectl ceremony init --repin --pin-helper --helper-env NAME`",
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{kubeconfig::exec::API_VERSIONS, model::Digest};

    fn exec(mut fields: Value) -> Exec {
        fields["apiVersion"] = API_VERSIONS[0].into();
        fields["command"] = "/opt/login".into();
        serde_json::from_value(fields).unwrap()
    }

    fn answer(version: &str, status: Value) -> Result<Issued> {
        let answer = json!({"apiVersion": version, "kind": "ExecCredential", "status": status});
        exec(json!({})).answer(answer.to_string().as_bytes())
    }

    #[test]
    fn tokens_and_certificates_become_kubeconfig_fields() {
        let issued = answer(
            API_VERSIONS[0],
            json!({"token": "t", "expirationTimestamp": "1970-01-01T01:00:09+01:00"}),
        );
        let issued = issued.unwrap();
        assert_eq!(
            (json!(issued.fields), issued.expires),
            (json!({"token": "t"}), Timestamp::from_second(9).ok())
        );
        let issued = answer(
            API_VERSIONS[0],
            json!({"clientCertificateData": "crt", "clientKeyData": "key"}),
        )
        .unwrap();
        assert_eq!(
            json!(issued.fields),
            json!({"client-certificate-data": "Y3J0", "client-key-data": "a2V5"})
        );
        assert_eq!(issued.expires, None);
    }

    #[test]
    fn a_wrong_answer_is_refused_without_being_quoted() {
        for wrong in [
            answer(API_VERSIONS[1], json!({"token": "hunter2"})),
            answer(API_VERSIONS[0], json!({"clientKeyData": "hunter2"})),
            answer(
                API_VERSIONS[0],
                json!({"token": "t", "expirationTimestamp": "hunter2"}),
            ),
            answer(API_VERSIONS[0], json!({})),
            exec(json!({})).answer(b"hunter2"),
        ] {
            let error = wrong.err().unwrap();
            assert!(
                error.code == Code::HelperFailed && !error.message.contains("hunter2"),
                "{error}"
            );
        }
    }

    #[test]
    fn it_sees_only_pinned_names_and_the_kubeconfig_wins() {
        let pin = HelperPin {
            command: String::new(),
            path: "/opt/login".into(),
            digest: Digest::default(),
            args_digest: Digest::default(),
            env: ["PROFILE".into()].into(),
            inherited_env: ["HOME".into(), "PROFILE".into(), "UNSET".into()].into(),
        };
        let exec = exec(json!({"env": [{"name": "PROFILE", "value": "prod"}]}));
        let seen = exec.environment(&pin, &BTreeMap::new(), |name| {
            (name != "UNSET").then(|| "ambient".into())
        });
        assert_eq!(
            seen,
            [
                ("HOME".into(), "ambient".into()),
                ("PROFILE".into(), "prod".into())
            ]
            .into()
        );
    }

    #[test]
    fn it_is_told_about_the_terminal_and_on_request_the_cluster() {
        let mode = |mode: &str, terminal| {
            exec(json!({"interactiveMode": mode}))
                .is_interactive(terminal)
                .ok()
        };
        assert_eq!(
            [
                mode("Never", true),
                mode("Always", true),
                mode("Always", false)
            ],
            [Some(false), Some(true), None]
        );
        assert_eq!(
            [mode("IfAvailable", true), mode("IfAvailable", false)],
            [Some(true), Some(false)]
        );
        let cluster =
            json!({"server": "https://a.test", "extensions": [{"extension": {"audience": "a"}}]});
        assert_eq!(
            exec(json!({})).request(&cluster, true)["spec"],
            json!({"interactive": true})
        );
        let told = exec(json!({"provideClusterInfo": true})).request(&cluster, false);
        assert_eq!(
            told["spec"]["cluster"],
            json!({"server": "https://a.test", "config": {"audience": "a"}})
        );
    }
}
