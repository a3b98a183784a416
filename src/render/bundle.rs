//! What the `bundle` commands say.

use indicatif::DecimalBytes;

use super::{Page, Tone};
use crate::{
    bundle::{Checked, Destination},
    commands::bundle::{Created, Delivered},
    document::{Bundle, Stored},
};

fn contents(bundle: &Stored<Bundle>, size: u64) -> Page {
    let mut page = Page::default();
    let attached: usize = bundle.images.iter().map(|it| it.attached.len()).sum();
    page.line(
        Tone::Strong,
        format_args!(
            "Bundle of {}: {} image(s), with {attached} signature(s) or attestation(s)",
            DecimalBytes(size),
            bundle.images.len()
        ),
    );
    page.field("digest", bundle.digest());
    for lock in &bundle.locks {
        let version = lock
            .version
            .as_ref()
            .map(|it| format!(" {it}"))
            .unwrap_or_default();
        let encrypted = if lock.encrypted.is_some() {
            ", encrypted"
        } else {
            ""
        };
        page.field(
            "lock",
            format_args!("{}{version} ({}){encrypted}", lock.name, lock.digest),
        );
    }
    if let Some(environment) = &bundle.environment {
        page.field("env", &environment.name);
    }
    if let Some(since) = bundle.since {
        let left_out: u64 = bundle
            .blobs
            .values()
            .filter(|it| it.left_out)
            .fold(0, |sum, it| sum.saturating_add(it.size));
        page.field(
            "delta",
            format_args!("leaves out {} of bundle {since}", DecimalBytes(left_out)),
        );
    }
    page
}

pub fn created(created: &Created) -> Page {
    let mut page = contents(&created.bundle, created.size);
    match &created.files[..] {
        [list, first, .., last] => page.field(
            "saved",
            format_args!(
                "{}, and its parts {} to {}",
                list.display(),
                first.display(),
                last.display()
            ),
        ),
        files => files
            .iter()
            .for_each(|file| page.field("saved", file.display())),
    }
    page
}

pub fn checked(checked: &Checked) -> Page {
    let mut page = contents(&checked.bundle, checked.size());
    page.line(Tone::Good, "Nothing is damaged or missing.");
    if checked.bundle.since.is_some() {
        page.line(
            Tone::Plain,
            "`bundle push` checks that the registry has what this delta leaves out.",
        );
    }
    if checked.locks.len() < checked.bundle.locks.len() {
        page.line(Tone::Plain, "The images of an encrypted lock were taken from the bundle's list. With --identity, the lock itself is read.");
    }
    page
}

pub fn delivered(checked: &Checked, destination: &Destination, delivered: &Delivered) -> Page {
    let (mut page, pushed) = (contents(&checked.bundle, checked.size()), &delivered.pushed);
    page.field(
        "pushed",
        format_args!(
            "{} in {} blob(s) to {}; {} were there already",
            DecimalBytes(pushed.bytes_sent),
            pushed.blobs_sent,
            destination.as_str(),
            pushed.blobs_skipped
        ),
    );
    delivered
        .files
        .iter()
        .for_each(|file| page.field("saved", file.display()));
    if let Some(environment) = &checked.bundle.environment {
        page.line(
            Tone::Plain,
            format_args!(
                "Name that file as the `images` of environment {}, and deploy it.",
                environment.name
            ),
        );
    }
    page
}
