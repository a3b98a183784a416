//! Label selectors.

use serde_json::Value;

use crate::model::Json;

/// Whether a workload's or Service's selector picks this object. None if the selector is empty or not understood.
pub fn selects(selector: &Value, object: &Value) -> Option<bool> {
    let terms = selector.as_object()?;
    let structured = terms.contains_key("matchLabels") || terms.contains_key("matchExpressions");
    let labels = if structured {
        selector.at("/matchLabels").as_object()
    } else {
        Some(terms)
    };
    let mut verdicts = Vec::new();
    for (key, value) in labels.into_iter().flatten() {
        verdicts.push(object.label(key) == Some(value.as_str()?));
    }
    for expression in selector.list("/matchExpressions") {
        let label = object.label(expression.text("/key"));
        let listed = label.is_some_and(|label| {
            expression
                .list("/values")
                .iter()
                .any(|value| value == label)
        });
        verdicts.push(match expression.text("/operator") {
            "In" => listed,
            "NotIn" => !listed,
            "Exists" => label.is_some(),
            "DoesNotExist" => label.is_none(),
            _ => return None,
        });
    }
    verdicts.into_iter().reduce(|all, verdict| all && verdict)
}

/// Whether this is a selector as `kubectl get -l` takes it, with at least one term.
pub fn is_well_formed(text: &str) -> bool {
    let mut in_set = false;
    let between_terms = |c| {
        in_set = (in_set || c == '(') && c != ')';
        c == ',' && !in_set
    };
    text.split(between_terms).all(|term| is_term(term.trim()))
}

fn is_term(term: &str) -> bool {
    let is_value = |value: &str| value.trim().is_empty() || is_name(value.trim());
    if let Some((head, values)) = term.strip_suffix(')').and_then(|term| term.split_once('(')) {
        let words: Vec<&str> = head.split_whitespace().collect();
        return matches!(words[..], [key, "in" | "notin"] if is_key(key))
            && values.split(',').all(is_value);
    }
    match ["!=", "==", "="]
        .iter()
        .find_map(|operator| term.split_once(operator))
    {
        Some((key, value)) => is_key(key.trim()) && is_value(value),
        None => is_key(term.strip_prefix('!').unwrap_or(term).trim()),
    }
}

fn is_key(key: &str) -> bool {
    key.splitn(2, '/').all(is_name)
}

/// Letters and digits, with `-`, `_` and `.` inside.
pub fn is_name(text: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(alphanumeric)
        && text.ends_with(alphanumeric)
        && text.chars().all(|c| alphanumeric(c) || "-_.".contains(c))
}
