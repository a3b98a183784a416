//! The policy's `ignore`.

use super::{
    values::{self, each},
    written::{self, Text},
};
use crate::{
    document::policy::Ignore,
    model::Release,
    text::{Fault, Located, Read},
};

pub fn rule(Located { value, line }: Located<written::Ignore>) -> Read<Ignore> {
    if value.paths.is_empty() && value.managers.is_empty() {
        return Err(Fault::new(line, "it has neither `paths` nor `managers`")
            .hint("say which fields are left to others, or to whom"));
    }
    Ok(Ignore {
        object: value.object.as_ref().map(values::object).transpose()?,
        paths: each(value.paths, pointer)?,
        managers: each(value.managers, manager)?,
    })
}

fn pointer(text: Text) -> Read<String> {
    if text.value.split('/').nth(1) == Some("status") {
        return Err(text
            .fault("a release never sets `status`, so there is nothing to ignore")
            .hint("leave this path out"));
    }
    values::pointer(text)
}

fn manager(text: Text) -> Read<String> {
    if text.value.starts_with(Release::MANAGER_PREFIX) || text.value.contains('*') {
        return Err(text
            .fault(format!(
                "{:?} is not a controller's field manager",
                text.value
            ))
            .hint("`kubectl get -o yaml --show-managed-fields` shows the names"));
    }
    Ok(text.value)
}
