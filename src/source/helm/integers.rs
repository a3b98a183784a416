//! Helm reads a number from `--set` as an integer, but one from a file or a pipe as a float. A template would print
//! 10000000 as `1e+07`, and fail at `eq .Values.replicas 3`. So one more template, which runs first and prints
//! nothing, turns those numbers back into integers. It names their keys, and holds no value.

use serde_json::Value;

use super::set::Step;

/// Helm runs the templates with the deepest paths first.
const DEPTH: usize = 30;

/// The template's name and text. `paths` lead to the integers in `values`.
pub fn template(values: &Value, paths: &[Vec<Step>]) -> Option<(String, String)> {
    if paths.is_empty() {
        return None;
    }
    let (mut own, mut global) = (String::new(), String::new());
    for path in paths {
        let is_global = path.first() == Some(&Step::Key("global".into()));
        *(if is_global { &mut global } else { &mut own }) += &conversion(values, path);
    }
    // Each subchart has its own copy of the global values.
    let text = format!(
        r#"{{{{ define "ceremony.integers" }}}}{global}{{{{ range .Subcharts }}}}{{{{ template "ceremony.integers" . }}}}{{{{ end }}}}{{{{ end }}}}{own}{{{{ template "ceremony.integers" . }}}}"#
    );
    Some((
        format!("templates/{}integers.yaml", "z/".repeat(DEPTH)),
        text,
    ))
}

fn lookup(path: &[Step]) -> String {
    let step = |step: &Step| match step {
        Step::Key(key) => format!(" {}", Value::from(key.as_str())),
        Step::Index(index) => format!(" {index}"),
    };
    format!(
        "(index .Values{})",
        path.iter().map(step).collect::<String>()
    )
}

/// A template cannot change an item of a list, so the lists on the way up to the nearest map are made anew.
fn conversion(values: &Value, path: &[Step]) -> String {
    let (mut path, mut new) = (path, format!("(int64 {})", lookup(path)));
    while let Some((last, parent)) = path.split_last() {
        match last {
            Step::Key(key) => {
                return format!(
                    "{{{{ $_ := set {} {} {new} }}}}",
                    lookup(parent),
                    Value::from(key.as_str())
                );
            }
            Step::Index(index) => {
                let list = lookup(parent);
                let is_last = at(values, parent)
                    .as_array()
                    .is_some_and(|items| items.len() == index + 1);
                let before = if *index == 0 {
                    String::new()
                } else {
                    format!("(slice {list} 0 {index})")
                };
                let after = if is_last {
                    String::new()
                } else {
                    format!("(slice {list} {})", index + 1)
                };
                new = format!("(concat {before} (list {new}) {after})");
            }
        }
        path = parent;
    }
    String::new()
}

pub fn at<'a>(values: &'a Value, path: &[Step]) -> &'a Value {
    path.iter().fold(values, |value, step| match step {
        Step::Key(key) => &value[key],
        Step::Index(index) => &value[index],
    })
}
