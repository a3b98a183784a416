//! Finds, parses and merges kubeconfig files as kubectl does. No message quotes their content.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    path::{Path, PathBuf},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::in_cluster;
use crate::{
    model::{Code, Error, Json, Result, limits::KUBECONFIG_BYTES},
    safe_fs::{self, Authority},
    text::{decode_text, lenient_yaml},
};

#[derive(Default)]
pub(super) struct Kubeconfig {
    pub current_context: Option<String>,
    pub clusters: BTreeMap<String, Entry>,
    pub users: BTreeMap<String, Entry>,
    pub contexts: BTreeMap<String, Entry>,
}

/// One cluster, user or context, with the file that its relative paths start from.
pub(super) struct Entry {
    pub fields: Value,
    file: PathBuf,
    subject: String,
}

impl Kubeconfig {
    pub fn load(explicit: Option<&Path>) -> Result<Self> {
        if let Some(path) = explicit {
            return Self::read(&[path.to_owned()]);
        }
        // Unlike kubectl, a KUBECONFIG that names no file is an error in a pod too: a typo must not choose its cluster.
        if let Some(list) = env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
            return Self::read_existing(env::split_paths(&list).collect());
        }
        let usual = safe_fs::home_folder().map(|home| home.join(".kube/config"));
        if !usual.as_ref().is_some_and(|path| path.exists())
            && let Some(of_pod) = in_cluster::kubeconfig()
        {
            let mut config = Self::default();
            let path = Path::new(in_cluster::ACCOUNT_FOLDER).join("kubeconfig");
            config.merge(of_pod.to_string().as_bytes(), &path)?;
            return Ok(config);
        }
        match usual {
            Some(path) => Self::read_existing(vec![path]),
            None => Err(Error::input(
                Code::KubeconfigMissing,
                "there is no kubeconfig, as HOME is not set",
            )
            .hint("name one with --kubeconfig or KUBECONFIG")),
        }
    }

    pub fn read_existing(mut paths: Vec<PathBuf>) -> Result<Self> {
        let tried: Vec<String> = paths
            .iter()
            .map(|path| path.display().to_string())
            .collect();
        paths.retain(|path| path != Path::new("/dev/null") && path.try_exists().unwrap_or(true));
        if paths.is_empty() {
            return Err(Error::input(
                Code::KubeconfigMissing,
                format!("there is no kubeconfig at {}", tried.join(" or ")),
            )
            .hint("name one with --kubeconfig or KUBECONFIG"));
        }
        Self::read(&paths)
    }

    fn read(paths: &[PathBuf]) -> Result<Self> {
        let mut config = Self::default();
        for path in paths {
            config.merge(
                &safe_fs::read(path, Authority::Trusted, KUBECONFIG_BYTES)?,
                path,
            )?;
        }
        Ok(config)
    }

    /// The first file to name something wins.
    pub fn merge(&mut self, bytes: &[u8], path: &Path) -> Result<()> {
        let file = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let top = Entry {
            fields: parse(bytes, path)?,
            file: file.clone(),
            subject: "the top level".into(),
        };
        if self.current_context.is_none() {
            self.current_context = top.text("current-context")?;
        }
        for (kind, merged) in [
            ("cluster", &mut self.clusters),
            ("user", &mut self.users),
            ("context", &mut self.contexts),
        ] {
            let mut seen = BTreeSet::new();
            for item in top.field::<Vec<Value>>(&format!("{kind}s"))? {
                let name = item.text("/name");
                let entry = Entry {
                    fields: item[kind].clone(),
                    file: file.clone(),
                    subject: format!("{kind} `{name}`"),
                };
                if !seen.insert(name.to_owned()) {
                    return Err(entry.invalid("it is defined twice"));
                }
                merged.entry(name.to_owned()).or_insert(entry);
            }
        }
        Ok(())
    }
}

fn parse(bytes: &[u8], path: &Path) -> Result<Value> {
    let text = decode_text(&path.display().to_string(), bytes)?;
    match lenient_yaml(&text) {
        Ok(None) => Ok(Value::Null),
        Ok(Some(fields @ Value::Object(_))) => Ok(fields),
        Ok(Some(_)) => Err(invalid(path, "it is not a kubeconfig")),
        // Only the line is given, since the parser's message can quote a credential.
        Err(fault) => Err(invalid(
            path,
            &format!(
                "line {} is not valid YAML, is nested too deeply, or begins a second document",
                fault.line
            ),
        )),
    }
}

fn invalid(path: &Path, problem: &str) -> Error {
    Error::input(
        Code::KubeconfigInvalid,
        format!("{}: {problem}", path.display()),
    )
    .hint("correct the kubeconfig; `kubectl config view` shows how kubectl reads it")
}

impl Entry {
    pub fn invalid(&self, problem: &str) -> Error {
        invalid(&self.file, &format!("{}: {problem}", self.subject))
    }

    /// An absent or null field is its zero value.
    pub fn field<T: DeserializeOwned + Default>(&self, key: &str) -> Result<T> {
        match &self.fields[key] {
            Value::Null => Ok(T::default()),
            value => T::deserialize(value)
                .map_err(|_| self.invalid(&format!("`{key}` has the wrong type or shape"))),
        }
    }

    pub fn text(&self, key: &str) -> Result<Option<String>> {
        Ok(Some(self.field::<String>(key)?).filter(|text| !text.is_empty()))
    }

    /// kubectl reads YAML 1.1, which has more ways to say yes and no.
    pub fn flag(&self, key: &str) -> Result<bool> {
        match self.fields[key]
            .as_str()
            .map(str::to_ascii_lowercase)
            .as_deref()
        {
            Some("y" | "yes" | "on") => Ok(true),
            Some("n" | "no" | "off") => Ok(false),
            _ => self.field(key),
        }
    }

    pub fn resolve(&self, path: &str) -> PathBuf {
        self.file
            .parent()
            .unwrap_or(Path::new("/"))
            .join(path)
            .components()
            .collect()
    }

    /// What `KEY-data` holds, or the file that `KEY` names.
    pub fn inlined(&self, key: &str) -> Result<Option<Vec<u8>>> {
        match (self.text(&format!("{key}-data"))?, self.text(key)?) {
            (Some(_), Some(_)) => {
                Err(self.invalid(&format!("it has both `{key}` and `{key}-data`")))
            }
            (Some(data), None) => match STANDARD.decode(data.replace(['\r', '\n'], "")) {
                Ok(bytes) => Ok(Some(bytes)),
                Err(_) => Err(self.invalid(&format!("`{key}-data` is not base64"))),
            },
            (None, Some(path)) => {
                safe_fs::read(&self.resolve(&path), Authority::Trusted, KUBECONFIG_BYTES)
                    .map(Some)
                    .map_err(|error| error.about(format!("the kubeconfig's `{key}`")))
            }
            (None, None) => Ok(None),
        }
    }
}
