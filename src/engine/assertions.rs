//! Asking the cluster what a policy's `requires` and `checks` want to know.

use super::Session;
use crate::{
    cluster::{Address, Cluster, Listing, Resource, side_by_side},
    document::policy::{Assertion, Finding, FindingState},
    model::{Code, Error, ObjectId, ObjectRef, Release, Result},
    policy::{self, Answer, Question},
};

pub fn evaluate(
    session: &Session<'_>,
    release: &Release,
    assertions: &[Assertion],
) -> Result<Vec<Finding>> {
    let find = |_, assertion: &Assertion| {
        let answer = match ask(
            &session.cluster,
            &release.namespace,
            policy::question(assertion),
        ) {
            Err(error) if error.code == Code::Unreachable => return Err(error),
            answer => answer.unwrap_or_else(|error| Answer::Unreadable(error.message)),
        };
        let finding = policy::evaluate(assertion, &answer);
        Ok(Finding {
            detail: session.cluster.secrets.redact(&finding.detail),
            ..finding
        })
    };
    side_by_side(assertions, session.cluster.concurrency, find)
        .into_iter()
        .collect()
}

/// Refuses unless all hold now.
pub fn require(session: &Session<'_>, release: &Release, assertions: &[Assertion]) -> Result<()> {
    let findings = evaluate(session, release, assertions)?;
    let problem = |finding: &Finding| {
        Error::refused(
            Code::Policy,
            format!(
                "the policy requires that {}: {}",
                finding.assertion, finding.detail
            ),
        )
        .hint("put that right in the cluster, then try again")
    };
    Error::all(
        findings
            .iter()
            .filter(|finding| finding.state != FindingState::Holds)
            .map(problem)
            .collect(),
    )
}

fn ask(cluster: &Cluster, home: &str, question: Question) -> Result<Answer> {
    let discovery = cluster.discovery()?;
    let resolve = |kind: &str| {
        discovery.resolve(kind).cloned().ok_or_else(|| {
            Error::refused(
                Code::UnknownKind,
                format!("the cluster serves no kind {kind}"),
            )
        })
    };
    let address = |reference: &ObjectRef| -> Result<Address> {
        let resource = resolve(&reference.kind)?;
        let namespace = if resource.namespaced {
            reference.namespace.as_deref().unwrap_or(home)
        } else {
            ""
        };
        Ok(Address {
            id: ObjectId::new(&resource.group, &resource.kind, namespace, &reference.name),
            resource,
        })
    };
    Ok(match question {
        Question::Object(reference) => Answer::Object(cluster.read(&address(&reference)?)?),
        Question::PodsOf(reference) => {
            let owner = address(&reference)?;
            let pods = cluster.list(
                &Resource::core("Pod", "pods", true),
                &owner.id.namespace,
                Listing::default(),
            )?;
            Answer::Pods {
                owner: cluster.read(&owner)?,
                pods,
            }
        }
        Question::Collection { kind, namespace } => Answer::Collection(cluster.list(
            &*resolve(&kind)?,
            namespace.as_deref().unwrap_or(home),
            Listing::default(),
        )?),
    })
}
