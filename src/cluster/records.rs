//! Documents in the cluster: immutable, compressed and chunked, and named by digest.
//!
//! Intents and receipts are ConfigMaps. Plans and locks show the values in objects, so they are Secrets.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    Address, Cluster, Fault, Listing, Resource, gzip,
    head::{RECORD_LABEL, RELEASE_LABEL},
    side_by_side,
};
use crate::{
    document::{Document, Intent, Lock, Plan, Receipt, Stored},
    kubectl::Method,
    model::{Code, Digest, Error, Json, ObjectId, Release, Result},
    safe_fs::quoted,
};

/// Under the 1 MiB of a ConfigMap or a Secret, with room for a signature.
const CHUNK_BYTES: usize = 768 * 1024;
/// Some thirty plans and locks are kept, and they must not fill etcd.
const MOST_SECRET_MIB: usize = 12;
const GENERATION_LABEL: &str = "kubectl-ceremony/generation";
const DIGEST_ANNOTATION: &str = "kubectl-ceremony/digest";

pub struct Record<T> {
    pub document: Stored<T>,
    pub signature: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RecordKind {
    Intent,
    Receipt,
    Plan,
    Lock,
}

impl RecordKind {
    fn noun(self) -> &'static str {
        match self {
            Self::Intent => Intent::NOUN,
            Self::Receipt => Receipt::NOUN,
            Self::Plan => Plan::NOUN,
            Self::Lock => Lock::NOUN,
        }
    }

    fn is_secret(self) -> bool {
        matches!(self, Self::Plan | Self::Lock)
    }

    fn resource(self) -> Arc<Resource> {
        if self.is_secret() {
            Resource::secrets()
        } else {
            Resource::configmaps()
        }
    }

    fn address(self, release: &Release, name: &str) -> Address {
        let resource = self.resource();
        Address {
            id: ObjectId::new("", &resource.kind, &release.namespace, name),
            resource,
        }
    }

    /// Where a chunk has its bytes, in base64.
    fn bytes_of(self, chunk: &Value) -> &str {
        chunk.text(if self.is_secret() {
            "/data/gzip"
        } else {
            "/binaryData/gzip"
        })
    }

    fn count_in(self, first_chunk: &Value) -> Option<usize> {
        let text = first_chunk.text("/data/chunks");
        if self.is_secret() {
            String::from_utf8(STANDARD.decode(text).ok()?)
                .ok()?
                .parse()
                .ok()
        } else {
            text.parse().ok()
        }
    }
}

/// A document that the cluster can hold.
pub trait Recorded: Document {
    const KIND: RecordKind;
}

impl Recorded for Intent {
    const KIND: RecordKind = RecordKind::Intent;
}

impl Recorded for Receipt {
    const KIND: RecordKind = RecordKind::Receipt;
}

impl Recorded for Plan {
    const KIND: RecordKind = RecordKind::Plan;
}

impl Recorded for Lock {
    const KIND: RecordKind = RecordKind::Lock;
}

/// One chunk, as a listing shows it.
#[derive(Debug, Clone)]
pub struct RecordInfo {
    pub kind: RecordKind,
    /// The one that stored it. Later generations may use a lock again.
    pub generation: u64,
    pub digest: Digest,
    /// By the server's clock.
    pub created_at: Option<Timestamp>,
    name: String,
    uid: String,
}

impl RecordInfo {
    /// The first chunk is stored last, so it stands for a whole record.
    pub fn is_first(&self) -> bool {
        self.name.ends_with(".0")
    }
}

/// The command that deletes the stored locks of these generations or, with none, all of them.
pub fn purge_command(release: &Release, context: &str, generations: &[u64]) -> String {
    let mut selector = format!("{RELEASE_LABEL}={},{RECORD_LABEL}=lock", release.name);
    if !generations.is_empty() {
        let numbers: Vec<String> = generations.iter().map(u64::to_string).collect();
        selector += &format!(",{GENERATION_LABEL} in ({})", numbers.join(","));
    }
    let context = quoted(context.as_ref());
    format!(
        "kubectl delete secrets -n {} --context {context} -l '{selector}'",
        release.namespace
    )
}

impl Cluster {
    pub fn store<T: Recorded>(
        &self,
        release: &Release,
        generation: u64,
        document: &Stored<T>,
        signature: Option<&str>,
    ) -> Result<()> {
        let kind = T::KIND;
        let failed = |error: Error| {
            error.about(format!(
                "the {} could not be stored in the cluster",
                T::NOUN
            ))
        };
        let packed = gzip::pack(document.bytes()).map_err(failed)?;
        if kind.is_secret() && packed.len() > MOST_SECRET_MIB << 20 {
            let message = format!("compressed, it is over the limit of {MOST_SECRET_MIB} MiB");
            return Err(failed(Error::refused(Code::LimitExceeded, message)));
        }
        let chunks: Vec<&[u8]> = packed.chunks(CHUNK_BYTES).collect();
        for (index, chunk) in chunks.iter().enumerate().rev() {
            let name = release.record_name(document.digest(), index);
            let mut body = json!({
                "apiVersion": "v1", "kind": kind.resource().kind, "immutable": true,
                "metadata": {
                    "name": name,
                    "labels": {RELEASE_LABEL: release.name, RECORD_LABEL: T::NOUN, GENERATION_LABEL: generation.to_string()},
                    "annotations": {DIGEST_ANNOTATION: document.digest()},
                },
            });
            let count = chunks.len().to_string();
            if kind.is_secret() {
                body["type"] = format!("{}{}", Release::SECRET_TYPE_PREFIX, T::NOUN).into();
                body["data"]["chunks"] = STANDARD.encode(count).into();
                body["data"]["gzip"] = STANDARD.encode(chunk).into();
            } else {
                body["data"]["chunks"] = count.into();
                body["binaryData"]["gzip"] = STANDARD.encode(chunk).into();
            }
            if let (0, Some(signature)) = (index, signature) {
                body["data"]["signature"] = signature.into();
            }
            self.create_chunk(release, kind, &body).map_err(failed)?;
        }
        Ok(())
    }

    fn create_chunk(&self, release: &Release, kind: RecordKind, body: &Value) -> Result<()> {
        let collection = kind.resource().path(&release.namespace);
        let Err(fault) = self.head_api().send(Method::Post, &collection, body) else {
            return Ok(());
        };
        // It may be there from an earlier try, or the reply may have been lost.
        let stored = self
            .read(&kind.address(release, body.name()))
            .ok()
            .flatten();
        if stored.is_some_and(|stored| kind.bytes_of(&stored) == kind.bytes_of(body)) {
            return Ok(());
        }
        Err(match &fault {
            // A webhook may quote what it refuses, and that would be the whole lock.
            Fault::Rejected(status) if kind.is_secret() => Error::refused(
                Code::Rejected,
                format!("the server refused its Secret with status {}", status.code),
            ),
            _ => fault.into(),
        })
    }

    /// `None` when it is missing, incomplete, or not what its name says.
    pub fn record<T: Recorded>(
        &self,
        release: &Release,
        digest: Digest,
    ) -> Result<Option<Record<T>>> {
        let kind = T::KIND;
        let chunk = |index| self.read(&kind.address(release, &release.record_name(digest, index)));
        let data = |chunk: &Value| STANDARD.decode(kind.bytes_of(chunk)).unwrap_or_default();
        let Some(first) = chunk(0)? else {
            return Ok(None);
        };
        let mut packed = data(&first);
        for index in 1..kind.count_in(&first).unwrap_or(0) {
            let Some(next) = chunk(index)? else {
                return Ok(None);
            };
            packed.extend(data(&next));
        }
        let Some(bytes) = gzip::unpack(&packed).filter(|bytes| Digest::of(bytes) == digest) else {
            return Ok(None);
        };
        Ok(Some(Record {
            document: Stored::parse(bytes)?,
            signature: first.at("/data/signature").as_str().map(Into::into),
        }))
    }

    /// The releases in `namespace`, or everywhere when that is empty. One whose head was deleted still has its receipts.
    pub fn recorded_releases(&self, namespace: &str) -> Result<Vec<Release>> {
        let labels = format!("{RECORD_LABEL} in (head,{})", Receipt::NOUN);
        let listing = Listing {
            metadata_only: true,
            labels: Some(&labels),
            ..Listing::default()
        };
        let listed = self.list(&Resource::configmaps(), namespace, listing)?;
        let release = |stored: &Value| {
            Release::new(
                Release::name_in(stored.name())?,
                stored.text("/metadata/namespace"),
            )
            .ok()
        };
        let mut releases: Vec<Release> = listed.iter().filter_map(release).collect();
        releases.sort_by_key(ToString::to_string);
        releases.dedup();
        Ok(releases)
    }

    /// Every chunk of the release's intents and receipts.
    pub fn records(&self, release: &Release) -> Result<Vec<RecordInfo>> {
        self.chunks(release, [RecordKind::Intent, RecordKind::Receipt])
    }

    /// Every chunk of the release's plans and locks.
    pub fn secret_records(&self, release: &Release) -> Result<Vec<RecordInfo>> {
        self.chunks(release, [RecordKind::Plan, RecordKind::Lock])
    }

    fn chunks(&self, release: &Release, kinds: [RecordKind; 2]) -> Result<Vec<RecordInfo>> {
        let nouns = kinds.map(RecordKind::noun).join(",");
        let labels = format!(
            "{RELEASE_LABEL}={},{RECORD_LABEL} in ({nouns})",
            release.name
        );
        let listing = Listing {
            metadata_only: true,
            labels: Some(&labels),
            ..Listing::default()
        };
        let info = |stored: &Value| {
            let digest = stored.annotation(DIGEST_ANNOTATION)?.parse().ok()?;
            // A copy that someone made under another name is theirs.
            let index = stored.name().rsplit('.').next()?.parse().ok()?;
            if release.record_name(digest, index) != stored.name() {
                return None;
            }
            let noun = stored.label(RECORD_LABEL)?;
            Some(RecordInfo {
                kind: kinds.into_iter().find(|kind| kind.noun() == noun)?,
                generation: stored.label(GENERATION_LABEL)?.parse().ok()?,
                digest,
                created_at: stored.text("/metadata/creationTimestamp").parse().ok(),
                name: stored.name().into(),
                uid: stored.uid().into(),
            })
        };
        let listed = self.list(&kinds[0].resource(), &release.namespace, listing)?;
        Ok(listed.iter().filter_map(info).collect())
    }

    /// Deletes these chunks, by uid, through a proxy that can delete nothing else.
    pub fn discard(&self, release: &Release, records: &[RecordInfo]) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        let path = |record: &RecordInfo| record.kind.address(release, &record.name).path();
        let paths = records.iter().map(path).collect();
        let api = self.proxy_for("trim records", &[Method::Delete], paths)?;
        let discard = |_, record: &RecordInfo| {
            let options = json!({"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": {"uid": record.uid}});
            api.send(Method::Delete, &path(record), &options)
                .err()
                .filter(|fault| !fault.has_code(404))
        };
        side_by_side(records, self.concurrency, discard)
            .into_iter()
            .flatten()
            .next()
            .map_or(Ok(()), |fault| Err(fault.into()))
    }
}
