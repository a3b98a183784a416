//! The flags that give `lock` and `deploy` their input.

use std::path::PathBuf;

use clap::{ArgGroup, Args, ValueHint};

use crate::{
    bundle::Platform,
    commands::{ChartOptions, LockOptions, Pinning},
    source::helm::{ChartSource, RegistryAccess, ValueSources},
    workspace::Settings,
};

#[derive(Args)]
#[command(group(ArgGroup::new("remote").args(["chart", "pin_images"]).multiple(true)))]
#[command(mut_group("RegistryFlags", |flags| flags.requires("remote")))]
pub struct SourceFlags {
    /// A manifest file, a folder of them, or - for stdin
    #[arg(short = 'f', long = "filename", value_name = "FILE", required_unless_present_any = ["kustomize", "chart"])]
    files: Vec<PathBuf>,
    /// A kustomization's folder, built by the pinned kubectl; remote references are refused
    #[arg(short = 'k', long, value_name = "DIR", value_hint = ValueHint::DirPath, conflicts_with_all = ["files", "recursive"])]
    kustomize: Option<PathBuf>,
    /// Read subfolders too
    #[arg(short = 'R', long)]
    recursive: bool,
    #[command(flatten)]
    chart: ChartFlags,
    /// The release's version; a semantic one never goes down or names another lock
    #[arg(long)]
    version: Option<String>,
    /// A policy to check now and embed in the lock
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// A map that rewrites image references to digests or to a mirror
    #[arg(long, value_name = "FILE")]
    images: Option<PathBuf>,
    /// Ask the registries for each tag's digest, through the pinned oras, and lock that
    #[arg(long)]
    pin_images: bool,
    /// Pin each image to this platform alone, which makes a bundle smaller
    #[arg(long, value_name = "OS/ARCH", requires = "pin_images")]
    platform: Option<Platform>,
    #[command(flatten)]
    registry: RegistryFlags,
    /// The QingLong lock report of the manifest: checks the pair, and supplies version, provenance and roles
    #[arg(long, value_name = "LOCK_REPORT", conflicts_with_all = ["version", "images", "pin_images", "chart"])]
    qinglong_report: Option<PathBuf>,
}

#[derive(Args)]
#[group(conflicts_with_all = ["files", "kustomize", "recursive"])]
struct ChartFlags {
    /// A Helm chart, rendered by the pinned helm: a folder, an archive, an oci:// reference, or a name in --repo
    #[arg(long, value_hint = ValueHint::AnyPath)]
    chart: Option<String>,
    /// The repository that has the chart
    #[arg(long, value_name = "URL", requires = "chart")]
    repo: Option<String>,
    /// The chart's version [default: the latest]
    #[arg(long, value_name = "VERSION", requires = "chart")]
    chart_version: Option<String>,
    /// A file of values for the chart, which may be encrypted with SOPS; a later one wins
    #[arg(long, value_name = "FILE", requires = "chart")]
    values: Vec<PathBuf>,
    /// Values for the chart, as Helm takes them; they win over files
    #[arg(long, value_name = "KEY=VALUE", requires = "chart")]
    set: Vec<String>,
    /// The same, with every value taken as text
    #[arg(long, value_name = "KEY=VALUE", requires = "chart")]
    set_string: Vec<String>,
    /// Leave out the chart's crds/ folder
    #[arg(long, requires = "chart")]
    skip_crds: bool,
}

#[derive(Args)]
pub struct RegistryFlags {
    /// Speak to registries and to a chart's server without TLS
    #[arg(long)]
    plain_http: bool,
    /// The authority that signed their certificates
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// The registries' credentials [default: those of `oras login` or, for a chart, `helm registry login`]
    #[arg(long, value_name = "FILE")]
    registry_config: Option<PathBuf>,
}

impl RegistryFlags {
    pub fn access(&self) -> RegistryAccess {
        RegistryAccess {
            plain_http: self.plain_http,
            ca_file: self.ca_file.clone(),
            config: self.registry_config.clone(),
        }
    }
}

impl ChartFlags {
    fn options(self, registry: RegistryAccess) -> Option<ChartOptions> {
        Some(ChartOptions {
            source: ChartSource {
                reference: self.chart?,
                repo: self.repo,
                version: self.chart_version,
                registry,
            },
            values: ValueSources {
                files: self.values,
                set: self.set,
                set_string: self.set_string,
            },
            skip_crds: self.skip_crds,
            ..ChartOptions::default()
        })
    }
}

impl SourceFlags {
    /// What a project file gives in place of these.
    pub const IDS: [&str; 14] = [
        "files",
        "kustomize",
        "recursive",
        "version",
        "policy",
        "images",
        "qinglong_report",
        "chart",
        "repo",
        "chart_version",
        "values",
        "set",
        "set_string",
        "skip_crds",
    ];

    pub fn pinning(&self) -> Option<Pinning> {
        self.pin_images.then(|| Pinning {
            access: self.registry.access(),
            platform: self.platform.clone(),
        })
    }

    pub fn reads_stdin(&self) -> bool {
        self.files
            .iter()
            .chain(&self.chart.values)
            .any(|file| file.as_os_str() == "-")
    }

    /// Where to ask git for the commit: at the first input that is not a pipe, or else here.
    pub fn checkout(&self) -> PathBuf {
        let chart = self.chart.chart.as_ref().map(PathBuf::from);
        let mut inputs = self
            .kustomize
            .iter()
            .chain(&self.files)
            .chain(&chart)
            .chain(&self.chart.values);
        inputs
            .find(|path| path.is_dir() || path.is_file())
            .cloned()
            .unwrap_or_else(|| ".".into())
    }

    pub fn options(self, settings: Settings) -> LockOptions {
        // kustomize, helm, sops and oras each have a scratch folder.
        super::signals::listen();
        let (pinning, access) = (self.pinning(), self.registry.access());
        LockOptions {
            files: self.files,
            recursive: self.recursive,
            kustomization: self.kustomize,
            chart: self.chart.options(access),
            version: self.version,
            policy: self.policy,
            images: self.images,
            shares_images: false,
            pinning,
            only_to_look: false,
            report: self.qinglong_report,
            settings: Some(settings),
            steps: Default::default(),
        }
    }
}
