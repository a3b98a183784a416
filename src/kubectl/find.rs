//! Finds the kubectl, or the other program, that `init` is to pin.

use std::{
    env, fmt,
    path::{Path, PathBuf},
};

use crate::{
    model::{Code, Digest, Error, Result, limits::EXECUTABLE_BYTES},
    process::search_path,
    safe_fs::{self, Authority},
};

/// Programs that stand in for kubectl and choose another file to run, with how to learn which.
/// `PATH` stands where the user has to install a kubectl of its own.
const SHIMS: [(&str, &str); 10] = [
    ("mise", "\"$(mise which kubectl)\""),
    ("asdf", "\"$(asdf which kubectl)\""),
    ("aqua", "\"$(aqua which kubectl)\""),
    ("aqua-proxy", "\"$(aqua which kubectl)\""),
    ("proto-shim", "\"$(proto bin kubectl)\""),
    ("snap", "/snap/kubectl/current/kubectl"),
    ("kuberlr", "PATH"),
    ("k3s", "PATH"),
    ("k0s", "PATH"),
    (
        "minikube",
        "\"$(ls -t ~/.minikube/cache/*/*/v*/kubectl | head -n 1)\"",
    ),
];

#[cfg(target_os = "macos")]
const NATIVE_MAGIC: &[&[u8]] = &[b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"];
#[cfg(not(target_os = "macos"))]
const NATIVE_MAGIC: &[&[u8]] = &[b"\x7fELF"];

pub struct Candidate {
    pub path: PathBuf,
    pub digest: Digest,
    pub bytes: Vec<u8>,
}

impl fmt::Debug for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Candidate({}, {})", self.path.display(), self.digest)
    }
}

pub fn find_kubectl(explicit: Option<&Path>) -> Result<Candidate> {
    let told = env::var_os("KUBECTL_PATH").filter(|path| !path.is_empty());
    find_program(
        "kubectl",
        "--kubectl ",
        explicit.map(Path::to_owned).or(told.map(PathBuf::from)),
    )
}

/// `flag` is how `init` is given its path. Without one, it is looked for on PATH.
pub fn find_program(name: &str, flag: &str, path: Option<PathBuf>) -> Result<Candidate> {
    let (missing, not_binary) = match name {
        "kubectl" => (Code::KubectlMissing, Code::KubectlNotBinary),
        _ => (Code::ToolMissing, Code::ToolMissing),
    };
    let named = path
        .or_else(|| search_path(Path::new(name)))
        .ok_or_else(|| {
            Error::input(missing, format!("there is no {name} on PATH"))
                .hint(format!("name one: kubectl ceremony init {flag}PATH"))
        })?;
    let bytes = safe_fs::read(&named, Authority::Trusted, EXECUTABLE_BYTES)?;
    let path = named.canonicalize().unwrap_or_else(|_| named.clone());
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    // Downloads have names such as `minikube-linux-amd64`.
    let shim = SHIMS
        .iter()
        .find(|(name, _)| file_name == *name || file_name.starts_with(&format!("{name}-")));
    let what = if let Some((name, _)) = shim {
        format!("a shim: it leads to {name}, which starts another program")
    } else if named
        .parent()
        .is_some_and(|folder| folder.ends_with("shims"))
    {
        "a version manager's shim".into()
    } else if bytes.starts_with(b"#!") {
        "a script".into()
    } else if !NATIVE_MAGIC.iter().any(|magic| bytes.starts_with(magic)) {
        "not a program for this system".into()
    } else {
        return Ok(Candidate {
            path,
            digest: Digest::of(&bytes),
            bytes,
        });
    };
    let real = shim
        .map_or("PATH", |(_, real)| real)
        .replace("kubectl", name);
    Err(Error::refused(
        not_binary,
        format!(
            "{} is {what}, so pinning it would not pin {name}",
            named.display()
        ),
    )
    .hint(format!(
        "install {name} itself if need be, and name the real binary: kubectl ceremony init {flag}{real}"
    )))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::safe_fs::fixture::{file, folder};

    #[test]
    fn a_binary_is_found_through_its_link_and_stand_ins_are_refused() {
        let (_guard, dir) = folder();
        let real = file(&dir, "kubectl-1.34", NATIVE_MAGIC[0], 0o755);
        symlink(&real, dir.join("kubectl")).unwrap();
        let found = find_kubectl(Some(&dir.join("kubectl"))).unwrap();
        assert_eq!(
            (found.path, found.digest),
            (real, Digest::of(NATIVE_MAGIC[0]))
        );

        let link_to = |name: &str| {
            let link = dir.join(format!("to-{name}"));
            symlink(file(&dir, name, NATIVE_MAGIC[0], 0o755), &link).unwrap();
            link
        };
        for (path, reason) in [
            (link_to("mise"), "shim"),
            (link_to("k3s"), "leads to k3s,"),
            (link_to("minikube-linux-amd64"), "leads to minikube,"),
            (file(&dir, "wrapper", "#!/bin/sh\n", 0o755), "a script"),
            (file(&dir, "empty", "", 0o755), "not a program"),
            (file(&dir, "open", NATIVE_MAGIC[0], 0o777), "everyone"),
        ] {
            let error = find_kubectl(Some(&path)).unwrap_err();
            assert!(
                error.message.contains(reason) && error.hint.is_some(),
                "{error}"
            );
        }
    }
}
