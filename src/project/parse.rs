//! Finding `ceremony.yaml`, and checking it as a whole.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use super::{
    environment::{After, Context, Environment, Project, Spec},
    overrides,
    written::{self, Overrides, Text},
};
use crate::{
    document::policy::Span,
    model::{Code, Error, Result, limits},
    safe_fs::{self, Authority},
    signing::{RECEIPT_NAMESPACE, Signers},
    text::{Fault, Located, Node, Read, Shape, StrictYaml, small_text},
};

pub const SCHEMA: &str = "ceremony/project/v1";
const FILE_NAME: &str = "ceremony.yaml";

/// The file that is given, or `ceremony.yaml` in this folder or the nearest above it.
pub fn load(given: Option<&Path>) -> Result<Project> {
    let file = match given {
        Some(folder) if folder.is_dir() => folder.join(FILE_NAME),
        Some(file) => file.to_owned(),
        None => find()?,
    };
    parse(
        &file,
        &safe_fs::read(&file, Authority::Plain, limits::POLICY_BYTES)?,
    )
}

fn find() -> Result<PathBuf> {
    let depth = std::env::current_dir().map_or(1, |here| here.ancestors().count());
    let mut places = (0..depth).map(|up| PathBuf::from("../".repeat(up)).join(FILE_NAME));
    places.find(|file| file.symlink_metadata().is_ok()).ok_or_else(|| {
        Error::input(Code::FileMissing, format!("there is no {FILE_NAME} in this folder or above it"))
            .hint("name the project file with --project FILE; docs/projects.md shows how to write one")
    })
}

pub fn parse(file: &Path, bytes: &[u8]) -> Result<Project> {
    let name = file.display().to_string();
    project(file, &small_text(Code::BadProject, &name, bytes)?).map_err(|mut fault| {
        let usual = "correct that line; docs/projects.md describes the format";
        fault.hint.get_or_insert(usual.into());
        fault.in_file(Code::BadProject, &name)
    })
}

fn project(file: &Path, text: &str) -> Read<Project> {
    let yaml = StrictYaml::read(text, &["needs", "values"])?;
    let Located {
        value: written,
        line,
    } = yaml.parse::<written::File>()?;
    if written.schema.as_ref().is_none_or(|it| it.value != SCHEMA) {
        let line = written.schema.map_or(line, |it| it.line);
        return Err(Fault::new(line, format!("this is no {SCHEMA}"))
            .hint(format!("begin the file with `schema: {SCHEMA}`")));
    }
    for (key, count, limit) in [
        ("releases", written.releases.len(), limits::PROJECT_RELEASES),
        (
            "environments",
            written.environments.len(),
            limits::PROJECT_ENVIRONMENTS,
        ),
    ] {
        if !(1..=limit).contains(&count) {
            let message = format!("the file has {count} `{key}`, and needs between 1 and {limit}");
            return Err(Fault::new(yaml.root.line_of(&[key]), message));
        }
    }
    let folder = file.parent().unwrap_or(Path::new(""));
    let reader = Reader {
        releases: releases(&written.releases, folder)?,
        yaml: &yaml,
        folder,
    };
    let mut environments = Vec::from_iter(&written.environments);
    environments.sort_by_key(|(_, environment)| environment.line);
    let earlier = |written: &'_ written::Environment| -> Vec<Text> {
        let after = written
            .after
            .as_ref()
            .and_then(|it| it.value.environment.clone());
        Vec::from_iter(after)
    };
    let links: Vec<(&str, Vec<Text>)> = (environments.iter())
        .map(|(name, written)| (name.as_str(), earlier(&written.value)))
        .collect();
    let in_order = order(&links, "environment", "after")?.into_iter();
    Ok(Project {
        file: file.to_owned(),
        environments: in_order
            .map(|place| reader.environment(environments[place].0, environments[place].1))
            .collect::<Read<_>>()?,
        releases: reader.releases.into_iter().map(|spec| spec.name).collect(),
    })
}

fn releases(written: &[Located<written::Release>], folder: &Path) -> Read<Vec<Spec>> {
    let mut specs: Vec<Spec> = Vec::new();
    for entry in written {
        let spec = overrides::base(entry, folder)?;
        if let Some(first) = specs.iter().find(|it| it.name == spec.name) {
            return Err(entry
                .fault(format!(
                    "there is a release {} on line {} already",
                    spec.name, first.line
                ))
                .hint("give each release a name of its own"));
        }
        specs.push(spec);
    }
    let links: Vec<(&str, Vec<Text>)> = (specs.iter().zip(written))
        .map(|(spec, entry)| (spec.name.as_str(), entry.value.needs.clone()))
        .collect();
    let mut ordered: Vec<Spec> = Vec::new();
    for place in order(&links, "release", "needs")? {
        let mut spec = specs[place].clone();
        let is_needed = |it: &&Spec| links[place].1.iter().any(|name| name.value == it.name);
        for needed in ordered.iter().filter(is_needed) {
            spec.needs
                .extend(needed.needs.iter().chain([&needed.name]).cloned());
        }
        ordered.push(spec);
    }
    Ok(ordered)
}

/// The places of `links`, each after those that it names under `key`, and otherwise as they were written.
fn order(links: &[(&str, Vec<Text>)], noun: &str, key: &str) -> Read<Vec<usize>> {
    let places: BTreeMap<&str, usize> = links.iter().map(|(name, _)| *name).zip(0..).collect();
    for link in links.iter().flat_map(|(_, links)| links) {
        if !places.contains_key(link.value.as_str()) {
            return Err(link.fault(format!(
                "`{key}` names {}, which is no {noun} of this file",
                link.value
            )));
        }
    }
    let mut ordered: Vec<usize> = Vec::new();
    for start in 0..links.len() {
        let mut path = vec![start];
        while let Some(&place) = path.last() {
            let is_open = |link: &&Text| !ordered.contains(&places[link.value.as_str()]);
            let Some(link) = links[place].1.iter().find(is_open) else {
                ordered.extend((!ordered.contains(&place)).then_some(place));
                path.pop();
                continue;
            };
            let next = places[link.value.as_str()];
            if let Some(first) = path.iter().position(|it| *it == next) {
                let circle: Vec<&str> = path[first..]
                    .iter()
                    .chain([&next])
                    .map(|it| links[*it].0)
                    .collect();
                return Err(link
                    .fault(format!("`{key}` goes in a circle: {}", circle.join(" -> ")))
                    .hint("remove one of those links"));
            }
            path.push(next);
        }
    }
    Ok(ordered)
}

struct Reader<'a> {
    yaml: &'a StrictYaml,
    folder: &'a Path,
    releases: Vec<Spec>,
}

impl Reader<'_> {
    fn environment(&self, name: &str, entry: &Located<written::Environment>) -> Read<Environment> {
        let line_of = |keys: &[&str]| {
            self.yaml
                .root
                .line_of(&[&["environments", name], keys].concat())
        };
        // It goes into suggested commands as it is.
        let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_.".contains(it);
        if !name.starts_with(|it: char| it.is_ascii_alphanumeric()) || !name.chars().all(is_plain) {
            return Err(Fault::new(
                line_of(&[]),
                format!("{name:?} is no name for an environment"),
            )
            .hint("use letters and digits, with -, _ or . between them"));
        }
        let written = &entry.value;
        let mut contexts = self.waves(&written.contexts)?;
        if contexts.is_empty() {
            return Err(Fault::new(
                line_of(&[]),
                format!("{name} has no `contexts`"),
            ));
        }
        self.check_releases(&written.releases, |release| line_of(&["releases", release]))?;
        for (context, overrides) in &written.per_context {
            if contexts.iter().all(|it| it.name != *context) {
                let message = format!("{context} is none of the `contexts` of {name}");
                return Err(Fault::new(line_of(&["perContext", context]), message));
            }
            self.check_releases(overrides, |release| {
                line_of(&["perContext", context, release])
            })?;
        }
        for context in &mut contexts {
            for base in &self.releases {
                context
                    .releases
                    .extend(self.spec(base, written, &context.name)?);
            }
        }
        Ok(Environment {
            name: name.into(),
            contexts,
            after: written
                .after
                .as_ref()
                .map(|it| self.after(it))
                .transpose()?,
        })
    }

    fn waves(&self, waves: &[Node]) -> Read<Vec<Context>> {
        let mut contexts: Vec<Context> = Vec::new();
        for (wave, node) in (1..).zip(waves) {
            let members = match &node.shape {
                Shape::List(members) => members,
                _ => std::slice::from_ref(node),
            };
            for Located { value: name, line } in members
                .iter()
                .map(|it| self.yaml.text(it))
                .collect::<Read<Vec<_>>>()?
            {
                if contexts.iter().any(|it| it.name == name) {
                    return Err(Fault::new(line, format!("context {name} is listed twice")));
                }
                if contexts.len() == limits::PROJECT_CONTEXTS {
                    let message = format!(
                        "an environment may have {} contexts",
                        limits::PROJECT_CONTEXTS
                    );
                    return Err(Fault::new(line, message).hint("split it in two"));
                }
                contexts.push(Context {
                    name,
                    line,
                    wave,
                    releases: Vec::new(),
                });
            }
        }
        Ok(contexts)
    }

    fn check_releases(&self, overrides: &Overrides, line_of: impl Fn(&str) -> usize) -> Read<()> {
        match overrides
            .keys()
            .find(|name| self.releases.iter().all(|it| it.name != **name))
        {
            Some(name) => Err(Fault::new(
                line_of(name),
                format!("{name} is no release of this file"),
            )
            .hint("correct the name, or add the release to the file's `releases`")),
            None => Ok(()),
        }
    }

    /// `None` where it is skipped.
    fn spec(
        &self,
        base: &Spec,
        environment: &written::Environment,
        context: &str,
    ) -> Read<Option<Spec>> {
        let layers = [
            Some(&environment.releases),
            environment.per_context.get(context),
        ];
        let layers: Vec<&written::Release> = (layers.into_iter().flatten())
            .filter_map(|overrides| Some(&overrides.get(&base.name)?.value))
            .collect();
        let mut spec = base.clone();
        let has_own_policy = layers.iter().any(|it| it.policy.is_some());
        let has_own_images = layers.iter().any(|it| it.images.is_some());
        for (key, place, for_all, is_settled) in [
            (
                "policy",
                &mut spec.policy,
                &environment.policy,
                has_own_policy,
            ),
            (
                "images",
                &mut spec.images,
                &environment.images,
                has_own_images,
            ),
        ] {
            let Some(for_all) = for_all else { continue };
            // Whichever of the two won, the other's rules would be off unnoticed.
            if place.is_some() && !is_settled {
                return Err(for_all.fault(format!("release {} has its own `{key}` too, and only one can hold", base.name))
                    .hint(format!("name the one that holds below this environment's `releases`, as in `{}: {{{key}: FILE}}`", base.name)));
            }
            *place = Some(overrides::path(self.folder, for_all));
        }
        let mut is_skipped = false;
        for layer in layers {
            overrides::apply(&mut spec, layer, self.folder)?;
            is_skipped = layer.skip.as_ref().map_or(is_skipped, |it| it.value);
        }
        Ok((!is_skipped).then_some(spec))
    }

    fn after(&self, entry: &Located<written::After>) -> Read<After> {
        let written = &entry.value;
        let environment = (written.environment.as_ref())
            .ok_or_else(|| entry.fault("`environment` is missing"))?;
        let span = |text: &Text| {
            text.value
                .parse::<Span>()
                .map_err(|message| text.fault(message))
        };
        let soak = written.soak.as_ref().map(span).transpose()?;
        let max_age = written.max_age.as_ref().map(span).transpose()?;
        if max_age
            .is_some_and(|age| age.duration() <= soak.map(|it| it.duration()).unwrap_or_default())
        {
            return Err(entry.fault("`maxAge` has to be longer than zero, and than `soak`"));
        }
        if let Some(text) = &written.signers {
            let signers = Signers::read(&text.value).map_err(|fault| Fault {
                line: self.yaml.line_within(text, fault.line),
                ..fault
            })?;
            if signers.people_allowed(RECEIPT_NAMESPACE) == 0 {
                return Err(text
                    .fault("none of the `signers` may sign receipts")
                    .hint(format!(
                        "a `namespaces` option must allow {RECEIPT_NAMESPACE}"
                    )));
            }
        }
        Ok(After {
            environment: environment.value.clone(),
            soak,
            max_age,
            signers: written.signers.as_ref().map(|it| it.value.clone()),
        })
    }
}
