//! The tar that a bundle is: the names in it, and listing them without trusting any. Nothing is ever unpacked.

use std::{collections::BTreeMap, io::Read};

use serde_json::json;
use tar::{EntryType, Header};

use super::{
    oci::{INDEX_TYPE, Manifests},
    volume::{Volume, damaged},
};
use crate::{
    document::Bundle,
    model::{Code, Digest, Error, Result, limits},
};

pub const CONTENTS: &str = "bundle.json";
/// In the form that `sha256sum --check` reads.
pub const CONTENTS_DIGEST: &str = "bundle.json.sha256";
pub const BLOCK: u64 = 512;

pub fn blob_path(digest: Digest) -> String {
    format!("blobs/sha256/{}", digest.hex())
}

pub fn digest_line(contents: &[u8]) -> Vec<u8> {
    format!("{}  {CONTENTS}\n", Digest::of(contents).hex()).into()
}

/// The files that make it an OCI image layout, which other tools can read.
pub fn layout_files(bundle: &Bundle, manifests: &Manifests) -> [(&'static str, Vec<u8>); 2] {
    let mut entries = Vec::new();
    for image in &bundle.images {
        let attached = image.attached.iter().map(|it| (it.digest, it.tag.clone()));
        let own = (
            image.digest,
            Some(format!("{}@{}", image.repository, image.digest)),
        );
        for (digest, name) in [own].into_iter().chain(attached) {
            let Some(manifest) = manifests.get(&digest) else {
                continue;
            };
            let mut entry = json!({"mediaType": manifest.media_type, "digest": digest, "size": manifest.bytes.len()});
            if let Some(name) = name {
                entry["annotations"] = json!({"org.opencontainers.image.ref.name": name});
            }
            entries.push(entry);
        }
    }
    let index = json!({"schemaVersion": 2, "mediaType": INDEX_TYPE, "manifests": entries});
    [
        ("oci-layout", br#"{"imageLayoutVersion":"1.0.0"}"#.into()),
        ("index.json", index.to_string().into()),
    ]
}

/// It has no time and no owner, so the same content always gives the same bundle.
pub fn header(path: &str, size: u64) -> std::io::Result<Header> {
    let mut header = Header::new_gnu();
    header.set_path(path)?;
    header.set_entry_type(EntryType::Regular);
    header.set_size(size);
    header.set_mode(0o600);
    header.set_uid(0);
    header.set_gid(0);
    header.set_cksum();
    Ok(header)
}

/// Where a file's bytes are.
#[derive(Debug, Clone, Copy)]
pub struct Extent {
    pub start: u64,
    pub size: u64,
}

impl Extent {
    pub fn end(self) -> u64 {
        self.start + self.size
    }
}

pub struct Archive {
    pub volume: Volume,
    pub files: BTreeMap<String, Extent>,
    /// What is wrong with the tar itself. Files that stand behind a damaged header are not listed.
    pub damage: Option<Error>,
}

pub fn refused(why: impl std::fmt::Display) -> Error {
    Error::input(
        Code::BadBundle,
        format!("this is no bundle that can be read safely: {why}"),
    )
    .hint("use the file exactly as `bundle create` wrote it")
}

impl Archive {
    pub fn list(volume: Volume) -> Result<Self> {
        let mut files = BTreeMap::new();
        let damage = match list(&volume, &mut files) {
            Err(error) if error.code != Code::BundleDamaged => return Err(error),
            listed => listed.err(),
        };
        Ok(Self {
            volume,
            files,
            damage,
        })
    }

    pub fn open(&self, extent: Extent) -> impl Read + Send {
        self.volume.at(extent.start).take(extent.size)
    }

    /// A file that is held in memory.
    pub fn read(&self, path: &str, limit: u64) -> Result<Vec<u8>> {
        let extent = self
            .files
            .get(path)
            .ok_or_else(|| damaged(format!("{path} is missing")))?;
        if extent.size > limit {
            return Err(refused(format!(
                "{path} is past the limit of {} MiB",
                limit / limits::MIB
            )));
        }
        let mut bytes = Vec::new();
        let read = self.open(*extent).read_to_end(&mut bytes);
        read.map_err(|cause| damaged(format!("{path} cannot be read: {cause}")))?;
        Ok(bytes)
    }
}

fn list(volume: &Volume, files: &mut BTreeMap<String, Extent>) -> Result<()> {
    if volume.size() > limits::BUNDLE_BYTES {
        return Err(refused(format!(
            "it is past the limit of {} GiB",
            limits::BUNDLE_BYTES >> 30
        )));
    }
    let (mut archive, mut end) = (tar::Archive::new(volume.at(0)), 0);
    let unreadable = |end: u64| {
        damaged(format!(
            "the tar's header at byte {} is damaged",
            end.next_multiple_of(BLOCK)
        ))
    };
    // Raw, so that no long name or extended header is read into memory.
    for (count, entry) in archive
        .entries_with_seek()
        .map_err(|_| unreadable(0))?
        .raw(true)
        .enumerate()
    {
        let entry = entry.map_err(|_| unreadable(end))?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let extent = Extent {
            start: entry.raw_file_position(),
            size: entry.size(),
        };
        check_entry(&name, entry.header().entry_type(), extent.size, count)?;
        check_zeros(volume, end, entry.raw_header_position())?;
        if entry.header().entry_type().is_file() && files.insert(name.clone(), extent).is_some() {
            return Err(refused(format!("it has {name} twice")));
        }
        end = extent.end();
        if end > volume.size() {
            files.remove(&name);
            return Err(damaged(format!("it is cut short, in {name}")));
        }
    }
    if volume.size() < end.next_multiple_of(BLOCK) + 2 * BLOCK {
        return Err(damaged("it is cut short"));
    }
    check_zeros(volume, end, volume.size())
}

fn check_entry(name: &str, kind: EntryType, size: u64, count: usize) -> Result<()> {
    let is_plain = |step: &str| !matches!(step, "" | "." | "..");
    let why = if !(kind.is_file() || kind.is_dir() && size == 0) {
        format!("{name} is a link, or something else than a plain file")
    } else if !name.trim_end_matches('/').split('/').all(is_plain) {
        format!("the name {name} is absolute, or has `.` or `..` in it")
    } else if size > limits::BLOB_BYTES {
        format!(
            "{name} is past the limit of {} GiB",
            limits::BLOB_BYTES >> 30
        )
    } else if count >= limits::BUNDLE_FILES {
        format!(
            "it has more than the limit of {} files",
            limits::BUNDLE_FILES
        )
    } else {
        return Ok(());
    };
    Err(refused(why))
}

/// Between files, and after the last, a tar has only a few zeros.
fn check_zeros(volume: &Volume, start: u64, end: u64) -> Result<()> {
    let mut bytes = Vec::new();
    let read = volume
        .at(start)
        .take((end - start).min(limits::MIB))
        .read_to_end(&mut bytes);
    if read.is_ok() && end - start <= limits::MIB && bytes.iter().all(|byte| *byte == 0) {
        return Ok(());
    }
    Err(damaged(format!(
        "the tar's padding after byte {start} is damaged"
    )))
}
