//! A chart as one archive, wherever it came from. Every render then sees the same files.

use std::{
    collections::BTreeMap,
    env, fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde_json::{Value, json};

use super::program::{Call, Helm};
use crate::{
    model::{Code, Digest, Error, Result, limits},
    safe_fs::{self, Authority},
    source::files::{Input, Origin},
};

#[derive(Debug, Clone, Default)]
pub struct ChartSource {
    /// A folder, an archive, an `oci://` reference, or a name in `repo`.
    pub reference: String,
    pub repo: Option<String>,
    pub version: Option<String>,
    pub registry: RegistryAccess,
}

#[derive(Debug, Clone, Default)]
pub struct RegistryAccess {
    pub plain_http: bool,
    pub ca_file: Option<PathBuf>,
    pub config: Option<PathBuf>,
}

impl ChartSource {
    pub fn is_remote(&self) -> bool {
        self.repo.is_some() || self.reference.contains("://")
    }
}

pub struct Archive {
    /// By path, which begins with the chart's name.
    files: BTreeMap<PathBuf, Vec<u8>>,
    /// What it was made from, for the lock's sources.
    pub inputs: Vec<Input>,
}

impl Archive {
    pub fn get(helm: &Helm<'_>, source: &ChartSource) -> Result<Self> {
        let path = Path::new(&source.reference);
        if !source.is_remote() && path.is_dir() {
            let bytes = download(helm, "package the chart", package_args(path))?;
            let files = unpack(&source.reference, &bytes)?;
            return Ok(Self {
                inputs: files_on_disk(path, &files)?,
                files,
            });
        }
        let input = if source.is_remote() {
            pull(helm, source)?
        } else {
            local_archive(path)?
        };
        Ok(Self {
            files: unpack(&input.shown, &input.bytes)?,
            inputs: vec![input],
        })
    }

    /// The same for a folder and for any archive of it, since the files' times and order have no part in it.
    pub fn digest(&self) -> Digest {
        let file = |(path, bytes): (&PathBuf, &Vec<u8>)| {
            json!([path.to_string_lossy(), Digest::of(bytes)])
        };
        Digest::of_json(&self.files.iter().map(file).collect::<Value>())
    }

    /// A subchart that is still packed may have anything.
    fn has(&self, matches: impl Fn(&Path, &[u8]) -> bool) -> bool {
        self.files.iter().any(|(path, bytes)| {
            path.extension().is_some_and(|it| it == "tgz") || matches(path, bytes)
        })
    }

    pub(super) fn may_have_crds(&self) -> bool {
        self.has(|path, _| path.iter().any(|part| part == "crds"))
    }

    pub(super) fn may_have_crds_in_subcharts(&self) -> bool {
        self.has(|path, _| {
            path.iter().nth(1).is_some_and(|it| it == "charts")
                && path.iter().any(|part| part == "crds")
        })
    }

    /// Whether any file has one of these words, as a template that calls such a function does.
    pub fn may_call(&self, functions: &[&str]) -> bool {
        let is_prose = |path: &Path| path.iter().count() == 2 && path.ends_with("README.md");
        self.has(|path, bytes| {
            !is_prose(path) && has_word(&String::from_utf8_lossy(bytes), functions)
        })
    }

    pub fn may_read_the_clock(&self) -> bool {
        self.has(|_, bytes| reads_the_clock(&String::from_utf8_lossy(bytes)))
    }

    pub fn may_ask_for_capabilities(&self) -> bool {
        self.has(|_, bytes| {
            let text = String::from_utf8_lossy(bytes);
            text.contains("Capabilities") || text.contains("kubeVersion:")
        })
    }

    /// Writes it for helm to read, with `extra` as one more file of the chart.
    pub(super) fn write(
        &self,
        helm: &Helm<'_>,
        extra: Option<(String, String)>,
    ) -> Result<PathBuf> {
        let top = self
            .files
            .keys()
            .next()
            .and_then(|path| path.iter().next())
            .unwrap_or_default();
        let extra = extra.map(|(name, text)| (Path::new(top).join(name), text.into_bytes()));
        let pack = || -> io::Result<Vec<u8>> {
            let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
            for (path, bytes) in self
                .files
                .iter()
                .chain(extra.iter().map(|(path, bytes)| (path, bytes)))
            {
                let mut header = tar::Header::new_gnu();
                header.set_size(bytes.len() as u64);
                header.set_mode(0o644);
                builder.append_data(&mut header, path, bytes.as_slice())?;
            }
            builder.into_inner()?.finish()
        };
        helm.write(
            "chart",
            &pack().map_err(|cause| not_a_chart("the chart", &cause))?,
        )
    }
}

pub(super) fn has_word(text: &str, words: &[&str]) -> bool {
    let mut all = text.split(|it: char| !it.is_alphanumeric() && it != '_');
    all.any(|word| words.contains(&word))
}

/// Whether a template in this text calls a function that can read the clock. Those have everyday names, so the words
/// count only between `{{` and `}}`, and not as the start of a quoted string such as Grafana's `"now-1h"`.
pub(super) fn reads_the_clock(text: &str) -> bool {
    const CLOCK: [&str; 7] = [
        "now",
        "ago",
        "date",
        "dateInZone",
        "date_in_zone",
        "htmlDate",
        "htmlDateInZone",
    ];
    let mut actions = text.split("{{").skip(1);
    actions.any(|rest| {
        let action = rest.split("}}").next().unwrap_or_default();
        let mut words = action.split(|it: char| it.is_whitespace() || "()|=".contains(it));
        words.any(|word| CLOCK.contains(&word.split('.').next().unwrap_or_default()))
    })
}

fn package_args(folder: &Path) -> (Vec<String>, &'static str) {
    let args = vec!["package".into(), "--".into(), folder.display().to_string()];
    (
        args,
        "correct the chart; if a dependency is missing, `helm dependency build` fetches it",
    )
}

fn local_archive(path: &Path) -> Result<Input> {
    let bytes = safe_fs::read(path, Authority::Plain, limits::CHART_BYTES).map_err(|error| match error.code {
        Code::FileMissing => error.hint("give a folder, an archive or an oci:// reference, or a chart's name with --repo URL"),
        _ => error,
    })?;
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    Ok(Input {
        shown: path.display().to_string(),
        name,
        path: path.canonicalize().ok(),
        bytes,
        origin: Origin::Named,
    })
}

fn pull(helm: &Helm<'_>, source: &ChartSource) -> Result<Input> {
    let ChartSource {
        reference,
        repo,
        version,
        registry,
    } = source;
    let mut args = vec!["pull".to_owned()];
    args.extend(repo.iter().map(|url| format!("--repo={url}")));
    args.extend(version.iter().map(|version| format!("--version={version}")));
    args.extend(registry.plain_http.then(|| "--plain-http".into()));
    args.extend(
        registry
            .ca_file
            .iter()
            .map(|path| format!("--ca-file={}", path.display())),
    );
    let config = registry.config.clone().or_else(users_registry_config);
    args.extend(config.map(|path| format!("--registry-config={}", path.display())));
    args.extend(["--".into(), reference.clone()]);
    // A repository's URL may have a password in it.
    for url in repo.iter().chain([reference]) {
        let login = url
            .split_once("://")
            .and_then(|(_, rest)| rest.split('/').next()?.rsplit_once('@'));
        login
            .iter()
            .for_each(|(login, _)| helm.secrets.learn_text(login));
    }
    let hint = "check the name and --chart-version. A registry may need --plain-http, --ca-file or `helm registry login`, \
                and a proxy needs `init --tool helm --tool-env HTTPS_PROXY`";
    let bytes = download(helm, "fetch the chart", (args, hint))?;
    let name = reference.rsplit('/').next().unwrap_or_default().to_owned();
    Ok(Input {
        shown: name.clone(),
        name,
        path: None,
        bytes,
        origin: Origin::Stream,
    })
}

/// Where `helm registry login` has put the user's credentials.
fn users_registry_config() -> Option<PathBuf> {
    let usual = if cfg!(target_os = "macos") {
        "Library/Preferences"
    } else {
        ".config"
    };
    let folder = env::var_os("XDG_CONFIG_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(PathBuf::from(env::var_os("HOME")?).join(usual)));
    let named = env::var_os("HELM_REGISTRY_CONFIG").map(PathBuf::from);
    named
        .or_else(|| Some(folder?.join("helm/registry/config.json")))
        .filter(|path| path.is_file())
}

/// Runs a command of helm's that leaves one archive in a folder, and returns that.
fn download(
    helm: &Helm<'_>,
    purpose: &str,
    (mut args, hint): (Vec<String>, &str),
) -> Result<Vec<u8>> {
    let folder = helm.new_path("download");
    let unreadable = |cause| safe_fs::unreadable(&folder, cause);
    fs::create_dir(&folder).map_err(unreadable)?;
    args.insert(1, format!("--destination={}", folder.display()));
    let result = helm.run(Call {
        purpose,
        args,
        hint,
        ..Call::default()
    });
    // Its command line may have a password, and the lock has the digest of what it got.
    helm.steps.take();
    result?;
    let file = folder
        .read_dir()
        .and_then(|mut files| files.next().unwrap_or(Err(io::ErrorKind::NotFound.into())));
    safe_fs::read(
        &file.map_err(unreadable)?.path(),
        Authority::Regular,
        limits::CHART_BYTES,
    )
}

fn unpack(name: &str, bytes: &[u8]) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
    let mut archive = tar::Archive::new(GzDecoder::new(bytes).take(limits::CHART_BYTES));
    let mut files = BTreeMap::new();
    let mut read = || -> io::Result<()> {
        for entry in archive.entries()? {
            let mut entry = entry?;
            if entry.header().entry_type().is_file() {
                let mut bytes = Vec::new();
                entry.read_to_end(&mut bytes)?;
                files.insert(entry.path()?.into_owned(), bytes);
            }
        }
        Ok(())
    };
    let result = read();
    if archive.into_inner().limit() == 0 {
        let message = format!(
            "{name} unpacks to more than the limit of {} MiB",
            limits::CHART_BYTES / limits::MIB
        );
        return Err(Error::input(Code::LimitExceeded, message)
            .hint("list what the chart does not need in its .helmignore"));
    }
    result
        .map(|()| files)
        .map_err(|cause| not_a_chart(name, &cause))
}

fn not_a_chart(name: &str, cause: &io::Error) -> Error {
    Error::input(
        Code::HelmFailed,
        format!("{name} is not a chart's archive: {cause}"),
    )
    .hint("give --chart the chart's folder, or the .tgz that `helm package` or `helm pull` writes")
}

/// The files of `folder` that went into the archive. Helm has unpacked those of its subcharts that are archives.
fn files_on_disk(folder: &Path, packed: &BTreeMap<PathBuf, Vec<u8>>) -> Result<Vec<Input>> {
    let mut names: Vec<PathBuf> = packed
        .keys()
        .map(|path| path.iter().skip(1).collect())
        .collect();
    let subcharts = folder
        .join("charts")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten();
    let subcharts = subcharts.map(|entry| Path::new("charts").join(entry.file_name()));
    names.extend(subcharts.filter(|name| name.extension().is_some_and(|it| it == "tgz")));
    names.sort();
    let mut inputs = Vec::new();
    for name in names {
        let path = folder.join(&name);
        if path.is_file() {
            inputs.push(Input {
                shown: path.display().to_string(),
                name: name.display().to_string(),
                bytes: safe_fs::read(&path, Authority::Regular, limits::CHART_BYTES)?,
                path: path.canonicalize().ok(),
                origin: Origin::Found,
            });
        }
    }
    Ok(inputs)
}

#[cfg(test)]
mod tests {
    use super::reads_the_clock;

    #[test]
    fn calls_that_read_the_clock_are_told_from_prose_and_strings() {
        for call in [
            "at: {{ now | unixEpoch }}",
            "at: {{now}}",
            "{{- $then:=now -}}",
            "{{ (now).Unix }} {{ .Values.x }}",
            "{{ now.Unix }}",
            "{{ .Values.x }}: {{ .Values.born|ago }}",
            "{{ printf \"%s\"\n  (date \"2006\" .Values.x) }}",
        ] {
            assert!(reads_the_clock(call), "{call}");
        }
        for text in [
            "as of the date such litigation is filed",
            "# for now\nname: {{ .Values.date }} # out of date",
            r#"{{`{"time": {"from": "now-1h", "to": "now"}}`}}"#,
        ] {
            assert!(!reads_the_clock(text), "{text}");
        }
    }
}
