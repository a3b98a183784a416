//! Finding what a chart makes of decrypted values. Templates transform them, so it is rendered again with others.

use serde_json::Value;

use crate::{
    diff,
    document::Field,
    source::{
        helm::{Rendered, Renderer},
        sops::altered_value,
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
    /// The lines of the NOTES that depend on decrypted values.
    pub lines: Vec<String>,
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
                found
                    .lines
                    .extend(self.notes.lines().filter(differs).map(Into::into));
                return;
            }
        }
        if let [pointer] = pointers {
            // It may be one of a few choices, or a key that has to parse.
            let value = self.values.pointer(pointer).and_then(Value::as_str);
            found.fields.extend(
                value
                    .into_iter()
                    .flat_map(|it| diff::fields_quoting(self.objects, it)),
            );
        } else {
            let (first, second) = pointers.split_at(pointers.len() / 2);
            self.run(first, found);
            self.run(second, found);
        }
    }
}
