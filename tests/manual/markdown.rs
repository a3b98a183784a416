//! What a page of the manual holds: headings, links and code.

use std::{
    fs,
    path::{Path, PathBuf},
};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

pub fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub struct Block {
    pub language: String,
    pub text: String,
    /// Such as `README.md:12`.
    pub place: String,
    /// It follows a `<!-- not run: REASON -->`.
    pub is_excused: bool,
}

pub struct Link {
    pub target: String,
    pub is_in_table: bool,
}

#[derive(Default)]
pub struct Page {
    /// From the top of the checkout.
    pub path: String,
    pub anchors: Vec<String>,
    pub links: Vec<Link>,
    pub spans: Vec<String>,
    pub blocks: Vec<Block>,
}

impl Page {
    /// The README first.
    pub fn all() -> Vec<Self> {
        let names = fs::read_dir(in_checkout("docs"))
            .unwrap()
            .map(|entry| entry.unwrap().file_name());
        let docs = names
            .map(|name| format!("docs/{}", name.display()))
            .filter(|path| path.ends_with(".md"));
        ["README.md".to_owned()]
            .into_iter()
            .chain(docs)
            .map(|path| Self::read(&path))
            .collect()
    }

    pub fn read(path: &str) -> Self {
        Self::parse(path, &fs::read_to_string(in_checkout(path)).unwrap())
    }

    pub fn parse(path: &str, source: &str) -> Self {
        let mut page = Self {
            path: path.into(),
            ..Self::default()
        };
        let (mut text, mut is_in_table, mut is_excused) = (String::new(), false, false);
        for (event, range) in Parser::new_ext(source, Options::ENABLE_TABLES).into_offset_iter() {
            match event {
                Event::Html(html) => {
                    let reason = html
                        .trim()
                        .strip_prefix("<!-- not run:")
                        .and_then(|rest| rest.strip_suffix("-->"));
                    is_excused = reason.is_some_and(|reason| !reason.trim().is_empty());
                }
                Event::Start(Tag::CodeBlock(kind)) => {
                    let language = if let CodeBlockKind::Fenced(name) = kind {
                        name.into()
                    } else {
                        String::new()
                    };
                    let place = format!("{path}:{}", source[..range.start].lines().count() + 1);
                    page.blocks.push(Block {
                        language,
                        text: String::new(),
                        place,
                        is_excused,
                    });
                    text.clear();
                }
                Event::End(TagEnd::CodeBlock) => {
                    page.blocks.last_mut().unwrap().text = text.clone();
                    is_excused = false;
                }
                Event::Start(Tag::Heading { .. } | Tag::Paragraph) => {
                    (text, is_excused) = (String::new(), false)
                }
                Event::End(TagEnd::Heading(_)) => page.add_anchor(&text),
                Event::Start(Tag::Table(_)) => is_in_table = true,
                Event::End(TagEnd::Table) => is_in_table = false,
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(Link {
                        target: dest_url.into(),
                        is_in_table,
                    });
                }
                Event::Text(more) => text += &more,
                Event::Code(span) => {
                    text += &span;
                    page.spans.push(span.into());
                }
                _ => {}
            }
        }
        page
    }

    /// As GitHub names a heading.
    fn add_anchor(&mut self, heading: &str) {
        let mut name = heading.to_lowercase().replace(' ', "-");
        name.retain(|character| character.is_alphanumeric() || "-_".contains(character));
        let mut candidates =
            std::iter::once(name.clone()).chain((1..).map(|count| format!("{name}-{count}")));
        let free = candidates
            .find(|candidate| !self.anchors.contains(candidate))
            .unwrap();
        self.anchors.push(free);
    }
}
