//! Reading from and writing to registries. Whatever oras hands over is hashed here.

use std::io::{self, Read, Write};

use serde::Deserialize;

use super::{
    oci::{Descriptor, Manifest},
    oras::{Oras, failure, is_not_found},
    progress::Progress,
};
use crate::{
    cluster::Stop,
    model::{Code, Digest, Error, Result, limits},
    process::{Finished, Stream, not_started},
    source::helm::RegistryAccess,
    workspace::Workspace,
};

/// How many oras run at once.
pub const WORKERS: usize = 4;

pub struct Registry(Oras);

impl Registry {
    pub fn new(workspace: &Workspace, access: &RegistryAccess, stop: &Stop) -> Result<Self> {
        Oras::new(workspace, access, stop).map(Self)
    }

    /// What oras prints, or `None` if the registry has no such thing.
    fn ask(&self, args: &[&str], name: &str) -> Result<Option<Vec<u8>>> {
        let (answer, output) = pipe()?;
        let read = move || {
            let mut bytes = Vec::new();
            answer
                .take(limits::IMAGE_MANIFEST_BYTES + 1)
                .read_to_end(&mut bytes)
                .map(|_| bytes)
        };
        let (finished, bytes) =
            self.0
                .run(&[args, &[name]].concat(), Stream::Output(output), 0, read)?;
        match bytes {
            Ok(bytes) if bytes.len() as u64 > limits::IMAGE_MANIFEST_BYTES => Err(wrong(
                name,
                format!(
                    "its answer is past the limit of {} MiB",
                    limits::IMAGE_MANIFEST_BYTES / limits::MIB
                ),
            )),
            Ok(bytes) if finished.status == Some(0) => Ok(Some(bytes)),
            _ if is_not_found(&finished) => Ok(None),
            _ => Err(failure(&format!("read {name}"), &finished)),
        }
    }

    fn fetch_manifest(&self, name: &str) -> Result<Option<Manifest>> {
        let bytes = self.ask(&["manifest", "fetch"], name)?;
        bytes
            .map(Manifest::parse)
            .transpose()
            .map_err(|why| wrong(name, why))
    }

    pub fn tagged(&self, repository: &str, tag: &str) -> Result<Option<Manifest>> {
        self.fetch_manifest(&format!("{repository}:{tag}"))
    }

    pub fn manifest(&self, repository: &str, digest: Digest) -> Result<Manifest> {
        let name = format!("{repository}@{digest}");
        match self.fetch_manifest(&name)? {
            Some(manifest) if manifest.digest == digest => Ok(manifest),
            Some(manifest) => Err(wrong(
                &name,
                format!("the registry gave {} for it", manifest.digest),
            )),
            None => Err(absent(&name)),
        }
    }

    /// The manifests that name this one as their subject.
    pub fn referrers(&self, repository: &str, digest: Digest) -> Result<Vec<Digest>> {
        #[derive(Deserialize)]
        struct Listing {
            // oras 1.3 renamed it. With neither name, this must fail rather than find no signature.
            #[serde(alias = "referrers", deserialize_with = "Option::deserialize")]
            manifests: Option<Vec<Descriptor>>,
        }
        let name = format!("{repository}@{digest}");
        let bytes = self
            .ask(&["discover", "--format=json"], &name)?
            .ok_or_else(|| absent(&name))?;
        let listing: Listing = serde_json::from_slice(&bytes).map_err(|cause| {
            wrong(
                &name,
                format!("the list of its signatures cannot be read: {cause}"),
            )
        })?;
        Ok(listing
            .manifests
            .into_iter()
            .flatten()
            .map(|it| it.digest)
            .collect())
    }

    pub fn has_blob(&self, repository: &str, digest: Digest, size: u64) -> Result<bool> {
        let answer = self.ask(
            &["blob", "fetch", "--descriptor"],
            &format!("{repository}@{digest}"),
        )?;
        let descriptor = answer.and_then(|bytes| serde_json::from_slice::<Descriptor>(&bytes).ok());
        Ok(descriptor.is_some_and(|it| (it.digest, it.size) == (digest, size)))
    }

    /// For an image's configuration.
    pub fn small_blob(&self, repository: &str, digest: Digest) -> Result<Vec<u8>> {
        let name = format!("{repository}@{digest}");
        match self.ask(&["blob", "fetch", "--output=-"], &name)? {
            Some(bytes) if Digest::of(&bytes) == digest => Ok(bytes),
            Some(_) => Err(wrong(&name, "the registry gave other bytes for it")),
            None => Err(absent(&name)),
        }
    }

    /// No more than `size` bytes reach `to`. The outer error is the registry's, and the inner one is `to`'s.
    pub fn fetch_blob(
        &self,
        repository: &str,
        digest: Digest,
        size: u64,
        to: impl Write + Send,
        progress: &Progress<'_>,
    ) -> Result<io::Result<()>> {
        let (name, (blob, output)) = (format!("{repository}@{digest}"), pipe()?);
        let copy = move || progress.copy(blob.take(size), to);
        let (finished, copied) = self.0.run(
            &["blob", "fetch", "--output=-", &name],
            Stream::Output(output),
            size,
            copy,
        )?;
        match copied {
            Err(cause) => Ok(Err(cause)),
            Ok(got) if got == (digest, size) => Ok(Ok(())),
            Ok(_) if is_not_found(&finished) => Err(absent(&name)),
            Ok((_, count)) if count < size && finished.status != Some(0) => {
                Err(failure(&format!("read {name}"), &finished))
            }
            Ok((other, _)) => Err(wrong(&name, format!("the registry gave {other} for it"))),
        }
    }

    /// `feed` writes its bytes. The registry hashes them, as it has to.
    pub fn push_blob(
        &self,
        repository: &str,
        digest: Digest,
        size: u64,
        feed: impl FnOnce(io::PipeWriter) -> Result<()> + Send,
    ) -> Result<()> {
        let (name, (input, pipe)) = (format!("{repository}@{digest}"), pipe()?);
        let args = ["blob", "push", &format!("--size={size}"), &name, "-"];
        let (finished, fed) = self
            .0
            .run(&args, Stream::Input(input), size, move || feed(pipe))?;
        // If feeding it failed, oras only saw its input end early.
        fed?;
        succeeded(&name, &finished)?;
        match self.has_blob(repository, digest, size)? {
            true => Ok(()),
            false => Err(wrong(
                &name,
                "the registry lacks it, although it was pushed",
            )),
        }
    }

    /// Without a tag, it is pushed by its digest. Either way it is read back.
    pub fn push_manifest(
        &self,
        repository: &str,
        tag: Option<&str>,
        manifest: &Manifest,
    ) -> Result<()> {
        let name = match tag {
            Some(tag) => format!("{repository}:{tag}"),
            None => format!("{repository}@{}", manifest.digest),
        };
        let (input, mut feed) = pipe()?;
        let args = [
            "manifest",
            "push",
            &format!("--media-type={}", manifest.media_type),
            &name,
            "-",
        ];
        let (finished, _) = self.0.run(&args, Stream::Input(input), 0, move || {
            feed.write_all(&manifest.bytes)
        })?;
        succeeded(&name, &finished)?;
        match self.fetch_manifest(&name)? {
            Some(stored) if stored.digest == manifest.digest => Ok(()),
            _ => Err(wrong(
                &name,
                format!("it is not {}, although that was pushed", manifest.digest),
            )),
        }
    }
}

fn pipe() -> Result<(io::PipeReader, io::PipeWriter)> {
    let (reader, writer) = io::pipe().map_err(|cause| not_started("oras", &cause))?;
    // With the usual 64 KiB, the two ends spend their time waking each other.
    #[cfg(target_os = "linux")]
    nix::fcntl::fcntl(&writer, nix::fcntl::FcntlArg::F_SETPIPE_SZ(1 << 20)).ok();
    Ok((reader, writer))
}

fn succeeded(name: &str, finished: &Finished) -> Result<()> {
    match finished.status {
        Some(0) => Ok(()),
        _ => Err(failure(&format!("push {name}"), finished)),
    }
}

pub fn absent(name: &str) -> Error {
    Error::refused(Code::ImageMissing, format!("the registry has no {name}"))
        .hint("correct the name, or push the image; if it is no image, put it in the policy's images.ignore")
}

pub fn wrong(name: &str, why: impl std::fmt::Display) -> Error {
    Error::refused(Code::Registry, format!("{name}: {why}"))
        .hint("push the image to that registry again, or ask whoever runs it")
}
