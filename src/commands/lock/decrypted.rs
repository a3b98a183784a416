//! Finding what a chart makes of decrypted values. Templates transform them, so it is rendered again with others.

use serde_json::Value;

use crate::{
    diff,
    document::Field,
    source::{
        helm::{Rendered, Renderer},
        sops::{altered_value, spellings},
    },
};

pub struct Search<'a> {
    pub renderer: &'a Renderer<'a>,
    pub values: &'a Value,
    pub revision: u64,
    /// As the real values gave them.
    pub objects: &'a [Value],
    pub notes: &'a str,
}

#[derive(Default)]
pub struct Found {
    pub fields: Vec<Field>,
    /// The lines of the NOTES that depend on decrypted values, each with the length of its start that does not.
    lines: Vec<(String, usize)>,
    /// The pointers to the values that could only be searched for as they are.
    pub unaltered: Vec<String>,
}

impl Found {
    /// A line of the NOTES, without what depends on a decrypted value.
    pub fn masked(&self, line: &str) -> String {
        let dependent = self.lines.iter().filter(|(text, _)| text == line);
        match dependent.map(|(_, length)| *length).min() {
            Some(length) => format!("{}(secret)", &line[..length]),
            None => line.into(),
        }
    }
}

/// The length of the whole words with which both `line` and some line of `other` begin.
fn shared_start(line: &str, other: &str) -> usize {
    let ends = line.match_indices(' ').map(|(index, _)| index + 1);
    let is_shared = |end: &usize| other.lines().any(|it| it.starts_with(&line[..*end]));
    ends.take_while(is_shared).last().unwrap_or(0)
}

impl Search<'_> {
    /// `pointers` lead to the decrypted values. If the chart rejects their alterations, each half is tried by itself.
    pub fn run(&self, pointers: &[String], found: &mut Found) {
        if pointers.is_empty() {
            return;
        }
        let mut values = self.values.clone();
        for pointer in pointers {
            if let Some(value) = values.pointer_mut(pointer) {
                *value = altered_value(value);
            }
        }
        if let Ok(Rendered {
            manifests, notes, ..
        }) = self.renderer.render(&values, self.revision)
        {
            let altered: Vec<Value> = manifests.objects.into_iter().map(|it| it.object).collect();
            if diff::are_alike(self.objects, &altered) {
                found
                    .fields
                    .extend(diff::dependent_fields(self.objects, &altered));
                let differs = |line: &&str| !notes.lines().any(|other| other == *line);
                for line in self.notes.lines().filter(differs) {
                    found.lines.push((line.into(), shared_start(line, &notes)));
                }
                return;
            }
        }
        if let [pointer] = pointers {
            // It may be one of a few choices, or a key that has to parse.
            for text in self.values.pointer(pointer).into_iter().flat_map(spellings) {
                found
                    .fields
                    .extend(diff::fields_quoting(self.objects, &text));
            }
            found.unaltered.push(pointer.clone());
        } else {
            let (first, second) = pointers.split_at(pointers.len() / 2);
            self.run(first, found);
            self.run(second, found);
        }
    }
}
