//! The form in which a locked object is sent: without the nulls that mean "absent".

use std::{borrow::Cow, collections::HashMap};

use serde_json::Value;

use crate::{
    cluster::{Cluster, Resource},
    diff,
    model::{Json, ObjectId, Result},
    policy,
};

pub struct Nulls<'a> {
    cluster: &'a Cluster,
    /// By apiVersion and kind. A schema is fetched only for a kind that has a null.
    schemas: HashMap<(String, String), Option<Value>>,
}

impl<'a> Nulls<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        Self {
            cluster,
            schemas: HashMap::new(),
        }
    }

    /// `crd` is the lock's own for this kind, which will be in force by the time of the write.
    pub fn dropped_from<'v>(
        &mut self,
        locked: &'v Value,
        resource: &Resource,
        crd: Option<&Value>,
    ) -> Result<Cow<'v, Value>> {
        if !diff::has_nulls(locked) {
            return Ok(Cow::Borrowed(locked));
        }
        let (id, mut object) = (ObjectId::of(locked), locked.clone());
        if !id.group.contains('.') || policy::is_built_in(&id) {
            diff::drop_nulls(&mut object);
            return Ok(Cow::Owned(object));
        }
        let mut metadata = object["metadata"].take();
        diff::drop_nulls(&mut metadata);
        object["metadata"] = Value::Bool(true);
        if diff::has_nulls(&object)
            && let Some(schema) = self.schema(resource, crd)?
        {
            diff::drop_nulls_by_schema(&mut object, schema);
        }
        object["metadata"] = metadata;
        Ok(Cow::Owned(object))
    }

    fn schema<'s>(
        &'s mut self,
        resource: &Resource,
        crd: Option<&'s Value>,
    ) -> Result<Option<&'s Value>> {
        if let Some(crd) = crd {
            let mut versions = crd.list("/spec/versions").iter();
            let version = versions.find(|version| version["name"] == *resource.version);
            return Ok(version.and_then(|it| it.pointer("/schema/openAPIV3Schema")));
        }
        let key = (resource.api_version(), resource.kind.clone());
        if !self.schemas.contains_key(&key) {
            let schema = self.cluster.schema(resource)?;
            self.schemas.insert(key.clone(), schema);
        }
        Ok(self.schemas.get(&key).and_then(Option::as_ref))
    }
}
