//! Which lines of a signers file may be the same person. In doubt they are, so a quorum is never inflated.

use std::collections::HashMap;

/// Takes each line's principals and key, and gives lines that may be one person the same number.
pub fn group(lines: &[(&str, Vec<u8>)]) -> Vec<usize> {
    let mut groups = Groups((0..lines.len()).collect());
    let (mut keys, mut names, mut patterns) = (HashMap::new(), HashMap::new(), HashMap::new());
    for (line, (principals, key)) in lines.iter().enumerate() {
        groups.join(line, *keys.entry(key).or_insert(line));
        for principal in principals
            .split(',')
            .filter(|principal| !principal.starts_with('!'))
        {
            let seen = if principal.contains(['*', '?']) {
                &mut patterns
            } else {
                &mut names
            };
            groups.join(
                line,
                *seen.entry(principal.trim().to_lowercase()).or_insert(line),
            );
        }
    }
    // A wildcard does not say who holds the key: it may be any name that fits, or whoever holds another wildcard.
    if let Some(&anyone) = patterns.values().min() {
        let covered = names
            .iter()
            .filter(|(name, _)| patterns.keys().any(|pattern| fits(pattern, name)));
        for line in patterns.values().chain(covered.map(|(_, line)| line)) {
            groups.join(anyone, *line);
        }
    }
    (0..lines.len()).map(|line| groups.first_of(line)).collect()
}

/// For each line, an earlier line of the same group, or itself.
struct Groups(Vec<usize>);

impl Groups {
    fn first_of(&self, mut line: usize) -> usize {
        while self.0[line] != line {
            line = self.0[line];
        }
        line
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.first_of(a), self.first_of(b));
        self.0[a.max(b)] = a.min(b);
    }
}

/// An OpenSSH pattern list: some pattern fits, and none that begins with `!` does.
pub fn list_allows(list: &str, text: &str) -> bool {
    let excluded = list
        .split(',')
        .filter_map(|pattern| pattern.strip_prefix('!'))
        .any(|pattern| fits(pattern, text));
    !excluded && list.split(',').any(|pattern| fits(pattern, text))
}

/// `*` is any run of bytes and `?` any one.
fn fits(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text) = (pattern.as_bytes(), text.as_bytes());
    let mut last_star: Option<(&[u8], &[u8])> = None;
    loop {
        (pattern, text) = match (pattern, text, last_star) {
            ([b'*', rest @ ..], ..) => *last_star.insert((rest, text)),
            ([], [], _) => return true,
            ([wanted, rest @ ..], [found, tail @ ..], _) if wanted == found || *wanted == b'?' => {
                (rest, tail)
            }
            (.., Some((rest, [_, tail @ ..]))) => *last_star.insert((rest, tail)),
            _ => return false,
        };
    }
}
