//! Checks of single values: names, kinds, counts and durations.

use std::{fmt::Display, str::FromStr, time::Duration};

use super::written::Text;
use crate::{
    document::policy::{FieldPath, Keep, Span},
    model::{ObjectRef, check_namespace},
    policy::{
        images::{self, repository},
        kinds, selector,
    },
    text::Read,
};

pub fn each<T, U>(items: Vec<T>, check: impl FnMut(T) -> Read<U>) -> Read<Vec<U>> {
    items.into_iter().map(check).collect()
}

pub fn parsed<T: FromStr<Err = String>>(text: &Text) -> Read<T> {
    text.value
        .parse()
        .map_err(|message: String| text.fault(message))
}

pub fn one_of<T: Display + Copy>(text: Text, choices: &[T]) -> Read<T> {
    choices
        .iter()
        .copied()
        .find(|choice| choice.to_string().eq_ignore_ascii_case(&text.value))
        .ok_or_else(|| {
            let choices: Vec<String> = choices.iter().map(T::to_string).collect();
            text.fault(format!(
                "{:?} is not one of {}",
                text.value,
                choices.join(", ")
            ))
        })
}

pub fn count_from(least: u32, text: Text) -> Read<u32> {
    match text.value.parse() {
        Ok(count) if count >= least => Ok(count),
        _ => Err(text.fault(format!(
            "expected a whole number, {least} or more, and not {:?}",
            text.value
        ))),
    }
}

pub fn span(text: Text) -> Read<Span> {
    let span: Span = parsed(&text)?;
    if span.duration().is_zero() {
        Err(text.fault("a duration must be longer than zero"))
    } else {
        Ok(span)
    }
}

/// A duration under an hour is refused, since `6m` is more likely to mean months than minutes.
pub fn keep(text: Text) -> Read<Keep> {
    const HOUR: Duration = Duration::from_secs(3600);
    match (text.value.parse::<u32>(), text.value.parse::<Span>()) {
        (Ok(count), _) if count > 0 => Ok(Keep::Generations(count)),
        (_, Ok(span)) if span.duration() >= HOUR => Ok(Keep::For(span)),
        _ => Err(text
            .fault(format!("{:?} is neither a number of generations, 1 or more, nor a duration from 1h to 3650d", text.value))
            .hint("write it like 50 or 365d; `m` stands for minutes")),
    }
}

pub fn object(text: &Text) -> Read<ObjectRef> {
    let object: ObjectRef = parsed(text)?;
    kinds::check_spelling(&object.kind).map_err(|message| text.fault(message))?;
    object
        .namespace
        .as_deref()
        .map(check_namespace)
        .transpose()
        .map_err(|error| text.fault(error.message))?;
    Ok(object)
}

pub fn namespace(text: Text) -> Read<String> {
    check_namespace(&text.value).map_err(|error| text.fault(error.message))?;
    Ok(text.value)
}

pub fn kind(text: &Text) -> Read<String> {
    kinds::check_spelling(&text.value).map_err(|message| text.fault(message))?;
    Ok(text.value.clone())
}

/// No cluster is asked about a forbidden kind, so nothing later would notice a misspelt one.
pub fn forbidden_kind(text: Text) -> Read<String> {
    let kind = kind(&text)?;
    match kinds::probably_meant(&kind) {
        Some(meant) => Err(text
            .fault(format!(
                "{kind:?} is not a built-in kind; the nearest is {meant}"
            ))
            .hint("write a custom kind with its group, as Kind.example.com")),
        None => Ok(kind),
    }
}

/// Catches `[data stringData]`, which would be one key that nothing has.
pub fn word(text: Text) -> Read<String> {
    if text.value.contains(|c: char| c.is_whitespace() || c == ',') {
        return Err(text
            .fault(format!("{:?} is not a single name", text.value))
            .hint("separate the items of a list with commas"));
    }
    Ok(text.value)
}

pub fn image_path(text: Text) -> Read<String> {
    let path = text.value.trim_end_matches('/');
    if !repository::is_path(path) {
        return Err(text
            .fault(format!("{path:?} is not a registry or repository"))
            .hint(
                "write it like registry.example.com/shop, with no scheme, wildcard, tag or digest",
            ));
    }
    Ok(path.into())
}

pub fn label_selector(text: Text) -> Read<String> {
    if !selector::is_well_formed(&text.value) {
        return Err(text
            .fault(format!("{:?} is not a label selector", text.value))
            .hint("write it as for `kubectl get -l`, in quotes if it has a comma"));
    }
    Ok(text.value)
}

pub fn probe(text: Text) -> Read<String> {
    if !selector::is_name(&text.value) {
        return Err(text
            .fault(format!("{:?} is not a probe's name", text.value))
            .hint(
                "a policy only names a probe; `init --probe NAME=PATH` says which program it is",
            ));
    }
    Ok(text.value)
}

/// A JSON pointer, in which `*` stands for any key or item.
pub fn pointer(text: Text) -> Read<String> {
    let path = &text.value;
    let is_partly_wild = |step: &str| step != "*" && step.contains('*');
    if !path.starts_with('/')
        || path.parse::<FieldPath>().is_err()
        || path.split('/').any(is_partly_wild)
    {
        return Err(text.fault(format!("{path:?} is not a JSON pointer")).hint(
            "write it like /spec/replicas or /webhooks/*/failurePolicy, with ~1 for a slash in a key",
        ));
    }
    Ok(text.value)
}

pub fn image(text: Text) -> Read<String> {
    if !images::is_reference(&text.value) {
        return Err(text
            .fault(format!("{:?} is not an image's name", text.value))
            .hint("write it as NAME[:TAG][@DIGEST], with the name in lower case"));
    }
    Ok(text.value)
}
