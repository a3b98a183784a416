//! The `images` rules.

use serde_json::Value;

use super::{assertions::some_of, repository, violation::violation};
use crate::{
    document::policy::{ImageRole, ImageRules, Policy},
    manifest::{self, ImageName},
    model::{Error, ObjectId},
};

pub fn check(policy: &Policy, objects: &[Value]) -> Vec<Error> {
    let no_rules = ImageRules::default();
    let rules = policy.images.as_ref().unwrap_or(&no_rules);
    let digest_rule = rules
        .require_digest
        .then_some("images.requireDigest")
        .or(policy.is_production().then_some("tier: production"));
    let (mut problems, mut uses) = (Vec::new(), Vec::new());
    for object in objects {
        let id = ObjectId::of(object);
        for found in manifest::images(object) {
            let name = ImageName::parse(&found.image);
            let place = format!("{} is {}", found.pointer, found.image);
            if let Some(rule) = digest_rule
                && !name.digest.as_deref().is_some_and(repository::is_digest)
            {
                let problem =
                    violation(&id, format!("{place}, which is not pinned by digest"), rule);
                problems
                    .push(problem.hint(
                        "write IMAGE@sha256:… in the manifest, or pin it with --images FILE",
                    ));
            }
            let repository = repository::full_name(&name.repository);
            if let Some(allowed) = rules
                .registries
                .as_ref()
                .filter(|allowed| !is_within(allowed, &repository))
            {
                let problem = format!("{place}, which is not from {}", allowed.join(" or "));
                problems.push(violation(&id, problem, "images.registries"));
            }
            uses.push((repository, format!("{id} {}", found.pointer)));
        }
    }
    problems.extend(
        rules
            .roles
            .iter()
            .filter_map(|(name, role)| count(name, role, &uses)),
    );
    problems
}

fn is_within(registries: &[String], name: &str) -> bool {
    repository::is_path(name)
        && registries
            .iter()
            .any(|registry| repository::below(&repository::full_prefix(registry), name).is_some())
}

/// `uses` pairs the full name of each repository with where it is used.
fn count(name: &str, role: &ImageRole, uses: &[(String, String)]) -> Option<Error> {
    let wanted = repository::full_name(&role.repository);
    let places: Vec<String> = uses
        .iter()
        .filter(|(used, _)| *used == wanted)
        .map(|(_, place)| place.clone())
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
