//! The `images` rules.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    found::{Found, Images},
    repository,
};
use crate::{
    document::policy::{ImageRole, ImageRules, Policy},
    manifest::ImageName,
    model::{Error, ObjectId},
    policy::{assertions::some_of, violation::violation},
};

const HOW_TO_COVER: &str = "name its field in the policy's images.fields, or the image in images.extra; \
                            if it is no image, put it in images.ignore";

#[derive(Default)]
pub struct Verdict {
    pub problems: Vec<Error>,
    /// What would be a problem under `images.strict`.
    pub warnings: Vec<String>,
}

impl Verdict {
    fn add(&mut self, problem: Error, is_binding: bool) {
        if is_binding {
            self.problems.push(problem);
        } else {
            self.warnings.push(format!(
                "{}; outside a pod spec, only images.strict refuses that",
                problem.message
            ));
        }
    }
}

pub fn check(policy: &Policy, objects: &[Value], images: &Images) -> Verdict {
    let no_rules = ImageRules::default();
    let rules = policy.images.as_ref().unwrap_or(&no_rules);
    let digest_rule = rules
        .require_digest
        .then_some("images.requireDigest")
        .or(policy.is_production().then_some("tier: production"));
    let is_binding = |found: &Found| rules.strict || !found.is_newly_found();
    let mut verdict = Verdict::default();
    for found in &images.uses {
        let (subject, name) = (found.subject(objects), ImageName::parse(&found.image));
        let place = format!("{} is {}", found.pointer, found.image);
        if let Some(rule) = digest_rule
            && !name.digest.as_deref().is_some_and(repository::is_digest)
        {
            let problem = violation(&subject, format!("{place}, which is not pinned by digest"), rule)
                .hint("pass --pin-images, write IMAGE@sha256:… in the manifest, or pin it with --images FILE");
            verdict.add(problem, is_binding(found));
        }
        if let Some(allowed) = &rules.registries
            && !is_within(allowed, &repository::full_name(&name.repository))
        {
            let problem = format!("{place}, which is not from {}", allowed.join(" or "));
            verdict.add(
                violation(&subject, problem, "images.registries"),
                is_binding(found),
            );
        }
    }
    for (name, role) in &rules.roles {
        if let Some(problem) = count(name, role, images.uses.iter(), objects) {
            let binding = images.uses.iter().filter(|found| is_binding(found));
            verdict.add(problem, count(name, role, binding, objects).is_some());
        }
    }
    verdict
        .problems
        .extend(check_coverage(policy, objects, images));
    verdict
}

pub fn check_coverage(policy: &Policy, objects: &[Value], images: &Images) -> Vec<Error> {
    if !policy.images.as_ref().is_some_and(|rules| rules.strict) {
        return Vec::new();
    }
    let problem = |found: &Found| {
        let problem = format!(
            "{} has {}, which looks like an image and is not covered",
            found.pointer, found.image
        );
        violation(found.subject(objects), problem, "images.strict").hint(HOW_TO_COVER)
    };
    images.suspects.iter().map(problem).collect()
}

/// A warning for each string that looks like an image and is not covered.
pub fn uncovered(objects: &[Value], images: &Images) -> Vec<String> {
    let mut places = BTreeMap::<&str, Vec<String>>::new();
    for found in &images.suspects {
        let place = format!("{} {}", found.subject(objects), found.pointer);
        places.entry(&found.image).or_default().push(place);
    }
    let warning = |(image, places)| {
        format!(
            "{image} looks like an image, but is not listed, pinned or moved ({}): {HOW_TO_COVER}",
            some_of(places)
        )
    };
    let dead_ends = (images.dead_ends.iter())
        .map(|path| format!("the path {path} in the policy's images.fields leads to no image"));
    places.into_iter().map(warning).chain(dead_ends).collect()
}

fn is_within(registries: &[String], name: &str) -> bool {
    repository::is_path(name)
        && registries
            .iter()
            .any(|registry| repository::below(&repository::full_prefix(registry), name).is_some())
}

fn count<'a>(
    name: &str,
    role: &ImageRole,
    uses: impl Iterator<Item = &'a Found>,
    objects: &[Value],
) -> Option<Error> {
    let wanted = repository::full_name(&role.repository);
    let places: Vec<String> = uses
        .filter(|found| repository::full_name(&ImageName::parse(&found.image).repository) == wanted)
        .map(|found| format!("{} {}", found.subject(objects), found.pointer))
        .collect();
    let problem = match role.count {
        _ if places.is_empty() => "is not used by any container".to_owned(),
        Some(count) if places.len() != count as usize => {
            format!(
                "has a count of {}, not {count}: {}",
                places.len(),
                some_of(places)
            )
        }
        _ => return None,
    };
    Some(violation(
        &role.repository,
        problem,
        &format!("images.roles.{name}"),
    ))
}

/// `leaving` pairs each object that would be retired with its images.
pub fn check_retirement(
    policy: &Policy,
    leaving: &[(ObjectId, Vec<String>)],
    staying_images: &[String],
) -> Vec<Error> {
    let mut problems = Vec::new();
    for (name, role) in policy.images.iter().flat_map(|rules| &rules.roles) {
        let wanted = repository::full_name(&role.repository);
        let used_in = |images: &[String]| {
            images
                .iter()
                .any(|image| repository::full_name(&ImageName::parse(image).repository) == wanted)
        };
        if used_in(staying_images) {
            continue;
        }
        problems.extend(
            leaving
                .iter()
                .filter(|(_, images)| used_in(images))
                .map(|(id, _)| {
                    let problem =
                        format!("retiring it leaves nothing that runs {}", role.repository);
                    violation(id, problem, &format!("images.roles.{name}"))
                        .hint("first deploy a lock whose policy no longer has that role")
                }),
        );
    }
    problems
}
