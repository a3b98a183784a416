//! The policy's `healthCheckExprs`.

use super::written::{self, Text};
use crate::{
    document::policy::HealthRule,
    model::{ObjectId, split_api_version},
    readiness,
    text::{Fault, Located, Read, StrictYaml},
};

pub fn rules(
    written: Vec<Located<written::HealthRule>>,
    file: &StrictYaml,
) -> Read<Vec<HealthRule>> {
    let mut rules: Vec<HealthRule> = Vec::new();
    for Located { value, line } in written {
        let missing = |key: &str| Fault::new(line, format!("`{key}` is missing"));
        let expression = |text: Option<Text>| text.map(|text| checked(text, file)).transpose();
        let rule = HealthRule {
            api_version: api_version(value.api_version.ok_or_else(|| missing("apiVersion"))?)?,
            kind: value.kind.map(kind).transpose()?,
            in_progress: expression(value.in_progress)?,
            failed: expression(value.failed)?,
            current: expression(value.current)?.ok_or_else(|| missing("current"))?,
        };
        check_subject(&rule, line)?;
        if (rules.iter()).any(|other| other.group() == rule.group() && other.kind == rule.kind) {
            return Err(
                Fault::new(line, "an earlier rule is for the same group and kind")
                    .hint("keep one of them: the version is not matched"),
            );
        }
        rules.push(rule);
    }
    Ok(rules)
}

fn api_version(text: Text) -> Read<String> {
    let (group, version) = split_api_version(&text.value);
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || ".-".contains(c);
    if group.chars().all(is_plain) && version.starts_with('v') && !version.contains(['.', '/']) {
        return Ok(text.value);
    }
    Err(text
        .fault(format!("{:?} is not an apiVersion", text.value))
        .hint("write the group and a version, like cert-manager.io/v1"))
}

fn kind(text: Text) -> Read<String> {
    let name = &text.value;
    if name.starts_with(char::is_uppercase) && name.chars().all(|c| c.is_ascii_alphanumeric()) {
        return Ok(text.value);
    }
    Err(text
        .fault(format!("{name:?} is not a kind"))
        .hint("write it as the manifest does, like CephCluster"))
}

fn checked(text: Text, file: &StrictYaml) -> Read<String> {
    match readiness::check_expression(&text.value) {
        Ok(()) => Ok(text.value),
        Err(bad) => Err(Fault::new(file.line_within(&text, bad.line), bad.message).hint(bad.hint)),
    }
}

fn check_subject(rule: &HealthRule, line: usize) -> Read<()> {
    let Some(kind) = &rule.kind else {
        if rule.group().contains('.') {
            return Ok(());
        }
        return Err(Fault::new(line, "`kind` is missing")
            .hint("only a rule for a custom group may leave it out"));
    };
    let id = ObjectId::new(rule.group(), kind, "", "");
    if id.is_secret() {
        return Err(
            Fault::new(line, "a health rule may not read a Secret").hint(
                "a receipt keeps what a rule reads; use `checks`, which keep no Secret's value",
            ),
        );
    }
    if readiness::is_proved_by_pods(&id) {
        return Err(Fault::new(
            line,
            format!("a {kind} is proved by its pods, and no rule replaces that"),
        )
        .hint("use `checks` to ask for more"));
    }
    Ok(())
}
