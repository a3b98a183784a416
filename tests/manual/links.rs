//! Every link leads somewhere, and every page can be found.

use std::path::Path;

use crate::markdown::{Page, in_checkout};

fn broken_links(page: &Page) -> Vec<&str> {
    let resolves = |target: &str| {
        let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
        if file.is_empty() {
            return page.anchors.iter().any(|known| known == anchor);
        }
        let path = Path::new(&page.path).with_file_name(file);
        let path = path.to_str().unwrap();
        in_checkout(path).exists()
            && (anchor.is_empty() || Page::read(path).anchors.iter().any(|known| known == anchor))
    };
    let targets = page.links.iter().map(|link| link.target.as_str());
    targets
        .filter(|target| !target.contains("://") && !resolves(target))
        .collect()
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let pages = Page::all();
    let broken = pages
        .iter()
        .map(|page| (&page.path, broken_links(page)))
        .filter(|(_, links)| !links.is_empty());
    assert_eq!(broken.collect::<Vec<_>>(), []);
}

#[test]
fn a_broken_link_is_found() {
    let source = "# It's `here`\n[a](#its-here) [b](#gone) [c](gone.md) [d](../README.md#limits) [e](../README.md#gone)";
    assert_eq!(
        broken_links(&Page::parse("docs/new.md", source)),
        ["#gone", "gone.md", "../README.md#gone"]
    );
}

#[test]
fn every_page_is_in_the_table_of_the_readme() {
    let pages = Page::all();
    let (readme, docs) = pages.split_first().unwrap();
    let is_listed = |path: &&String| {
        readme
            .links
            .iter()
            .any(|link| link.is_in_table && link.target == **path)
    };
    let missing: Vec<_> = docs
        .iter()
        .map(|page| &page.path)
        .filter(|path| !is_listed(path))
        .collect();
    assert!(
        !docs.is_empty() && missing.is_empty(),
        "add these to the table in README.md: {missing:?}"
    );
}
