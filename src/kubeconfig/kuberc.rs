//! The user's kuberc can forbid credential helpers. We run them in kubectl's place, so we keep to it as well.

use std::{
    env,
    path::{Path, PathBuf},
};

use serde::Deserialize;

use crate::{
    model::{Code, Error, Result, limits::KUBECONFIG_BYTES},
    process::search_path,
    safe_fs::{self, Authority},
    text::{decode_text, lenient_yaml},
};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Preferences {
    credential_plugin_policy: Option<String>,
    credential_plugin_allowlist: Option<Vec<Allowed>>,
}

#[derive(Deserialize)]
struct Allowed {
    /// kubectl 1.35 calls it `name`.
    #[serde(alias = "name")]
    command: PathBuf,
}

/// `command` is as the kubeconfig names it, and `program` is the file that would run.
pub(super) fn check_helper(command: &str, program: &Path) -> Result<()> {
    let Some(path) = locate() else {
        return Ok(());
    };
    let bytes = safe_fs::read(&path, Authority::Regular, KUBECONFIG_BYTES)
        .map_err(|error| error.about("the kuberc"))?;
    let text = decode_text(&path.display().to_string(), &bytes)?;
    match objection(&text, Path::new(command), program) {
        None => Ok(()),
        Some(why) => Err(Error::refused(
            Code::HelperForbidden,
            format!(
                "the credential helper `{command}` is not run, because {} {why}",
                path.display()
            ),
        )
        .hint(format!(
            "to allow it, set `credentialPluginPolicy: Allowlist` there, and put `- name: {}` under \
             `credentialPluginAllowlist`",
            program.display()
        ))),
    }
}

fn locate() -> Option<PathBuf> {
    if env::var_os("KUBECTL_KUBERC").is_some_and(|value| value.eq_ignore_ascii_case("false")) {
        return None;
    }
    match env::var_os("KUBERC").filter(|value| !value.is_empty()) {
        Some(value) if value == "off" => None,
        Some(path) => Some(path.into()),
        None => Some(safe_fs::home_folder()?.join(".kube/kuberc")).filter(|path| path.exists()),
    }
}

fn objection(kuberc: &str, command: &Path, program: &Path) -> Option<String> {
    // Whatever else is wrong with the file is kubectl's business.
    if !kuberc.contains("credentialPlugin") {
        return None;
    }
    let preferences: Preferences = match lenient_yaml(kuberc) {
        Ok(preferences) => preferences.unwrap_or_default(),
        Err(fault) => return Some(format!("cannot be read at line {}", fault.line)),
    };
    let policy = preferences.credential_plugin_policy.unwrap_or_default();
    match (policy.as_str(), preferences.credential_plugin_allowlist) {
        ("" | "AllowAll", None) => None,
        ("DenyAll", _) => Some("has `credentialPluginPolicy: DenyAll`".into()),
        ("Allowlist", list) => {
            let names_it = |allowed: &Allowed| {
                allowed.command == command
                    || allowed.command == program
                    || search_path(&allowed.command).is_some_and(|found| found == program)
            };
            let is_listed = list.iter().flatten().any(names_it);
            (!is_listed).then(|| "does not have it in `credentialPluginAllowlist`".into())
        }
        ("" | "AllowAll", Some(_)) => {
            Some("has an allowlist, and no `credentialPluginPolicy: Allowlist`".into())
        }
        (other, _) => Some(format!(
            "has the unknown `credentialPluginPolicy` `{other}`"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_helper_runs_only_where_kubectl_would_run_it() {
        let list = |entry: &str| {
            format!("credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{entry}]")
        };
        for (kuberc, expected) in [
            ("aliases: [".to_owned(), None),
            ("# credentialPluginPolicy: DenyAll".into(), None),
            ("credentialPluginPolicy: AllowAll".into(), None),
            (list("{name: a-login}"), None),
            (list("{command: other}, {command: /opt/a-login}"), None),
            (list("{name: /usr/a-login}"), Some("does not have it")),
            (list(""), Some("does not have it")),
            (list("{"), Some("line 2")),
            ("credentialPluginPolicy: DenyAll".into(), Some("DenyAll")),
            ("credentialPluginPolicy: denyall".into(), Some("unknown")),
            (
                "credentialPluginAllowlist: [{name: a-login}]".into(),
                Some("an allowlist, and no"),
            ),
        ] {
            let found = objection(&kuberc, Path::new("a-login"), Path::new("/opt/a-login"));
            match expected {
                None => assert_eq!(found, None, "{kuberc}"),
                Some(why) => assert!(found.is_some_and(|found| found.contains(why)), "{kuberc}"),
            }
        }
    }
}
