//! Makes a context's access pin, and holds the context to it later.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    net::IpAddr,
    path::{Path, PathBuf},
};

use super::{
    authorities,
    context::{Context, Source},
    exec::{Exec, Variable},
};
use crate::{
    document::access::{AccessPin, HelperPin},
    model::{Code, Digest, Error, Result, limits::EXECUTABLE_BYTES},
    process::search_path,
    safe_fs::{self, Authority},
};

const PROXY_VARIABLES: [&str; 6] = [
    "HTTPS_PROXY",
    "https_proxy",
    "HTTP_PROXY",
    "http_proxy",
    "NO_PROXY",
    "no_proxy",
];
/// Nearly every real helper needs these.
const HELPER_VARIABLES: [&str; 2] = ["HOME", "PATH"];

/// What the user allowed at `init`.
#[derive(Debug, Clone, Default)]
pub struct AccessChoices {
    pub allow_insecure: bool,
    pub pin_helper: bool,
    pub helper_env: Vec<String>,
    pub proxy_env: bool,
}

type Variables = BTreeMap<String, String>;

impl Context {
    pub fn pin(&self, choices: &AccessChoices) -> Result<AccessPin> {
        let mut pin = self.route();
        if pin.insecure && !choices.allow_insecure {
            let how = if self.skips_verification() {
                "has `insecure-skip-tls-verify`"
            } else {
                "uses plain HTTP"
            };
            return Err(Error::refused(Code::InsecureServer, format!("context `{}` {how}, so anyone could pose as its server", self.name()))
                .hint("give it https and a certificate authority, or accept that with `kubectl ceremony init --allow-insecure`"));
        }
        if choices.proxy_env {
            pin.proxy_env = ambient_proxies()
                .into_iter()
                .map(|(name, url)| (name, without_userinfo(&url)))
                .collect();
        }
        if pin.ca.is_none() && !pin.insecure && pin.server.starts_with("https://") {
            pin.authorities_env = authorities::ambient();
        }
        if let Source::Helper(exec) = &self.source {
            pin.helper = Some(pin_helper(exec, choices)?);
        }
        Ok(pin)
    }

    /// Refuses a context that has left its pin. Returns the pinned variables that children get.
    pub fn hold_to(&self, pin: &AccessPin) -> Result<Variables> {
        self.hold_to_among(
            pin,
            &if self.unattended {
                Variables::new()
            } else {
                ambient_proxies()
            },
        )
    }

    /// A kubeconfig and pin for a command file. What the helper would inherit is written into the kubeconfig.
    pub fn frozen(&self, pin: &AccessPin) -> Result<(Vec<u8>, AccessPin)> {
        self.hold_to(pin)?;
        let (mut context, mut pin) = (self.clone(), pin.clone());
        if let (Source::Helper(exec), Some(helper)) = (&mut context.source, &mut pin.helper) {
            let inherited = std::mem::take(&mut helper.inherited_env);
            let unset = inherited.difference(&helper.env);
            let values = unset.filter_map(|name| {
                Some(Variable {
                    name: name.clone(),
                    value: env::var(name).ok()?,
                })
            });
            exec.env.get_or_insert_default().extend(values);
            helper.env = variable_names(exec);
        }
        Ok((context.reduced_kubeconfig(), pin))
    }

    fn hold_to_among(&self, pin: &AccessPin, ambient: &Variables) -> Result<Variables> {
        let now = self.route();
        let mut changes = Vec::new();
        let mut compare = |what: &str, pinned: Option<String>, now: Option<String>| {
            if pinned != now {
                let [pinned, now] =
                    [pinned, now].map(|value| value.unwrap_or_else(|| "none".into()));
                changes.push(format!("its {what} is {now}, and the pin has {pinned}"));
            }
        };
        compare("server", Some(pin.server.clone()), Some(now.server));
        compare(
            "certificate authority",
            pin.ca.map(String::from),
            now.ca.map(String::from),
        );
        let verification = |insecure| Some(if insecure { "off" } else { "on" }.to_owned());
        compare(
            "TLS verification",
            verification(pin.insecure),
            verification(now.insecure),
        );
        compare(
            "tls-server-name",
            pin.tls_server_name.clone(),
            now.tls_server_name,
        );
        compare("proxy-url", pin.proxy_url.clone(), now.proxy_url);

        // The caller's value adds the proxy's password. Without one, as under `env -i`, the pinned value serves.
        let mut proxies = pin.proxy_env.clone();
        for (name, value) in &mut proxies {
            if let Some(current) = ambient.get(name) {
                compare(name, Some(value.clone()), Some(without_userinfo(current)));
                value.clone_from(current);
            }
        }

        let exec = if let Source::Helper(exec) = &self.source {
            Some(exec)
        } else {
            None
        };
        let pinned = pin.helper.as_ref();
        compare(
            "credential helper",
            pinned.map(|pin| pin.command.clone()),
            exec.map(|exec| exec.command.clone()),
        );
        if let Some((exec, pinned)) = exec.zip(pinned) {
            let list = |names: &BTreeSet<String>| Some(format!("{:?}", Vec::from_iter(names)));
            compare(
                "credential helper's `env`",
                list(&pinned.env),
                list(&variable_names(exec)),
            );
            if args_digest(exec) != pinned.args_digest {
                changes.push("its credential helper has other arguments".into());
            }
        }
        if !changes.is_empty() {
            let message = format!(
                "context `{}` is not as it was pinned: {}",
                self.name(),
                changes.join("; ")
            );
            let helper = exec.map(|_| helper_flags(pinned)).unwrap_or_default();
            return Err(mismatch(message, &helper, now.insecure));
        }
        pinned.map(check_helper_bytes).transpose()?;
        authorities::check(&pin.authorities_env)?;
        let variables = proxies.into_iter().chain(pin.authorities_env.clone());
        Ok(variables.collect())
    }

    /// The part of the pin that the cluster entry decides.
    fn route(&self) -> AccessPin {
        let text = |key: &str| self.cluster[key].as_str();
        AccessPin {
            server: self.server().to_owned(),
            ca: self.ca,
            insecure: self.skips_verification() || self.is_plain_beyond_loopback(),
            tls_server_name: text("tls-server-name").map(str::to_owned),
            proxy_url: text("proxy-url").map(without_userinfo),
            ..AccessPin::default()
        }
    }

    fn skips_verification(&self) -> bool {
        self.cluster["insecure-skip-tls-verify"] == true
    }

    fn is_plain_beyond_loopback(&self) -> bool {
        let Ok(url) = self.server().parse::<ureq::http::Uri>() else {
            return true;
        };
        let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
        let loopback = host == "localhost"
            || host
                .parse::<IpAddr>()
                .is_ok_and(|address| address.is_loopback());
        // Through a proxy, loopback is another machine's.
        url.scheme_str() != Some("https") && !(loopback && self.cluster["proxy-url"].is_null())
    }
}

fn pin_helper(exec: &Exec, choices: &AccessChoices) -> Result<HelperPin> {
    let command = &exec.command;
    if !choices.pin_helper {
        return Err(Error::refused(
            Code::HelperUnpinned,
            format!("the context logs in by running `{command}`, which is not pinned"),
        )
        .hint("pin it with `kubectl ceremony init --pin-helper`; it sees PATH, HOME and each `--helper-env NAME`"));
    }
    if choices
        .helper_env
        .iter()
        .any(|name| name.is_empty() || name.contains(['=', '\0']))
    {
        return Err(Error::input(
            Code::BadVariableName,
            "--helper-env takes the name of a variable, without a value",
        )
        .hint("for example: --helper-env AWS_PROFILE"));
    }
    let found = if command.contains('/') {
        Some(PathBuf::from(command))
    } else {
        search_path(Path::new(command))
    };
    let path = found.ok_or_else(|| {
        Error::input(
            Code::HelperMissing,
            format!("the credential helper `{command}` is not on PATH"),
        )
        .hint(
            exec.install_hint
                .clone()
                .unwrap_or_else(|| "install it, or give its path in the kubeconfig".into()),
        )
    })?;
    Ok(HelperPin {
        command: command.clone(),
        digest: helper_digest(&path)?,
        path,
        args_digest: args_digest(exec),
        env: variable_names(exec),
        inherited_env: HELPER_VARIABLES
            .map(String::from)
            .into_iter()
            .chain(choices.helper_env.clone())
            .collect(),
    })
}

pub(super) fn check_helper_bytes(pin: &HelperPin) -> Result<()> {
    let now = match helper_digest(&pin.path) {
        Ok(digest) if digest == pin.digest => return Ok(()),
        Ok(digest) => digest.to_string(),
        Err(error) if error.code == Code::FileMissing => "gone".to_owned(),
        Err(error) => return Err(error),
    };
    let message = format!(
        "the credential helper {} is {now}, and the pin has {}",
        pin.path.display(),
        pin.digest
    );
    Err(mismatch(message, &helper_flags(Some(pin)), false))
}

fn helper_digest(path: &Path) -> Result<Digest> {
    let bytes = safe_fs::read(path, Authority::Trusted, EXECUTABLE_BYTES);
    Ok(Digest::of(
        &bytes.map_err(|error| error.about("the credential helper"))?,
    ))
}

/// Leaves out the values of flags such as `--oidc-client-secret`, which rotate like any credential.
fn args_digest(exec: &Exec) -> Digest {
    let is_secret_flag = |word: &str| {
        word.starts_with("--")
            && ["secret", "password", "token"]
                .iter()
                .any(|end| word.ends_with(end))
    };
    let mut after_secret_flag = false;
    let kept = exec.args.iter().flatten().map(|arg| {
        let is_secret = after_secret_flag && !arg.starts_with('-');
        after_secret_flag = is_secret_flag(arg) && !arg.contains('=');
        match arg.split_once('=') {
            _ if is_secret => "",
            Some((flag, _)) if is_secret_flag(flag) => flag,
            _ => arg,
        }
    });
    Digest::of_json(&kept.collect())
}

fn variable_names(exec: &Exec) -> BTreeSet<String> {
    exec.env
        .iter()
        .flatten()
        .map(|variable| variable.name.clone())
        .collect()
}

fn ambient_proxies() -> Variables {
    let set = |name: &str| {
        Some((
            name.to_owned(),
            env::var(name).ok().filter(|value| !value.is_empty())?,
        ))
    };
    PROXY_VARIABLES.into_iter().filter_map(set).collect()
}

fn without_userinfo(url: &str) -> String {
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + 3));
    match rest.rsplit_once('@') {
        // The host ended before that `@`, so what follows it must not pass for the pinned one.
        Some((userinfo, _)) if userinfo.contains(['/', '?', '#']) => format!("{scheme}(malformed)"),
        Some((_, host)) => format!("{scheme}{host}"),
        None => url.to_owned(),
    }
}

/// The flags that pin a helper again with the variables that it sees now.
fn helper_flags(pin: Option<&HelperPin>) -> String {
    let mut flags = " --pin-helper".to_owned();
    for name in pin.iter().flat_map(|pin| &pin.inherited_env) {
        if !HELPER_VARIABLES.contains(&name.as_str()) {
            flags += &format!(" --helper-env {name}");
        }
    }
    flags
}

fn mismatch(message: String, helper: &str, insecure: bool) -> Error {
    let insecure = if insecure { " --allow-insecure" } else { "" };
    Error::refused(Code::PinMismatch, message).hint(format!(
        "if that change is meant, run `kubectl ceremony init --repin{helper}{insecure}`"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        kubeconfig::context::tests::context,
        safe_fs::fixture::{file, folder},
    };

    const CLUSTER: &str = "server: 'https://a.test', certificate-authority-data: cGVt";

    fn cluster(fields: &str) -> Context {
        context(Path::new("/"), fields, "token: hunter2").unwrap()
    }

    #[test]
    fn credentials_may_rotate_and_the_route_may_not() {
        let pin = cluster(CLUSTER).pin(&AccessChoices::default()).unwrap();
        assert!(
            context(Path::new("/"), CLUSTER, "token: rotated")
                .unwrap()
                .hold_to(&pin)
                .is_ok()
        );
        for (changed, named) in [
            (
                CLUSTER.replace("a.test", "b.test"),
                "server is https://b.test",
            ),
            (CLUSTER.replace("cGVt", "a2V5"), "certificate authority"),
            (
                "server: 'https://a.test', insecure-skip-tls-verify: true".into(),
                "TLS verification is off",
            ),
            (
                format!("{CLUSTER}, tls-server-name: b.test"),
                "tls-server-name",
            ),
            (
                format!("{CLUSTER}, proxy-url: 'http://ann:hunter2@p.test'"),
                "proxy-url is http://p.test,",
            ),
            (
                format!("{CLUSTER}, proxy-url: 'http://other.test/hunter2@p.test'"),
                "proxy-url is http://(malformed)",
            ),
        ] {
            let error = cluster(&changed).hold_to(&pin).unwrap_err();
            assert!(
                error.code == Code::PinMismatch && error.message.contains(named),
                "{error}"
            );
            assert!(
                error
                    .hint
                    .unwrap()
                    .contains("kubectl ceremony init --repin")
            );
        }
    }

    #[test]
    fn an_unauthenticated_server_must_be_chosen() {
        for (fields, insecure) in [
            ("server: 'http://127.0.0.1:8001'", false),
            ("server: 'http://[::1]:8001'", false),
            ("server: 'localhost:8001'", false),
            (
                "server: 'http://localhost', proxy-url: 'http://p.test'",
                true,
            ),
            ("server: 'http://127.0.0.1.a.test'", true),
            (
                "server: 'https://a.test', insecure-skip-tls-verify: true",
                true,
            ),
        ] {
            let refusal = cluster(fields).pin(&AccessChoices::default()).err();
            assert_eq!(
                refusal.is_some_and(|error| error.hint.unwrap().contains("--allow-insecure")),
                insecure,
                "{fields}"
            );
            let allowed = AccessChoices {
                allow_insecure: true,
                ..AccessChoices::default()
            };
            assert_eq!(cluster(fields).pin(&allowed).unwrap().insecure, insecure);
        }
    }

    #[test]
    fn proxy_variables_pass_only_as_pinned() {
        let proxy = |url: &str| Variables::from([("HTTPS_PROXY".to_owned(), url.to_owned())]);
        let (context, with_password) = (cluster(CLUSTER), proxy("http://ann:hunter2@p.test"));
        assert_eq!(
            context.hold_to_among(&context.route(), &with_password),
            Ok(Variables::new())
        );
        let pin = AccessPin {
            proxy_env: proxy("http://p.test"),
            ..context.route()
        };
        assert_eq!(
            context.hold_to_among(&pin, &with_password),
            Ok(with_password)
        );
        assert_eq!(
            context.hold_to_among(&pin, &Variables::new()),
            Ok(proxy("http://p.test"))
        );
        assert_eq!(
            context
                .hold_to_among(&pin, &proxy("http://q.test"))
                .unwrap_err()
                .code,
            Code::PinMismatch
        );
    }

    #[test]
    fn a_helper_must_be_chosen_and_stay_the_same() {
        let (_guard, dir) = folder();
        file(&dir, "login", "#!/bin/sh\n", 0o755);
        let user = "exec: {apiVersion: client.authentication.k8s.io/v1, command: ./login, \
                    args: [--client-secret=hunter2, prod, --password, hunter2], env: [{name: KEY, value: hunter2}]}";
        let with = |user: &str| context(&dir, CLUSTER, user).unwrap();
        assert!(
            with(user)
                .pin(&AccessChoices::default())
                .unwrap_err()
                .hint
                .unwrap()
                .contains("--pin-helper")
        );
        assert_eq!(
            with(user).hold_to(&with(user).route()).unwrap_err().code,
            Code::PinMismatch
        );
        let pin = with(user)
            .pin(&AccessChoices {
                pin_helper: true,
                ..AccessChoices::default()
            })
            .unwrap();
        assert!(!serde_json::to_string(&pin).unwrap().contains("hunter2"));
        assert!(
            with(&user.replace("hunter2", "rotated"))
                .hold_to(&pin)
                .is_ok()
        );
        for (old, new) in [
            ("prod", "test"),
            ("KEY", "LD_PRELOAD"),
            ("./login", "./other"),
        ] {
            assert_eq!(
                with(&user.replace(old, new))
                    .hold_to(&pin)
                    .unwrap_err()
                    .code,
                Code::PinMismatch
            );
        }
        file(&dir, "login", "#!/bin/sh\n# changed\n", 0o755);
        assert_eq!(
            with(user).hold_to(&pin).unwrap_err().code,
            Code::PinMismatch
        );
    }
}
