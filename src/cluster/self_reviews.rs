//! Who the server takes us for, and what it lets us do. These POSTs store nothing.

use serde_json::json;

use super::{
    Cluster, Resource,
    connection::{ACCESS_REVIEWS, IDENTITY_REVIEWS},
};
use crate::{
    kubectl::Method,
    model::{Code, Error, Json, Result},
};

impl Cluster {
    /// The server is asked once.
    pub fn actor(&self) -> Result<String> {
        if let Some(actor) = self.actor.get() {
            return Ok(actor.clone());
        }
        let actor = self.review_identity()?;
        Ok(self.actor.get_or_init(|| actor).clone())
    }

    fn review_identity(&self) -> Result<String> {
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
        match self
            .head_api()
            .send(Method::Post, IDENTITY_REVIEWS, &review)
        {
            Ok(answer) => Ok(answer.text("/status/userInfo/username").into()),
            Err(fault) if fault.has_code(404) || fault.has_code(403) => {
                Ok("(the server does not say)".into())
            }
            Err(fault) => Err(fault.into()),
        }
    }

    /// Refuses, naming the permission, unless we have it.
    pub fn require(
        &self,
        verb: &str,
        resource: &Resource,
        namespace: &str,
        name: &str,
        purpose: &str,
    ) -> Result<()> {
        let attributes = json!({"verb": verb, "group": resource.group, "resource": resource.plural, "namespace": namespace, "name": name});
        let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview", "spec": {"resourceAttributes": attributes}});
        if self
            .head_api()
            .send(Method::Post, ACCESS_REVIEWS, &review)?
            .at("/status/allowed")
            == true
        {
            return Ok(());
        }
        let place = if namespace.is_empty() {
            "at the cluster scope".into()
        } else {
            format!("in namespace {namespace}")
        };
        Err(Error::refused(
            Code::Forbidden,
            format!(
                "you may not {verb} {} {place}, which is needed {purpose}",
                resource.full_name()
            ),
        )
        .hint("ask for that permission; `kubectl auth can-i --list` shows yours"))
    }
}
