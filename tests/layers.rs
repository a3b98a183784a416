//! Imports point down the list in `src/lib.rs`, and nothing below `safe_fs` does I/O.

use std::{fs, path::Path};

fn sources(folder: &Path, found: &mut Vec<(String, String)>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_string_lossy();
        if name.starts_with("test") || name.ends_with("_test") {
            continue;
        }
        if path.is_dir() {
            sources(&path, found);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let code = text
                .split("#[cfg(test)]\nmod tests {")
                .next()
                .unwrap()
                .lines()
                .filter(|line| !line.trim_start().starts_with("//"));
            found.push((path.display().to_string(), code.collect::<Vec<_>>().join("\n")));
        }
    }
}

/// The first segment of each path that starts with `root::`, also within `root::{…}`.
fn named_under<'a>(root: &str, code: &'a str) -> Vec<&'a str> {
    let word = |text: &'a str| text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
    let mut names = Vec::new();
    for rest in code.split(&format!("{root}::")).skip(1) {
        names.push(word(rest));
        let mut depth = 0;
        for (index, character) in rest.char_indices().take_while(|_| rest.starts_with('{')) {
            depth += i32::from(character == '{') - i32::from(character == '}');
            match (depth, character) {
                (0, _) => break,
                (1, '{' | ',') => names.push(word(&rest[index + 1..])),
                _ => {}
            }
        }
    }
    names
}

#[test]
fn imports_point_down_and_the_lower_layers_are_pure() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let library = fs::read_to_string(source.join("lib.rs")).unwrap();
    let layers: Vec<&str> = library.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';')).collect();
    assert_eq!((layers.first(), layers.last()), (Some(&"cli"), Some(&"model")));
    let lowest_with_io = layers.iter().position(|layer| *layer == "safe_fs").unwrap();
    assert_eq!(named_under("crate", "use crate::{a::{x, y}, b};\ncrate::c::z()"), ["", "a", "b", "c"]);

    for (depth, layer) in layers.iter().enumerate() {
        let mut files = Vec::new();
        sources(&source.join(layer), &mut files);
        for (path, code) in &files {
            let above = named_under("crate", code).into_iter().find(|name| layers[..depth].contains(name));
            assert_eq!(above, None, "{path} imports from a layer above {layer}");
            let io = named_under("std", code).into_iter().find(|name| ["fs", "net", "process", "env"].contains(name));
            assert!(
                depth <= lowest_with_io || io.is_none() && !code.contains("::now()"),
                "{path} does I/O or reads a clock"
            );
        }
    }
}
