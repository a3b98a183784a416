//! From each section of a policy file to its rules.

use std::collections::{BTreeMap, HashSet};

use super::{
    assertions, health, ignore,
    values::{self, count_from, each, one_of},
    written::{self, Text},
};
use crate::{
    document::policy::{
        Absence, ApprovalRules, History, ImageField, ImageRole, ImageRules, LockPlace, ObjectRules,
        PodSecurity, Policy, ReceiptRules, Requirement, SourceRules, Tier,
    },
    model::{Code, Digest, ObjectRef, Result},
    policy::kinds,
    signing::{APPROVAL_NAMESPACE, Signers},
    text::{Fault, Located, Read, StrictYaml, small_text},
};

pub fn parse(name: &str, bytes: &[u8]) -> Result<Policy> {
    policy(&small_text(Code::BadPolicy, name, bytes)?)
        .map_err(|fault| fault.in_file(Code::BadPolicy, name))
}

fn policy(text: &str) -> Read<Policy> {
    let file = StrictYaml::read(text, &["equals"])?;
    let Located {
        value: written,
        line,
    } = file.parse::<written::Policy>()?;
    let schema = required(written.schema, "schema", line)
        .and_then(|schema| one_of(schema, &[Policy::SCHEMA]));
    let schema = schema
        .map_err(|fault| fault.hint(format!("begin the file with `schema: {}`", Policy::SCHEMA)))?;
    let tier = written
        .tier
        .map(|tier| one_of(tier, &Tier::ALL))
        .transpose()?;
    Ok(Policy {
        schema: schema.into(),
        tier,
        gitops: written.gitops,
        source: written.source.map(source).transpose()?,
        objects: written.objects.map(objects).transpose()?,
        images: written
            .images
            .map(|written| images(written, tier))
            .transpose()?,
        approvals: written
            .approvals
            .map(|written| approvals(written, &file))
            .transpose()?,
        receipts: written.receipts.map(receipts).transpose()?,
        requires: assertions::list(written.requires, &file)?,
        checks: assertions::list(written.checks, &file)?,
        absence: written.absence.map(absence).transpose()?,
        history: written.history.map(history).transpose()?,
        health_check_exprs: health::rules(written.health_check_exprs, &file)?,
        ignore: each(written.ignore, ignore::rule)?,
    })
}

/// Not left to serde, which would point at the end of the section.
fn required(value: Option<Text>, key: &str, section_line: usize) -> Read<Text> {
    value.ok_or_else(|| Fault::new(section_line, format!("`{key}` is missing")))
}

fn source(written: written::Source) -> Read<SourceRules> {
    Ok(SourceRules {
        require_clean_git: written.require_clean_git,
        files: written.files.map(files).transpose()?,
    })
}

fn files(written: BTreeMap<String, Text>) -> Read<BTreeMap<String, Digest>> {
    let mut written = Vec::from_iter(written);
    written.sort_by_key(|(_, digest)| digest.line);
    let mut files = BTreeMap::new();
    for (path, digest) in written {
        let segments: Vec<&str> = path
            .split('/')
            .filter(|segment| !matches!(*segment, "" | "."))
            .collect();
        if path.starts_with('/') || segments.is_empty() || segments.contains(&"..") {
            return Err(digest.fault(format!(
                "{path:?} is not a path inside the policy file's folder"
            )));
        }
        if files
            .insert(segments.join("/"), values::parsed(&digest)?)
            .is_some()
        {
            return Err(digest.fault(format!("{path:?} is listed twice")));
        }
    }
    Ok(files)
}

fn objects(written: written::Objects) -> Read<ObjectRules> {
    Ok(ObjectRules {
        only: written.only.map(only).transpose()?,
        namespaces: written
            .namespaces
            .map(|names| each(names, values::namespace))
            .transpose()?,
        forbid_kinds: each(written.forbid_kinds, values::forbidden_kind)?,
        forbid_keys: each(written.forbid_keys, values::word)?,
        service_accounts_without_credentials: written.service_accounts_without_credentials,
        pod_security: written
            .pod_security
            .map(|level| one_of(level, &PodSecurity::ALL))
            .transpose()?,
        annotations: each(written.annotations, values::word)?,
    })
}

fn only(written: Vec<Text>) -> Read<Vec<ObjectRef>> {
    let mut seen = HashSet::new();
    each(written, |text| {
        let object = values::object(&text)?;
        if !seen.insert(kinds::identity(&object)) {
            return Err(text.fault(format!("{object} is listed twice")));
        }
        Ok(object)
    })
}

fn images(written: written::Images, tier: Option<Tier>) -> Read<ImageRules> {
    if let Some(flag @ Located { value: false, .. }) = &written.require_digest
        && tier == Some(Tier::Production)
    {
        return Err(flag.fault("`requireDigest` cannot be false under `tier: production`"));
    }
    Ok(ImageRules {
        require_digest: written.require_digest.is_some_and(|flag| flag.value),
        registries: written
            .registries
            .map(|paths| each(paths, values::image_path))
            .transpose()?,
        roles: written
            .roles
            .into_iter()
            .map(|(name, written)| Ok((name, role(written)?)))
            .collect::<Read<_>>()?,
        fields: each(written.fields, image_field)?,
        extra: each(written.extra, values::image)?,
        ignore: each(written.ignore, values::image)?,
        strict: written.strict,
    })
}

fn image_field(Located { value, line }: Located<written::ImageField>) -> Read<ImageField> {
    if value.paths.is_empty() {
        return Err(Fault::new(line, "`paths` is missing")
            .hint("write it like {object: 'widget/*', paths: [/spec/image]}"));
    }
    Ok(ImageField {
        object: value.object.as_ref().map(values::object).transpose()?,
        paths: each(value.paths, values::pointer)?,
    })
}

fn role(
    Located {
        value: written,
        line,
    }: Located<written::Role>,
) -> Read<ImageRole> {
    Ok(ImageRole {
        repository: values::image_path(required(written.repository, "repository", line)?)?,
        count: written
            .count
            .map(|count| count_from(1, count))
            .transpose()?,
    })
}

fn approvals(
    Located {
        value: written,
        line,
    }: Located<written::Approvals>,
    file: &StrictYaml,
) -> Read<ApprovalRules> {
    let quorum = written
        .required
        .map_or(Ok(1), |count| count_from(1, count))?;
    let max_age = written.max_age.map(values::span).transpose()?;
    let text = required(written.signers, "signers", line)?;
    let read = |text: &Text| {
        Signers::read(&text.value).map_err(|fault| Fault {
            line: file.line_within(text, fault.line),
            ..fault
        })
    };
    let people = read(&text)?.people_allowed(APPROVAL_NAMESPACE);
    written.operators.as_ref().map(read).transpose()?;
    if written.separate && written.operators.is_none() && people == quorum as usize {
        return Err(Fault::new(
            line,
            "with `separate`, nobody is left to apply once every signer has approved",
        )
        .hint("list who applies in `operators`, or add a signer"));
    }
    if people < quorum as usize {
        let message = format!(
            "`required` is {quorum}, but the number of different people who may approve is {people}"
        );
        return Err(Fault::new(line, message).hint(format!(
            "lines that share a name or a key, or that use wildcards, count as one person; \
             a `namespaces` option must allow {APPROVAL_NAMESPACE}"
        )));
    }
    Ok(ApprovalRules {
        required: quorum,
        max_age,
        signers: text.value,
        separate: written.separate,
        operators: written.operators.map(|it| it.value),
    })
}

fn receipts(written: written::Receipts) -> Read<ReceiptRules> {
    let require = each(written.require, |text| one_of(text, &Requirement::ALL))?;
    Ok(ReceiptRules {
        require: require.into_iter().collect(),
    })
}

fn absence(written: written::Absence) -> Read<Absence> {
    Ok(Absence {
        interval: written.interval.map(values::span).transpose()?,
        selectors: each(written.selectors, values::label_selector)?,
        probes: each(written.probes, values::probe)?,
    })
}

fn history(written: written::History) -> Read<History> {
    Ok(History {
        keep: written.keep.map(values::keep).transpose()?,
        locks: written
            .locks
            .map(|place| one_of(place, &LockPlace::ALL))
            .transpose()?,
    })
}
