//! Intents and receipts in the cluster: immutable, compressed, chunked ConfigMaps named by digest.

use std::io::{Read, Write};

use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde_json::{Value, json};

use super::{
    Cluster, Listing, Resource,
    head::{RECORD_LABEL, RELEASE_LABEL, configmap},
    side_by_side,
};
use crate::{
    document::{Document, Intent, Receipt, Stored},
    kubectl::Method,
    model::{Code, Digest, Error, Json, Release, Result, limits},
};

/// Under a ConfigMap's 1 MiB, with room for a signature.
const CHUNK_BYTES: usize = 768 * 1024;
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
}

/// One chunk, as a listing shows it.
#[derive(Debug, Clone)]
pub struct RecordInfo {
    pub kind: RecordKind,
    pub generation: u64,
    pub digest: Digest,
    name: String,
    uid: String,
}

impl RecordInfo {
    /// The first chunk is stored last, so it stands for a whole record.
    pub fn is_first(&self) -> bool {
        self.name.ends_with(".0")
    }
}

impl Cluster {
    pub fn store<T: Document>(
        &self,
        release: &Release,
        generation: u64,
        document: &Stored<T>,
        signature: Option<&str>,
    ) -> Result<()> {
        let failed = |error: Error| {
            error.about(format!(
                "the {} could not be stored in the cluster",
                T::NOUN
            ))
        };
        let mut encoder = GzEncoder::new(Vec::new(), Compression::new(3));
        let packed = encoder
            .write_all(document.bytes())
            .and_then(|()| encoder.finish());
        let packed =
            packed.map_err(|error| failed(Error::refused(Code::BadDocument, error.to_string())))?;
        let chunks: Vec<&[u8]> = packed.chunks(CHUNK_BYTES).collect();
        for (index, chunk) in chunks.iter().enumerate().rev() {
            let name = release.record_name(document.digest(), index);
            let mut body = json!({
                "apiVersion": "v1", "kind": "ConfigMap", "immutable": true,
                "metadata": {
                    "name": name,
                    "labels": {RELEASE_LABEL: release.name, RECORD_LABEL: T::NOUN, GENERATION_LABEL: generation.to_string()},
                    "annotations": {DIGEST_ANNOTATION: document.digest()},
                },
                "data": {"chunks": chunks.len().to_string()},
                "binaryData": {"gzip": STANDARD.encode(chunk)},
            });
            if let (0, Some(signature)) = (index, signature) {
                body["data"]["signature"] = signature.into();
            }
            let is_there = || {
                self.read(&configmap(&release.namespace, &name))
                    .ok()
                    .flatten()
                    .is_some_and(|stored| stored["binaryData"] == body["binaryData"])
            };
            match self.head_api().send(
                Method::Post,
                &Resource::configmaps().path(&release.namespace),
                &body,
            ) {
                Err(fault) if !is_there() => return Err(failed(fault.into())),
                _ => {}
            }
        }
        Ok(())
    }

    /// `None` when it is missing, incomplete, or not what its name says.
    pub fn record<T: Document>(
        &self,
        release: &Release,
        digest: Digest,
    ) -> Result<Option<Record<T>>> {
        let chunk = |index| {
            self.read(&configmap(
                &release.namespace,
                &release.record_name(digest, index),
            ))
        };
        let data = |chunk: &Value| {
            STANDARD
                .decode(chunk.text("/binaryData/gzip"))
                .unwrap_or_default()
        };
        let Some(first) = chunk(0)? else {
            return Ok(None);
        };
        let mut packed = data(&first);
        for index in 1..first.text("/data/chunks").parse().unwrap_or(0) {
            let Some(next) = chunk(index)? else {
                return Ok(None);
            };
            packed.extend(data(&next));
        }
        let mut bytes = Vec::new();
        if GzDecoder::new(&packed[..])
            .take(limits::DOCUMENT_BYTES)
            .read_to_end(&mut bytes)
            .is_err()
            || Digest::of(&bytes) != digest
        {
            return Ok(None);
        }
        Ok(Some(Record {
            document: Stored::parse(bytes)?,
            signature: first.at("/data/signature").as_str().map(Into::into),
        }))
    }

    /// Every chunk of the release's records.
    pub fn records(&self, release: &Release) -> Result<Vec<RecordInfo>> {
        let labels = format!(
            "{RELEASE_LABEL}={},{RECORD_LABEL} in (intent,receipt)",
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
            let kind = match stored.label(RECORD_LABEL)? {
                Intent::NOUN => RecordKind::Intent,
                Receipt::NOUN => RecordKind::Receipt,
                _ => return None,
            };
            Some(RecordInfo {
                kind,
                generation: stored.label(GENERATION_LABEL)?.parse().ok()?,
                digest,
                name: stored.name().into(),
                uid: stored.uid().into(),
            })
        };
        Ok(self
            .list(&Resource::configmaps(), &release.namespace, listing)?
            .iter()
            .filter_map(info)
            .collect())
    }

    /// Deletes the chunks that `unwanted` picks, by uid, through a proxy that can delete nothing else.
    pub fn discard_records(
        &self,
        release: &Release,
        unwanted: impl Fn(&RecordInfo) -> bool,
    ) -> Result<()> {
        let mut records = self.records(release)?;
        records.retain(unwanted);
        if records.is_empty() {
            return Ok(());
        }
        let path = |record: &RecordInfo| configmap(&release.namespace, &record.name).path();
        let paths = records.iter().map(path).collect();
        let api = self.proxy_for("trim records", &[Method::Delete], paths)?;
        let discard = |_, record: &RecordInfo| {
            let options = json!({"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": {"uid": record.uid}});
            api.send(Method::Delete, &path(record), &options)
                .err()
                .filter(|fault| !fault.has_code(404))
        };
        side_by_side(&records, self.concurrency, discard)
            .into_iter()
            .flatten()
            .next()
            .map_or(Ok(()), |fault| Err(fault.into()))
    }
}
