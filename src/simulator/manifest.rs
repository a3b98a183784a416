//! The objects that scripts name, and the locks that are made of them.

use std::{fmt, str::FromStr};

use serde_json::{Value, json};

use super::cluster::Kind;
use crate::{
    document::{
        Document, Lock, Stored,
        policy::{Absence, Policy},
    },
    model::{ObjectId, Release},
};

const NAME: &str = "app";
const HOME: &str = "shop";

/// The one release of every scenario.
pub fn release() -> Release {
    Release {
        name: NAME.into(),
        namespace: HOME.into(),
    }
}

/// `KIND/NAME` in the home namespace, `NAMESPACE/KIND/NAME`, or `head`.
pub fn object_id(text: &str) -> Result<ObjectId, String> {
    let (namespace, short, name) = match text.split('/').collect::<Vec<_>>()[..] {
        ["head"] => return Ok(Kind::CONFIG_MAP.id(HOME, &release().head_name())),
        ["crd", "widgets"] => return Ok(Kind::widget_crd()),
        [short, name] => (HOME, short, name),
        [namespace, short, name] => (namespace, short, name),
        _ => return Err(format!("{text:?} names no object")),
    };
    Ok(kind(short)?.id(namespace, name))
}

pub fn kind(short: &str) -> Result<&'static Kind, String> {
    Kind::ALL
        .iter()
        .find(|kind| kind.short == short)
        .ok_or_else(|| format!("there is no kind {short:?}"))
}

/// The inverse of `object_id`.
pub fn short_name(id: &ObjectId) -> String {
    let short = Kind::of(id).short;
    match id.namespace.as_str() {
        _ if id.is_crd() => "crd/widgets".into(),
        "" | HOME => format!("{short}/{}", id.name),
        namespace => format!("{namespace}/{short}/{}", id.name),
    }
}

/// Written `OBJECT[=REVISION][,immutable][,app=LABEL]`. The revision is 1 unless it is given.
#[derive(Debug, Clone)]
pub struct Manifest {
    pub id: ObjectId,
    pub revision: String,
    pub immutable: bool,
    pub app: Option<String>,
}

impl Manifest {
    pub fn new(id: ObjectId) -> Self {
        Self {
            id,
            revision: "1".into(),
            immutable: false,
            app: None,
        }
    }

    pub fn json(&self) -> Value {
        let Self { id, revision, .. } = self;
        let kind = Kind::of(id);
        let mut object = json!({
            "apiVersion": kind.api_version(),
            "kind": kind.name,
            "metadata": {"name": id.name, "labels": {"revision": revision}},
        });
        if kind.namespaced {
            object["metadata"]["namespace"] = id.namespace.as_str().into();
        }
        if let Some(app) = &self.app {
            object["metadata"]["labels"]["app"] = app.as_str().into();
        }
        if self.immutable {
            object["immutable"] = true.into();
        }
        match kind.short {
            "cm" => object["data"] = json!({"key": revision}),
            "secret" => object["data"] = json!({"key": format!("c2VjcmV0{revision:0>4.4}")}),
            "widget" => object["spec"] = json!({"value": revision}),
            "deployment" => {
                object["metadata"]["labels"]["app"] = id.name.as_str().into();
                object["spec"] = json!({"template": {
                    "metadata": {"labels": {"app": id.name}},
                    "spec": {"containers": [{"name": "main", "image": format!("app:{revision}")}]},
                }});
            }
            "crd" => {
                object["spec"] = json!({
                    "group": Kind::WIDGET.group,
                    "scope": "Namespaced",
                    "names": {"kind": Kind::WIDGET.name, "plural": Kind::WIDGET.plural},
                    "versions": [{"name": "v1", "served": true, "subresources": {"status": {}}}],
                });
            }
            _ => {}
        }
        object
    }
}

impl FromStr for Manifest {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts = text.split(',');
        let first = parts.next().unwrap_or_default();
        let (object, revision) = first.split_once('=').unwrap_or((first, "1"));
        let mut manifest = Self {
            revision: revision.into(),
            ..Self::new(object_id(object)?)
        };
        for part in parts {
            match part.strip_prefix("app=") {
                Some(app) => manifest.app = Some(app.into()),
                None if part == "immutable" => manifest.immutable = true,
                None => return Err(format!("a manifest cannot be {part:?}")),
            }
        }
        Ok(manifest)
    }
}

impl fmt::Display for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&short_name(&self.id))?;
        if self.revision != "1" {
            write!(f, "={}", self.revision)?;
        }
        if self.immutable {
            f.write_str(",immutable")?;
        }
        self.app.iter().try_for_each(|app| write!(f, ",app={app}"))
    }
}

/// With a selector, the lock has a policy by which nothing may match it after a retirement.
pub fn lock(manifests: &[Manifest], absence_selector: Option<&str>) -> Stored<Lock> {
    let policy = absence_selector.map(|selector| Policy {
        absence: Some(Absence {
            selectors: vec![selector.into()],
            ..Absence::default()
        }),
        ..Policy::default()
    });
    let lock = Lock {
        content: Default::default(),
        schema: Lock::SCHEMA.into(),
        name: NAME.into(),
        version: None,
        sources: Vec::new(),
        commit: None,
        provenance: None,
        moved_from: None,
        chart: None,
        masked: Vec::new(),
        images: Vec::new(),
        policy,
        objects: manifests.iter().map(Manifest::json).collect(),
    };
    Stored::new(lock).expect("a lock that can be encoded")
}
