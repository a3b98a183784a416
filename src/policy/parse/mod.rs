//! Reads a policy file. Whatever could leave a rule off by accident is an error.

mod assertions;

use std::collections::{BTreeMap, HashSet};

use super::{
    kinds, repository, selector,
    yaml::{self, Fault, Node, Read},
};
use crate::{
    document::policy::{
        Absence, ApprovalRules, ImageRole, ImageRules, ObjectRules, PodSecurity, Policy, SourceRules, Span, Tier,
    },
    model::{Code, Digest, ObjectRef, Result, check_namespace},
    signing::{APPROVAL_NAMESPACE, Signers},
};

pub fn parse(name: &str, bytes: &[u8]) -> Result<Policy> {
    yaml::read_file(Code::BadPolicy, name, bytes, policy)
}

fn policy(node: &Node) -> Read<Policy> {
    let keys =
        ["schema", "tier", "gitops", "source", "objects", "images", "approvals", "requires", "checks", "absence"];
    let fields = node.fields(&keys)?;
    let schema = fields.required("schema", |node| node.one_of(&[Policy::SCHEMA]));
    let schema = schema.map_err(|fault| fault.hint(format!("begin the file with `schema: {}`", Policy::SCHEMA)))?;
    let tier = fields.optional("tier", |node| node.one_of(&Tier::ALL))?;
    Ok(Policy {
        schema: schema.into(),
        tier,
        gitops: fields.or_default("gitops", Node::flag)?,
        source: fields.optional("source", source)?,
        objects: fields.optional("objects", objects)?,
        images: fields.optional("images", |node| images(node, tier))?,
        approvals: fields.optional("approvals", approvals)?,
        requires: fields.or_default("requires", assertions::list)?,
        checks: fields.or_default("checks", assertions::list)?,
        absence: fields.optional("absence", absence)?,
    })
}

fn source(node: &Node) -> Read<SourceRules> {
    let fields = node.fields(&["requireCleanGit", "files"])?;
    Ok(SourceRules {
        require_clean_git: fields.or_default("requireCleanGit", Node::flag)?,
        files: fields.optional("files", files)?,
    })
}

fn files(node: &Node) -> Read<BTreeMap<String, Digest>> {
    let mut files = BTreeMap::new();
    for entry in node.entries()? {
        let fault = |problem| Fault::new(entry.line, format!("{:?} {problem}", entry.key));
        let segments: Vec<&str> = entry.key.split('/').filter(|segment| !matches!(*segment, "" | ".")).collect();
        if entry.key.starts_with('/') || segments.is_empty() || segments.contains(&"..") {
            return Err(fault("is not a path inside the policy file's folder"));
        }
        if files.insert(segments.join("/"), entry.value.parsed()?).is_some() {
            return Err(fault("is listed twice"));
        }
    }
    Ok(files)
}

fn objects(node: &Node) -> Read<ObjectRules> {
    let accounts = "serviceAccountsWithoutCredentials";
    let fields =
        node.fields(&["only", "namespaces", "forbidKinds", "forbidKeys", accounts, "podSecurity", "annotations"])?;
    Ok(ObjectRules {
        only: fields.optional("only", only)?,
        namespaces: fields.optional("namespaces", |node| node.list(namespace))?,
        forbid_kinds: fields.or_default("forbidKinds", |node| node.list(forbidden_kind))?,
        forbid_keys: fields.or_default("forbidKeys", |node| node.list(word))?,
        service_accounts_without_credentials: fields.or_default(accounts, Node::flag)?,
        pod_security: fields.optional("podSecurity", |node| node.one_of(&PodSecurity::ALL))?,
        annotations: fields.or_default("annotations", |node| node.list(word))?,
    })
}

fn only(node: &Node) -> Read<Vec<ObjectRef>> {
    let mut seen = HashSet::new();
    node.list(|node| match object(node)? {
        object if seen.insert(kinds::identity(&object)) => Ok(object),
        object => Err(node.fault(format!("{object} is listed twice"))),
    })
}

fn object(node: &Node) -> Read<ObjectRef> {
    let object: ObjectRef = node.parsed()?;
    kinds::check_spelling(&object.kind).map_err(|message| node.fault(message))?;
    object.namespace.as_deref().map(check_namespace).transpose().map_err(|error| node.fault(error.message))?;
    Ok(object)
}

fn namespace(node: &Node) -> Read<String> {
    check_namespace(node.text()?).map_err(|error| node.fault(error.message))?;
    node.string()
}

fn kind(node: &Node) -> Read<String> {
    kinds::check_spelling(node.text()?).map_err(|message| node.fault(message))?;
    node.string()
}

/// No cluster is asked about a forbidden kind, so nothing later would notice a misspelt one.
fn forbidden_kind(node: &Node) -> Read<String> {
    let kind = kind(node)?;
    match kinds::probably_meant(&kind) {
        Some(meant) => Err(node
            .fault(format!("{kind:?} is not a built-in kind; the nearest is {meant}"))
            .hint("write a custom kind with its group, as Kind.example.com")),
        None => Ok(kind),
    }
}

/// Catches `[data stringData]`, which would be one key that nothing has.
fn word(node: &Node) -> Read<String> {
    match node.text()? {
        text if text.contains(|c: char| c.is_whitespace() || c == ',') => {
            Err(node.fault(format!("{text:?} is not a single name")).hint("separate the items of a list with commas"))
        }
        text => Ok(text.into()),
    }
}

fn images(node: &Node, tier: Option<Tier>) -> Read<ImageRules> {
    let fields = node.fields(&["requireDigest", "registries", "roles"])?;
    let require_digest = |node: &Node| match node.flag()? {
        false if tier == Some(Tier::Production) => Err(node.fault("cannot be false under `tier: production`")),
        flag => Ok(flag),
    };
    let roles =
        |node: &Node| node.entries()?.iter().map(|entry| Ok((entry.key.clone(), role(&entry.value)?))).collect();
    Ok(ImageRules {
        require_digest: fields.or_default("requireDigest", require_digest)?,
        registries: fields.optional("registries", |node| node.list(image_path))?,
        roles: fields.or_default("roles", roles)?,
    })
}

fn role(node: &Node) -> Read<ImageRole> {
    let fields = node.fields(&["repository", "count"])?;
    Ok(ImageRole {
        repository: fields.required("repository", image_path)?,
        count: fields.optional("count", |node| node.count_from(1))?,
    })
}

fn image_path(node: &Node) -> Read<String> {
    match node.text()?.trim_end_matches('/') {
        path if repository::is_path(path) => Ok(path.into()),
        path => Err(node
            .fault(format!("{path:?} is not a registry or repository"))
            .hint("write it like registry.example.com/shop, with no scheme, wildcard, tag or digest")),
    }
}

fn approvals(node: &Node) -> Read<ApprovalRules> {
    let fields = node.fields(&["required", "maxAge", "signers"])?;
    let required = fields.optional("required", |node| node.count_from(1))?.unwrap_or(1);
    let max_age = fields.optional("maxAge", span)?;
    let (text, signers) = fields.required("signers", |node| {
        let text = node.string()?;
        let signers = Signers::read(&text).map_err(|fault| Fault { line: node.line_of(fault.line), ..fault })?;
        Ok((text, signers))
    })?;
    let people = signers.people_allowed(APPROVAL_NAMESPACE);
    if people < required as usize {
        return Err(node
            .fault(format!("`required` is {required}, but the number of different people who may approve is {people}"))
            .hint(format!(
                "lines that share a name or a key, or that use wildcards, count as one person; \
                 a `namespaces` option must allow {APPROVAL_NAMESPACE}"
            )));
    }
    Ok(ApprovalRules { required, max_age, signers: text })
}

fn span(node: &Node) -> Read<Span> {
    let span: Span = node.parsed()?;
    if span.duration().is_zero() { Err(node.fault("must be longer than zero")) } else { Ok(span) }
}

fn absence(node: &Node) -> Read<Absence> {
    let fields = node.fields(&["interval", "selectors", "probes"])?;
    Ok(Absence {
        interval: fields.optional("interval", span)?,
        selectors: fields.or_default("selectors", |node| node.list(label_selector))?,
        probes: fields.or_default("probes", |node| node.list(probe))?,
    })
}

fn label_selector(node: &Node) -> Read<String> {
    match node.text()? {
        text if selector::is_well_formed(text) => Ok(text.into()),
        text => Err(node
            .fault(format!("{text:?} is not a label selector"))
            .hint("write it as for `kubectl get -l`, in quotes if it has a comma")),
    }
}

fn probe(node: &Node) -> Read<String> {
    match node.text()? {
        name if selector::is_name(name) => Ok(name.into()),
        name => Err(node
            .fault(format!("{name:?} is not a probe's name"))
            .hint("a policy only names a probe; `init --probe NAME=PATH` says which program it is")),
    }
}
