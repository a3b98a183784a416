//! The smaller documents, and errors.

use super::{Page, Tone};
use crate::{
    document::{Lock, Pin, Provenance, Stored, ToolPin, approval::Approval},
    model::{Error, ObjectId},
    policy,
};

/// Never an object's content, which could be a Secret's.
pub fn lock(lock: &Stored<Lock>, full: bool) -> Page {
    let mut page = Page::default();
    let images = policy::images::of_lock(lock);
    let version = lock
        .version
        .as_ref()
        .map(|version| format!(" {version}"))
        .unwrap_or_default();
    page.line(
        Tone::Strong,
        format_args!(
            "Lock of {}{version}: {} object(s), {} image(s)",
            lock.name,
            lock.objects.len(),
            images.len()
        ),
    );
    page.field("digest", lock.digest());
    page.field("content", lock.content_digest());
    lock.moved_from
        .iter()
        .for_each(|first| page.field("moved from", first));
    lock.chart
        .iter()
        .for_each(|chart| page.field("chart", chart.reference()));
    lock.commit
        .iter()
        .for_each(|commit| page.field("commit", commit));
    if let Some(report) = &lock.provenance {
        page.field(
            Provenance::LABEL,
            format_args!(
                "{} from commit {}",
                report.lock_digest, report.release.source_revision
            ),
        );
    }
    lock.policy
        .iter()
        .for_each(|_| page.field("policy", "embedded"));
    if full {
        lock.sources.iter().for_each(|source| {
            page.field("source", format_args!("{} {}", source.name, source.digest))
        });
        images.iter().for_each(|image| page.field("image", image));
        lock.objects
            .iter()
            .for_each(|object| page.field("object", ObjectId::of(object)));
    }
    page
}

pub fn pin(pin: &Pin) -> Page {
    let mut page = Page::default();
    page.line(Tone::Strong, format_args!("Pinned context {}", pin.context));
    page.field("server", &pin.access.server);
    page.field(
        "cluster",
        format_args!(
            "{} (the uid of namespace {})",
            pin.cluster.uid, pin.cluster.namespace
        ),
    );
    page.field(
        "kubectl",
        format_args!("{} {}", pin.kubectl_version, pin.kubectl),
    );
    if let Some(helper) = &pin.access.helper {
        page.field(
            "helper",
            format_args!("{} {}", helper.path.display(), helper.digest),
        );
        let names: Vec<&str> = helper
            .inherited_env
            .union(&helper.env)
            .map(String::as_str)
            .collect();
        page.field(
            "",
            format_args!(
                "it sees {}; its interpreter, libraries and files are not pinned",
                names.join(", ")
            ),
        );
    }
    pin.access
        .proxy_url
        .iter()
        .for_each(|url| page.field("proxy", url));
    pin.access
        .proxy_env
        .iter()
        .for_each(|(name, value)| page.field("proxy", format_args!("{name}={value}")));
    for (name, value) in &pin.access.authorities_env {
        page.field("trusts", format_args!("{name}={value}"));
    }
    if pin.access.insecure {
        page.line(Tone::Bad, "  the server is not authenticated");
    }
    pin.probes
        .iter()
        .for_each(|(name, digest)| page.field("probe", format_args!("{name} {digest}")));
    page
}

pub fn tool(pin: &ToolPin) -> Page {
    let mut page = Page::default();
    page.line(
        Tone::Strong,
        format_args!("Pinned {} {}", pin.name, pin.version),
    );
    page.field("digest", pin.digest);
    pin.env.iter().for_each(|name| page.field("may see", name));
    page
}

pub fn approval(approval: &Stored<Approval>) -> Page {
    let mut page = Page::default();
    page.line(Tone::Strong, format_args!("Approval of {}", approval.plan));
    page.field("at", approval.approved_at);
    approval
        .reason
        .iter()
        .for_each(|reason| page.field("reason", reason));
    match crate::signing::verify_unlisted(
        crate::signing::APPROVAL_NAMESPACE,
        &approval.statement(),
        &approval.signature,
    ) {
        Ok(fingerprint) => page.field("key", fingerprint),
        Err(error) => page.line(
            Tone::Bad,
            format_args!("  its signature is not valid: {error}"),
        ),
    }
    page
}

/// A release of thousands can have thousands of problems. The JSON output has them all.
const LINES_SHOWN: usize = 60;

pub fn error(error: &Error) -> Page {
    let mut page = Page::default();
    let (message, hint) = (
        Vec::from_iter(error.message.lines()),
        Vec::from_iter(error.hint.iter().flat_map(|hint| hint.lines())),
    );
    page.block(
        Tone::Bad,
        "error: ",
        &message[..message.len().min(LINES_SHOWN)].join("\n"),
    );
    say_what_is_left_out(&mut page, message.len());
    // Each problem has a hint of its own, and no hint quotes the server.
    page.lines(Tone::Plain, "hint:  ", hint.iter().take(LINES_SHOWN));
    say_what_is_left_out(&mut page, hint.len());
    page
}

fn say_what_is_left_out(page: &mut Page, lines: usize) {
    if lines > LINES_SHOWN {
        page.line(
            Tone::Faint,
            format_args!(
                "       ... and {} more lines; -o json prints them",
                lines - LINES_SHOWN
            ),
        );
    }
}
