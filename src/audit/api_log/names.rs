//! Matching the log's resources with the receipts' kinds, without a server to ask.

use std::collections::{BTreeSet, HashMap};

use super::event::{Place, Verb, Write};
use crate::{
    document::{Receipt, Stored},
    model::ObjectId,
    policy,
};

/// Every object that any of the receipts names.
pub struct Names<'a> {
    /// By group, namespace and name.
    objects: HashMap<(&'a str, &'a str, &'a str), BTreeSet<&'a ObjectId>>,
    /// By group and resource, the kinds whose plural is not the usual one.
    irregular: HashMap<(String, String), &'a str>,
}

impl<'a> Names<'a> {
    pub fn of(receipts: &[&'a Stored<Receipt>]) -> Self {
        let mut objects: HashMap<_, BTreeSet<_>> = HashMap::new();
        for receipt in receipts {
            let settled = receipt.objects.iter().map(|settled| &settled.object);
            for id in receipt
                .inventory
                .iter()
                .map(|entry| &entry.object)
                .chain(settled)
            {
                objects
                    .entry((&*id.group, &*id.namespace, &*id.name))
                    .or_default()
                    .insert(id);
            }
        }
        Self {
            objects,
            irregular: HashMap::new(),
        }
    }

    fn namesakes(&self, place: &Place) -> Vec<&'a ObjectId> {
        let key = (&*place.api_group, &*place.namespace, &*place.name);
        self.objects
            .get(&key)
            .into_iter()
            .flatten()
            .copied()
            .collect()
    }

    /// Whether a request there could touch one of the objects. Only such requests are kept in memory.
    pub fn may_include(&self, place: &Place) -> bool {
        place.name.is_empty() || is_namespace(place) || !self.namesakes(place).is_empty()
    }

    fn is_of_kind(&self, place: &Place, id: &ObjectId) -> bool {
        policy::usual_names(&id.kind).contains(&place.resource.replace('-', ""))
            || self
                .irregular
                .get(&(place.api_group.clone(), place.resource.clone()))
                == Some(&id.kind.as_str())
    }

    /// The release's own applies show which resource a custom kind has.
    pub fn learn(&mut self, applies: &[&Write]) {
        let named = applies.iter().flat_map(|write| self.named(&write.place));
        let regular: BTreeSet<_> = named.map(|id| (&id.group, &id.kind)).collect();
        for Write { place, .. } in applies {
            let mut open = self.namesakes(place);
            open.retain(|id| !policy::is_built_in(id) && !regular.contains(&(&id.group, &id.kind)));
            if let ([only], None) = (&open[..], self.named(place)) {
                self.irregular.insert(
                    (place.api_group.clone(), place.resource.clone()),
                    &only.kind,
                );
            }
        }
    }

    pub fn named(&self, place: &Place) -> Option<&'a ObjectId> {
        self.namesakes(place)
            .into_iter()
            .find(|id| self.is_of_kind(place, id))
    }

    /// What a delete of a collection or of a Namespace may take with it, in order.
    pub fn swept(&self, write: &Write) -> BTreeSet<&'a ObjectId> {
        let (place, all) = (&write.place, self.objects.values().flatten().copied());
        match write.verb {
            Verb::Delete if is_namespace(place) => {
                all.filter(|id| id.namespace == place.name).collect()
            }
            Verb::DeleteCollection => all
                .filter(|id| {
                    id.group == place.api_group
                        && id.namespace == place.namespace
                        && self.is_of_kind(place, id)
                })
                .collect(),
            _ => BTreeSet::new(),
        }
    }
}

pub fn is_namespace(place: &Place) -> bool {
    place.api_group.is_empty() && place.resource == "namespaces"
}
