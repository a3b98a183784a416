//! What a proxy lets through, in the language of kubectl's filter: Go regular expressions, split at commas.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::http::Method;

/// Linux allows one argument 128 KiB.
const ARGUMENT_BYTES: usize = 120 * 1024;

#[derive(Clone)]
pub struct ProxyScope {
    pub purpose: String,
    pub methods: Vec<Method>,
    pub paths: Paths,
}

/// Decoded paths, without a query.
#[derive(Debug, Clone)]
pub enum Paths {
    Any,
    Only {
        exact: Vec<String>,
        prefixes: Vec<String>,
    },
}

/// The paths, dealt over as many `--accept-paths` values as they need. There is at least one.
pub(super) struct Shards {
    pub patterns: Vec<String>,
    exact: HashMap<String, usize>,
    prefixes: Vec<(String, usize)>,
}

impl Shards {
    pub fn of(paths: &Paths) -> Self {
        let mut shards = Self {
            patterns: Vec::new(),
            exact: HashMap::new(),
            prefixes: Vec::new(),
        };
        let Paths::Only { exact, prefixes } = paths else {
            shards.add("^.*");
            return shards;
        };
        for prefix in prefixes {
            let shard = shards.add(&format!("^{}", escape(prefix)));
            shards.prefixes.push((prefix.clone(), shard));
        }
        let mut folders: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for path in exact {
            let (folder, name) = path.split_at(path.rfind('/').map_or(0, |at| at + 1));
            folders.entry(folder).or_default().insert(name);
        }
        for (folder, names) in folders {
            // Names have at most 253 bytes, so a group fits an argument even when all of it needs escaping.
            for group in Vec::from_iter(names).chunks(64) {
                let choices: Vec<String> = group.iter().map(|name| escape(name)).collect();
                let shard = shards.add(&format!("^{}({})$", escape(folder), choices.join("|")));
                shards
                    .exact
                    .extend(group.iter().map(|name| (format!("{folder}{name}"), shard)));
            }
        }
        if shards.patterns.is_empty() {
            shards.add("^$");
        }
        shards
    }

    fn add(&mut self, pattern: &str) -> usize {
        match self.patterns.last_mut() {
            Some(last) if last.len() + pattern.len() < ARGUMENT_BYTES => {
                last.extend([",", pattern])
            }
            _ => self.patterns.push(pattern.to_owned()),
        }
        self.patterns.len() - 1
    }

    /// A path that none accepts goes to the first, so that it is kubectl that refuses it.
    pub fn route(&self, path: &str) -> usize {
        let by_prefix = || {
            self.prefixes
                .iter()
                .find(|(prefix, _)| path.starts_with(prefix))
                .map(|(_, shard)| shard)
        };
        self.exact
            .get(path)
            .or_else(by_prefix)
            .copied()
            .unwrap_or_default()
    }
}

fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            'a'..='z' | 'A'..='Z' | '0'..='9' | '/' | '-' | '_' | ':' => escaped.push(c),
            '.' => escaped.push_str(r"\."),
            _ => escaped.push_str(&format!(r"\x{{{:X}}}", u32::from(c))),
        }
    }
    escaped
}

/// kubectl can only reject methods. The first pattern is for whoever reads the receipt; the second is complete.
pub(super) fn rejected_methods(allowed: &[Method]) -> String {
    let allowed: Vec<&str> = allowed.iter().map(|method| method.as_str()).collect();
    let mut named = vec!["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];
    named.retain(|method| !allowed.contains(method));
    format!("^({})$,^{}", named.join("|"), anything_but(&allowed))
}

/// Go's expressions have no negation, so this spells out each way of leaving the words.
fn anything_but(words: &[&str]) -> String {
    let mut rests: BTreeMap<char, Vec<&str>> = BTreeMap::new();
    for mut letters in words.iter().map(|word| word.chars()) {
        if let Some(first) = letters.next() {
            rests.entry(first).or_default().push(letters.as_str());
        }
    }
    let mut ways = vec![if rests.is_empty() {
        ".".to_owned()
    } else {
        format!("[^{}]", String::from_iter(rests.keys()))
    }];
    ways.extend((!words.contains(&"")).then(|| "$".to_owned()));
    ways.extend(
        rests
            .iter()
            .map(|(first, rests)| format!("{first}{}", anything_but(rests))),
    );
    format!("({})", ways.join("|"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn only(exact: &[&str], prefixes: &[&str]) -> Shards {
        let owned = |paths: &[&str]| paths.iter().map(|path| (*path).to_owned()).collect();
        Shards::of(&Paths::Only {
            exact: owned(exact),
            prefixes: owned(prefixes),
        })
    }

    #[test]
    fn no_name_can_widen_the_filter() {
        let shards = only(&["/r/a,.*", "/r/b|é", "/s/c"], &["/apis/a.b/"]);
        assert_eq!(
            shards.patterns,
            [r"^/apis/a\.b/,^/r/(a\x{2C}\.\x{2A}|b\x{7C}\x{E9})$,^/s/(c)$"]
        );
        assert_eq!(only(&[], &[]).patterns, ["^$"]);
    }

    #[test]
    fn fifty_thousand_paths_each_go_to_the_shard_that_accepts_them() {
        let name = |index: usize| format!("settings-{index:05}-x");
        let exact: Vec<String> = (0..50_000)
            .map(|index| format!("/n/{}/{}", index % 7, name(index)))
            .collect();
        let shards = Shards::of(&Paths::Only {
            exact: exact.clone(),
            prefixes: vec!["/api".into()],
        });
        assert!(
            shards.patterns.len() > 1
                && shards
                    .patterns
                    .iter()
                    .all(|pattern| pattern.len() <= ARGUMENT_BYTES)
        );
        let accepted: Vec<BTreeSet<&str>> = shards
            .patterns
            .iter()
            .map(|all| all.split(['(', '|', ')']).collect())
            .collect();
        for (index, path) in exact.iter().enumerate() {
            assert!(
                accepted[shards.route(path)].contains(name(index).as_str()),
                "{path}"
            );
        }
        assert!(shards.patterns[shards.route("/api/v1")].starts_with("^/api,"));
    }

    #[test]
    fn exactly_the_other_methods_are_rejected() {
        let all = "GET\nPUT\nPATCH\nPOST\nDELETE\nHEAD\nOPTIONS\nPROPFIND\nGE\nGETS\nget\n";
        for (allowed, passing) in [
            (&[Method::Get][..], "GET"),
            (
                &[Method::Patch, Method::Put, Method::Get],
                "GET\nPUT\nPATCH",
            ),
        ] {
            let patterns = rejected_methods(allowed).replace(',', "\n");
            assert_eq!(
                duct::cmd("grep", ["-Ev", &patterns])
                    .stdin_bytes(all)
                    .read()
                    .unwrap(),
                passing
            );
        }
    }
}
