//! Answers one request, as the API server would.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::{
    apply::{Conflict, merge},
    kinds::Kind,
    log::{Change, Event, Read, Write},
    store::{Object, Store},
};
use crate::{
    kubectl::{Method, Reply, Request},
    model::{Json, ObjectId},
};

/// A request, taken apart.
pub struct Call<'a> {
    pub request: &'a Request<'a>,
    /// Decoded, and without the query.
    pub path: String,
    query: &'a str,
    body: Value,
    target: Option<Target>,
}

struct Target {
    kind: &'static Kind,
    /// The name is empty for a collection.
    id: ObjectId,
}

impl<'a> Call<'a> {
    pub fn new(request: &'a Request<'a>) -> Self {
        let (path, query) = request.path.split_once('?').unwrap_or((request.path, ""));
        let path = decoded(path);
        let body = request.body.map(|(_, bytes)| parse(bytes));
        Self {
            request,
            target: target_of(&path),
            path,
            query,
            body: body.unwrap_or_default(),
        }
    }

    pub fn kind(&self) -> Option<&'static Kind> {
        self.target.as_ref().map(|target| target.kind)
    }

    pub fn is_about(&self, id: &ObjectId) -> bool {
        self.target.as_ref().is_some_and(|target| target.id == *id)
    }

    /// Storing a plan or a lock does not count, so that a write has the same number whether or not they are stored.
    pub fn is_write(&self) -> bool {
        let stores = self.request.method == Method::Post && self.path.ends_with("/secrets");
        self.request.method != Method::Get && self.target.is_some() && !self.is_dry_run() && !stores
    }

    /// A DELETE with a body ignores its query.
    fn is_dry_run(&self) -> bool {
        if self.request.method == Method::Delete && !self.body.is_null() {
            return !self.body.list("/dryRun").is_empty();
        }
        self.parameter("dryRun").is_some()
    }

    fn parameter(&self, name: &str) -> Option<String> {
        self.query
            .split('&')
            .find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
            .map(decoded)
    }
}

/// Unlike `from_slice`, this is compiled inside serde_json, which is optimised even in tests.
pub fn parse(json: &[u8]) -> Value {
    String::from_utf8_lossy(json).parse().unwrap_or_default()
}

fn decoded(text: &str) -> String {
    if text.contains('%') {
        percent_decode_str(text).decode_utf8_lossy().into_owned()
    } else {
        text.into()
    }
}

fn target_of(path: &str) -> Option<Target> {
    let (_, rest) = path.split_once("/v1/")?;
    let (namespace, plural, name) = match rest.split('/').collect::<Vec<_>>()[..] {
        [plural] => ("", plural, ""),
        [plural, name] => ("", plural, name),
        ["namespaces", namespace, plural] => (namespace, plural, ""),
        ["namespaces", namespace, plural, name] => (namespace, plural, name),
        _ => return None,
    };
    let kind = Kind::ALL.iter().find(|kind| kind.plural == plural)?;
    Some(Target {
        kind,
        id: kind.id(namespace, name),
    })
}

/// The body of a success, or a refusal.
type Answer = Result<String, Reply>;

pub struct Router<'a> {
    pub store: &'a mut Store,
    pub log: &'a mut Vec<Event>,
    pub now: Duration,
    pub head: &'a ObjectId,
}

impl Router<'_> {
    pub fn answer(&mut self, call: &Call<'_>) -> Reply {
        let answer = match &call.target {
            Some(target) if self.store.serves(target.kind) => self.resource(call, target),
            _ => self.other(call),
        };
        answer.map_or_else(|refusal| refusal, |body| reply(200, body))
    }

    fn other(&self, call: &Call<'_>) -> Answer {
        fn discovery(wanted: fn(&Kind) -> bool) -> String {
            Kind::discovery(
                &Kind::ALL
                    .iter()
                    .filter(|kind| wanted(kind))
                    .collect::<Vec<_>>(),
            )
        }
        static CORE: LazyLock<String> = LazyLock::new(|| discovery(|kind| kind.group.is_empty()));
        static GROUPS: LazyLock<String> =
            LazyLock::new(|| discovery(|kind| !kind.group.is_empty()));
        static BUILT_IN_GROUPS: LazyLock<String> =
            LazyLock::new(|| discovery(|kind| !kind.group.is_empty() && *kind != Kind::WIDGET));
        Ok(match call.path.rsplit('/').next().unwrap_or_default() {
            "api" => CORE.clone(),
            "apis" if self.store.serves(&Kind::WIDGET) => GROUPS.clone(),
            "apis" => BUILT_IN_GROUPS.clone(),
            "selfsubjectreviews" => r#"{"status":{"userInfo":{"username":"operator"}}}"#.into(),
            "selfsubjectaccessreviews" => r#"{"status":{"allowed":true}}"#.into(),
            "resourcequotas" | "events" => r#"{"metadata":{},"items":[]}"#.into(),
            _ => return Err(reply(404, "404 page not found".into())),
        })
    }

    fn resource(&mut self, call: &Call<'_>, target: &Target) -> Answer {
        let content_type = call
            .request
            .body
            .map_or("", |(content_type, _)| content_type);
        match call.request.method {
            Method::Get if target.id.name.is_empty() => Ok(self.list(call, target)),
            Method::Get => self.get(target),
            Method::Post => self.create(call, target),
            Method::Put => self.replace(call, target),
            Method::Patch if content_type.contains("apply-patch") => self.apply(call, target),
            Method::Patch if content_type.contains("merge-patch") => {
                self.set_managers(call, target)
            }
            // The engine's only JSON patch is a dry run that replaces the whole object.
            Method::Patch => Ok(call.body[0]["value"].to_string()),
            Method::Delete => self.delete(call, target),
        }
    }

    fn existing(&self, id: &ObjectId) -> Result<Arc<Object>, Reply> {
        self.store.get(id).cloned().ok_or_else(|| {
            let details = format!(r#"{{"kind":"{}","name":"{}"}}"#, Kind::of(id).plural, id.name);
            reply(
                404,
                format!(r#"{{"kind":"Status","reason":"NotFound","message":"{id} not found","details":{details}}}"#),
            )
        })
    }

    fn get(&mut self, target: &Target) -> Answer {
        let found = self.existing(&target.id);
        self.log_read(target, false, found.iter().cloned().collect());
        Ok(found?.text().into())
    }

    fn list(&mut self, call: &Call<'_>, target: &Target) -> String {
        let (namespace, selector) = (&target.id.namespace, call.parameter("labelSelector"));
        let metadata_only = call.request.accept.contains("PartialObjectMetadata");
        let mut found = self.store.of_kind(target.kind);
        found.retain(|object| namespace.is_empty() || object.id.namespace == *namespace);
        found.retain(|object| {
            selector
                .as_ref()
                .is_none_or(|selector| object.matches(selector))
        });
        let items: Vec<&str> = found
            .iter()
            .map(|object| {
                if metadata_only {
                    object.metadata_text()
                } else {
                    object.text()
                }
            })
            .collect();
        let list = format!(r#"{{"metadata":{{}},"items":[{}]}}"#, items.join(","));
        if selector.is_none() {
            self.log_read(target, metadata_only, found);
        }
        list
    }

    fn create(&mut self, call: &Call<'_>, target: &Target) -> Answer {
        let id = ObjectId {
            name: call.body.name().into(),
            ..target.id.clone()
        };
        self.check_room(&id)?;
        if self.store.get(&id).is_some() {
            return Err(refusal(
                409,
                "AlreadyExists",
                &format!("{id} already exists"),
            ));
        }
        Ok(self.write(call, Change::Stored, placed(call, target)))
    }

    fn replace(&mut self, call: &Call<'_>, target: &Target) -> Answer {
        check_preconditions(&call.body["metadata"], &*self.existing(&target.id)?)?;
        Ok(self.write(call, Change::Stored, placed(call, target)))
    }

    fn set_managers(&mut self, call: &Call<'_>, target: &Target) -> Answer {
        let live = self.existing(&target.id)?;
        check_preconditions(&call.body["metadata"], &live)?;
        let mut body = live.body.clone();
        body["metadata"]["managedFields"] = call.body["metadata"]["managedFields"].clone();
        Ok(self.write(call, Change::ManagersSet, body))
    }

    fn apply(&mut self, call: &Call<'_>, target: &Target) -> Answer {
        let live = self.store.get(&target.id).cloned();
        let manager = call.parameter("fieldManager").expect("a field manager");
        let force = call.parameter("force").is_some_and(|force| force == "true");
        // A field conflict hides a failed precondition.
        let merged = merge(
            live.as_ref().map(|live| &live.body),
            &call.body,
            &manager,
            force,
        )
        .map_err(field_conflicts)?;
        match live {
            // A create ignores the resource version.
            None if call.body.uid().is_empty() => self.check_room(&target.id)?,
            None => {
                return Err(refusal(
                    409,
                    "Conflict",
                    "a uid was given, and there is no such object",
                ));
            }
            Some(live) => {
                check_preconditions(&call.body["metadata"], &live)?;
                if live.body["immutable"] == true
                    && (merged["immutable"] != true || merged["data"] != live.body["data"])
                {
                    return Err(refusal(
                        422,
                        "Invalid",
                        "data: field is immutable when `immutable` is set",
                    ));
                }
            }
        }
        Ok(self.write(call, Change::Applied, merged))
    }

    fn delete(&mut self, call: &Call<'_>, target: &Target) -> Answer {
        let live = self.existing(&target.id)?;
        check_preconditions(&call.body["preconditions"], &live)?;
        if !call.is_dry_run() {
            let dependants = self.store.dependants(&live.uid);
            self.log_write(Change::Deleted { dependants }, live);
            self.store.delete(&target.id);
        }
        Ok(r#"{"kind":"Status","status":"Success"}"#.into())
    }

    /// Nothing is created in a Namespace, or of a CRD, that is missing or being deleted.
    fn check_room(&self, id: &ObjectId) -> Result<(), Reply> {
        if !id.namespace.is_empty()
            && self
                .existing(&ObjectId::of_namespace(&id.namespace))?
                .terminating
        {
            return Err(refusal(
                403,
                "Forbidden",
                "the namespace is being terminated",
            ));
        }
        if Kind::WIDGET.includes(id) && self.existing(&Kind::widget_crd())?.terminating {
            return Err(refusal(
                405,
                "MethodNotAllowed",
                "the custom resource definition is terminating",
            ));
        }
        Ok(())
    }

    fn write(&mut self, call: &Call<'_>, change: Change, body: Value) -> String {
        if call.is_dry_run() {
            return self.store.admit(body).to_string();
        }
        let object = self.store.put(body);
        self.log_write(change, object.clone());
        object.text().into()
    }

    fn log_read(&mut self, target: &Target, metadata_only: bool, found: Vec<Arc<Object>>) {
        let ObjectId {
            namespace, name, ..
        } = target.id.clone();
        let name = (!name.is_empty()).then_some(name);
        self.log.push(Event::Read(Read {
            at: self.now,
            kind: target.kind,
            namespace,
            name,
            metadata_only,
            found,
        }));
    }

    fn log_write(&mut self, change: Change, object: Arc<Object>) {
        self.log.push(Event::Write(Write {
            change,
            object,
            head: self.store.get(self.head).cloned(),
        }));
    }
}

fn placed(call: &Call<'_>, target: &Target) -> Value {
    let mut body = call.body.clone();
    body["metadata"]["namespace"] = target.id.namespace.as_str().into();
    body
}

fn check_preconditions(given: &Value, live: &Object) -> Result<(), Reply> {
    for field in ["uid", "resourceVersion"] {
        if given
            .get(field)
            .is_some_and(|expected| *expected != live.body["metadata"][field])
        {
            return Err(refusal(
                409,
                "Conflict",
                &format!("the {field} of {} has changed", live.id),
            ));
        }
    }
    Ok(())
}

fn field_conflicts(conflicts: Vec<Conflict>) -> Reply {
    let cause = |Conflict { manager, field }| json!({"reason": "FieldManagerConflict", "field": field, "message": format!("conflict with \"{manager}\"")});
    let causes: Vec<Value> = conflicts.into_iter().map(cause).collect();
    reply(
        409,
        json!({"kind": "Status", "reason": "Conflict", "details": {"causes": causes}}).to_string(),
    )
}

pub fn refusal(status: u16, reason: &str, message: &str) -> Reply {
    reply(
        status,
        json!({"kind": "Status", "reason": reason, "message": message}).to_string(),
    )
}

pub fn reply(status: u16, body: String) -> Reply {
    Reply {
        status,
        body: body.into_bytes(),
        retry_after: None,
        warnings: Vec::new(),
    }
}
