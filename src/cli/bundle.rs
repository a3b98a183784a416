use std::path::PathBuf;

use clap::{Subcommand, ValueHint};
use serde_json::json;

use super::{App, Report, project, signals, source::RegistryFlags};
use crate::{
    bundle::{self, NewVolume, Platform, Registry},
    commands::bundle::{self as commands, Creating, EnvironmentImages},
    model::{Result, limits, quantity},
    render,
    workspace::encryption::{self, Recipient},
};

/// Carry locks and their images across an air gap in one file
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl ceremony bundle create web.lock --out web.bundle
  kubectl ceremony bundle check web.bundle
  kubectl ceremony bundle push web.bundle --registry registry.internal/mirror --out locks")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    Create(Create),
    Check(Check),
    Push(Push),
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        signals::catch(&app.terminal.stop);
        match self.action {
            Action::Create(args) => args.run(app),
            Action::Check(args) => args.run(app),
            Action::Push(args) => args.run(app),
        }
    }
}

fn registry(app: &App, flags: RegistryFlags) -> Result<Registry> {
    Registry::new(
        &app.globals.settings()?.workspace()?,
        &flags.access(),
        &app.terminal.stop,
    )
}

/// Fetch the images of locks, with their signatures, and write them all to one file
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  kubectl ceremony bundle create web.lock --out web-2.bundle --since web-1.bundle --split 4G"
)]
struct Create {
    /// The locks, made with --pin-images
    #[arg(required_unless_present = "env", conflicts_with = "env")]
    locks: Vec<PathBuf>,
    /// Carry the images of this environment of the project
    #[arg(long, value_name = "ENV")]
    env: Option<String>,
    /// With --env: render charts for the cluster that wrote this file with `capabilities --out`
    #[arg(long, value_name = "FILE", conflicts_with = "locks")]
    capabilities: Option<PathBuf>,
    /// With --env: carry only this platform of each image
    #[arg(long, value_name = "OS/ARCH", conflicts_with = "locks")]
    platform: Option<Platform>,
    /// Write the bundle here; never replaces a file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Leave out the layers of this earlier bundle
    #[arg(long, value_name = "FILE")]
    since: Option<PathBuf>,
    /// Write parts of at most this size, such as 700M or 4Gi
    #[arg(long, value_name = "SIZE", value_parser = part_size)]
    split: Option<u64>,
    /// Encrypt the locks to this public key of age or SSH
    #[arg(
        long,
        value_name = "RECIPIENT",
        allow_hyphen_values = true,
        conflicts_with = "env"
    )]
    encrypt_to: Vec<String>,
    #[command(flatten)]
    registry: RegistryFlags,
}

/// As Kubernetes writes sizes, with or without a `B`.
fn part_size(text: &str) -> Result<u64, String> {
    let size = text.replace(' ', "").to_uppercase();
    let size = size.trim_end_matches('B').replace('I', "i");
    let size = size
        .strip_suffix('K')
        .map_or(size.clone(), |number| format!("{number}k"));
    let bytes =
        quantity(&size.into()).and_then(|thousandths| u64::try_from(thousandths / 1000).ok());
    bytes
        .filter(|bytes| (1000..=limits::BUNDLE_BYTES).contains(bytes))
        .ok_or("write a size of at least 1k, such as 700M, 4GB or 4GiB".into())
}

impl Create {
    fn run(self, app: &App) -> Result<Report> {
        let settings = app.globals.settings()?;
        let recipients: Vec<Recipient> = self
            .encrypt_to
            .iter()
            .map(|it| it.parse())
            .collect::<Result<_>>()?;
        let read = |path: &PathBuf| encryption::read_lock(path, &settings.identities);
        let locks: Vec<_> = self.locks.iter().map(read).collect::<Result<_>>()?;
        let creating = Creating {
            registry: &registry(app, self.registry)?,
            out: NewVolume::reserve(&self.out, self.split)?,
            since: self.since.as_deref(),
            watcher: &app.terminal,
        };
        let created = match &self.env {
            Some(name) => {
                let project = project::load(app)?;
                creating.of_environment(&EnvironmentImages {
                    project: &project,
                    environment: project.environment(name)?,
                    settings,
                    capabilities: self.capabilities,
                    platform: self.platform,
                })?
            }
            None => creating.of_locks(&locks, &recipients)?,
        };
        let page = render::bundle::created(&created);
        Report::new(created.bundle.bytes(), move || page)
            .with_fields(json!({"digest": created.bundle.digest(), "size": created.size, "files": created.files}))
    }
}

/// Prove that no part, lock, image or layer of a bundle is damaged or missing (offline)
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubectl ceremony bundle check web.bundle")]
struct Check {
    /// The bundle
    file: PathBuf,
}

impl Check {
    fn run(self, app: &App) -> Result<Report> {
        let checked = bundle::check(
            &self.file,
            &app.globals.settings()?.identities,
            &app.terminal,
        )?;
        let page = render::bundle::checked(&checked);
        Report::new(checked.bundle.bytes(), move || page)
            .with_fields(json!({"digest": checked.bundle.digest(), "size": checked.size()}))
    }
}

/// Check a bundle, send its images to a registry, and write its locks with their images at that registry
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  kubectl ceremony bundle push web.bundle --registry registry.internal/mirror --out locks"
)]
struct Push {
    /// The bundle
    file: PathBuf,
    /// The registry, and a path in it below which each image keeps its own
    #[arg(long = "registry", value_name = "HOST[/PATH]")]
    destination: String,
    /// The folder for NAME.lock or, for an environment, images.yaml; never replaces a file
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    out: PathBuf,
    #[command(flatten)]
    registry: RegistryFlags,
}

impl Push {
    fn run(self, app: &App) -> Result<Report> {
        let (destination, registry) = (self.destination.parse()?, registry(app, self.registry)?);
        let checked = bundle::check(
            &self.file,
            &app.globals.settings()?.identities,
            &app.terminal,
        )?;
        let delivered =
            commands::push(&registry, &checked, &destination, &self.out, &app.terminal)?;
        let page = render::bundle::delivered(&checked, &destination, &delivered);
        Report::of(&delivered.pushed, page)?
            .with_fields(json!({"digest": checked.bundle.digest(), "files": delivered.files}))
    }
}
