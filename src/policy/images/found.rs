//! The places where a release names images, and putting other images there.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
};

use serde_json::Value;

use crate::{document::policy::Policy, model::ObjectId};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FoundBy {
    PodSpec,
    /// `images.fields` or `images.extra`.
    Policy,
    /// The table of operators' fields.
    Table,
    /// Its looks, as in an argument or a variable.
    Text,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Found {
    pub image: String,
    pub by: FoundBy,
    /// Its object's index. An entry of `images.extra` has none.
    pub object: Option<usize>,
    /// The JSON pointer to the string that holds it.
    pub pointer: String,
    /// Its bytes in that string.
    pub range: Range<usize>,
}

impl Found {
    /// What an error about it begins with.
    pub fn subject(&self, objects: &[Value]) -> String {
        match self.object {
            Some(index) => ObjectId::of(&objects[index]).to_string(),
            None => "the policy".into(),
        }
    }

    /// Earlier versions saw only pod specs, and the rules that they let a release through must not begin to refuse it.
    pub fn is_newly_found(&self) -> bool {
        matches!(self.by, FoundBy::Table | FoundBy::Text)
    }

    fn rename(&mut self, replacements: &HashMap<String, String>) {
        if let Some(replacement) = replacements.get(&self.image) {
            self.image.clone_from(replacement);
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Images {
    /// Those of one string follow each other, from left to right.
    pub uses: Vec<Found>,
    /// What looks like an image, but not surely enough to be listed or rewritten.
    pub suspects: Vec<Found>,
    /// The paths of `images.fields` that lead nowhere in the objects that they are for.
    pub dead_ends: Vec<String>,
}

impl Images {
    pub fn names(&self) -> BTreeSet<String> {
        self.uses.iter().map(|found| found.image.clone()).collect()
    }

    /// Rewrites the objects and the policy in which these were found, and stays true of them.
    pub fn replace(
        &mut self,
        replacements: &HashMap<String, String>,
        objects: &mut [Value],
        policy: Option<&mut Policy>,
    ) {
        let in_one_string = |a: &Found, b: &Found| (a.object, &a.pointer) == (b.object, &b.pointer);
        for uses in self.uses.chunk_by_mut(in_one_string) {
            let object = uses[0].object.map(|index| &mut objects[index]);
            match object.and_then(|object| object.pointer_mut(&uses[0].pointer)) {
                Some(Value::String(text)) => *text = rewritten(text, uses, replacements),
                _ => uses.iter_mut().for_each(|found| found.rename(replacements)),
            }
        }
        let rules = policy.and_then(|policy| policy.images.as_mut());
        for image in rules.into_iter().flat_map(|rules| &mut rules.extra) {
            if let Some(replacement) = replacements.get(image) {
                image.clone_from(replacement);
            }
        }
    }
}

fn rewritten(text: &str, uses: &mut [Found], replacements: &HashMap<String, String>) -> String {
    let (mut result, mut copied) = (String::new(), 0);
    for found in uses {
        result.push_str(&text[copied..found.range.start]);
        copied = found.range.end;
        found.rename(replacements);
        found.range = result.len()..result.len() + found.image.len();
        result.push_str(&found.image);
    }
    result + &text[copied..]
}
