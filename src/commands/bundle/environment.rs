//! The images of a project's environment, found without a cluster.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use crate::{
    bundle::{self, Platform, Registry, Watcher},
    commands::{
        lock::{lock_chart, lock_manifests, read_image_map, read_policy},
        project::lock_options,
    },
    document::{CarriedEnvironment, Lock, Stored},
    engine::Warn,
    model::{Code, Error, Release, Result},
    policy::images,
    project::{Environment, Project, Spec},
    workspace::Settings,
};

pub struct EnvironmentImages<'a> {
    pub project: &'a Project,
    pub environment: &'a Environment,
    pub settings: Settings,
    pub capabilities: Option<PathBuf>,
    pub platform: Option<Platform>,
}

/// These locks are only looked at, so what would be said of deploying them is beside the point.
struct Unheard;

impl Warn for Unheard {
    fn warn(&self, _: &str) {}
}

impl EnvironmentImages<'_> {
    pub(super) fn pin(
        &self,
        registry: &Registry,
        watcher: &dyn Watcher,
    ) -> Result<CarriedEnvironment> {
        let (mut chosen, mut warnings) = (BTreeMap::<String, String>::new(), BTreeSet::new());
        let mut specs: Vec<&Spec> = Vec::new();
        for spec in self.environment.contexts.iter().flat_map(|it| &it.releases) {
            if !specs.iter().any(|other| other.has_the_input_of(spec)) {
                specs.push(spec);
            }
        }
        for spec in specs {
            let place = format!(
                "{}:{}: release {}",
                self.project.file.display(),
                spec.line,
                spec.name
            );
            let images = self
                .images_of(spec, &mut warnings)
                .map_err(|error| error.about(&place))?;
            for (written, image) in images {
                let first = chosen.entry(written.clone()).or_insert(image.clone());
                if *first != image {
                    return Err(Error::input(Code::BadImages, format!("{place}: its images file turns {written} into {image}, and another into {first}"))
                        .hint("write those images in the manifests or the values, so that one images file can serve the environment"));
                }
            }
        }
        warnings.iter().for_each(|warning| watcher.warn(warning));
        let pins = bundle::pin(
            registry,
            &chosen.values().cloned().collect(),
            self.platform.as_ref(),
        )?;
        for image in chosen.values_mut() {
            *image = pins.get(image).unwrap_or(image).clone();
        }
        Ok(CarriedEnvironment {
            name: self.environment.name.clone(),
            images: chosen,
        })
    }

    /// Each image as it is written, and as the images file has it. A move is not followed, since it leads into the gap.
    fn images_of(
        &self,
        spec: &Spec,
        warnings: &mut BTreeSet<String>,
    ) -> Result<Vec<(String, String)>> {
        let policy = spec.policy.as_deref().map(read_policy).transpose()?;
        let mut written = BTreeSet::new();
        for lock in self.locks(spec, warnings)? {
            let found = images::find(&lock.objects, policy.as_ref(), &lock.masked);
            if let Some(policy) = &policy {
                Error::all(images::check_coverage(policy, &lock.objects, &found))?;
            }
            warnings.extend(
                images::uncovered(&lock.objects, &found)
                    .iter()
                    .map(|it| format!("{}: {it}", spec.name)),
            );
            written.extend(found.names());
        }
        let map = spec.images.as_deref().map(read_image_map).transpose()?;
        let replacements = map
            .map(|map| map.shared().without_moves().replacements(&written))
            .transpose()?
            .unwrap_or_default();
        let with_replacement = |image: String| {
            (
                image.clone(),
                replacements.get(&image).cloned().unwrap_or(image),
            )
        };
        Ok(written.into_iter().map(with_replacement).collect())
    }

    /// A chart may have hooks, and so images, that only an install or only an upgrade has.
    fn locks(&self, spec: &Spec, warnings: &mut BTreeSet<String>) -> Result<Vec<Stored<Lock>>> {
        let mut options = lock_options(spec, &spec.source, self.settings.clone());
        options.only_to_look = true;
        let Some(mut chart) = options.chart.clone() else {
            return Ok(vec![lock_manifests(&spec.name, &options, &Unheard)?]);
        };
        if chart.source.is_remote() {
            warnings.insert(format!("{}: its chart is not in the bundle; `helm pull` it, and name that file in the project", spec.name));
        }
        if self.capabilities.is_none() {
            warnings.insert("charts are rendered for helm's own idea of a cluster, and may need other images in yours; \
                             pass --capabilities with the file that `kubectl ceremony capabilities --out FILE` writes".into());
        }
        chart.capabilities.clone_from(&self.capabilities);
        let release = Release::new(&spec.name, spec.namespace.as_deref().unwrap_or("default"))?;
        let mut locks = vec![lock_chart(&release, &options, &chart, &Unheard)?];
        chart.is_upgrade = true;
        // Some charts refuse an upgrade unless they can look up their passwords.
        match lock_chart(&release, &options, &chart, &Unheard) {
            Ok(lock) => locks.push(lock),
            Err(_) => drop(warnings.insert(format!("{}: its chart cannot be rendered as an upgrade offline, so only an install's images are carried", spec.name))),
        }
        Ok(locks)
    }
}
