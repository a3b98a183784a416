//! A real image registry on loopback, and images to put in it.

use std::{
    fs,
    net::{TcpListener, TcpStream},
    path::PathBuf,
    process::Command,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::{Lab, Run, Running, run::words, system_path, variable, wait_until};

pub const REGISTRY_PASSWORD: &str = "registry-password";
/// The password above, as `htpasswd -B` would store it.
const HTPASSWD: &str = "carrier:$2b$04$abcdefghijklmnopqrstuuvMfIFKvu0UMo4ROgipiW53f9qa5YK3q\n";

/// Starts a server, which `command` sets up for a free port on loopback.
pub fn server(command: impl Fn(u16) -> Command) -> (Running, String) {
    for _ in 0..3 {
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let mut command = command(address.port());
        command.env_clear().env("PATH", system_path());
        let mut running = Running::start(command);
        wait_until("the server listens", || {
            TcpStream::connect(address).is_ok() || running.has_ended()
        });
        // Otherwise another test has taken the port meanwhile.
        if !running.has_ended() {
            return (running, address.to_string());
        }
    }
    panic!("the server does not start");
}

pub fn sha256(bytes: &[u8]) -> String {
    format!("sha256:{:x}", Sha256::digest(bytes))
}

/// Bytes that do not compress, and are the same for the same seed.
pub fn noise(seed: u64, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

#[derive(Clone, Copy)]
pub enum Flavour {
    Oci,
    Docker,
}

impl Flavour {
    /// Of an index, a manifest, a configuration and a layer.
    fn media_types(self) -> [String; 4] {
        match self {
            Self::Oci => [
                "index.v1+json",
                "manifest.v1+json",
                "config.v1+json",
                "layer.v1.tar",
            ]
            .map(|it| format!("application/vnd.oci.image.{it}")),
            Self::Docker => [
                "distribution.manifest.list.v2+json",
                "distribution.manifest.v2+json",
                "container.image.v1+json",
                "image.rootfs.diff.tar.gzip",
            ]
            .map(|it| format!("application/vnd.docker.{it}")),
        }
    }
}

pub struct Registry {
    pub address: String,
    pub server: Running,
    dir: TempDir,
    is_guarded: bool,
}

impl Registry {
    pub fn plain() -> Self {
        Self::start(false)
    }

    /// With a certificate from an authority of its own, and a password.
    pub fn guarded() -> Self {
        Self::start(true)
    }

    fn start(is_guarded: bool) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let path = |name: &str| dir.path().join(name);
        let mut config = json!({"version": "0.1", "storage": {"filesystem": {"rootdirectory": path("data")}}, "log": {"level": "error"}});
        if is_guarded {
            let mut openssl = Command::new("openssl");
            let line = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=registry -addext subjectAltName=IP:127.0.0.1 -keyout key -out ca";
            openssl.args(words(line)).current_dir(&dir);
            Running::start(openssl).wait().exits(0);
            fs::write(path("htpasswd"), HTPASSWD).unwrap();
            config["http"]["tls"] = json!({"certificate": path("ca"), "key": path("key")});
            config["auth"] = json!({"htpasswd": {"realm": "registry", "path": path("htpasswd")}});
        }
        let (server, address) = server(|port| {
            let mut config = config.clone();
            config["http"]["addr"] = format!("127.0.0.1:{port}").into();
            fs::write(path("config.yaml"), config.to_string()).unwrap();
            let mut registry = Command::new("docker-registry");
            registry.arg("serve").arg(path("config.yaml"));
            registry
        });
        let auth = STANDARD.encode(format!("carrier:{REGISTRY_PASSWORD}"));
        fs::write(
            path("config.json"),
            json!({"auths": {&address: {"auth": auth}}}).to_string(),
        )
        .unwrap();
        Self {
            address,
            server,
            dir,
            is_guarded,
        }
    }

    /// `ca` is its authority, and `config.json` has the password.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// What the plugin and oras need to reach it.
    pub fn flags(&self) -> String {
        match self.is_guarded {
            true => format!(
                "--ca-file {} --registry-config {}",
                self.path("ca").display(),
                self.path("config.json").display()
            ),
            false => "--plain-http".into(),
        }
    }

    /// Where it keeps a blob or a manifest.
    pub fn stored(&self, digest: &str) -> PathBuf {
        self.path(&format!(
            "data/docker/registry/v2/blobs/sha256/{}/{}/data",
            &digest[7..9],
            &digest[7..]
        ))
    }

    pub fn is_empty(&self) -> bool {
        !self.path("data/docker").exists()
    }

    /// Runs oras or cosign with this registry's authority and password.
    pub fn client(&self, lab: &Lab, program: &str, line: &str) -> Run {
        let mut command = lab.command_of(&variable("ORAS_BIN").join(program), line);
        command
            .env("DOCKER_CONFIG", self.dir.path())
            .env("SSL_CERT_FILE", self.path("ca"))
            .env("COSIGN_PASSWORD", "");
        Running::start(command).wait()
    }

    pub fn digest_of(&self, lab: &Lab, name: &str) -> Option<String> {
        let run = self.client(
            lab,
            "oras",
            &format!("resolve {} {}/{name}", self.flags(), self.address),
        );
        (run.code == Some(0)).then(|| run.stdout.trim().into())
    }

    fn put_blob(&self, repository: &str, media_type: &str, bytes: &[u8]) -> Value {
        let begun = ureq::post(format!(
            "http://{}/v2/{repository}/blobs/uploads/",
            self.address
        ))
        .send_empty()
        .unwrap();
        let place = begun.headers()["location"].to_str().unwrap();
        ureq::put(format!("{place}&digest={}", sha256(bytes)))
            .send(bytes)
            .unwrap();
        json!({"mediaType": media_type, "digest": sha256(bytes), "size": bytes.len()})
    }

    /// With an indentation that no tool would choose, so that any rewriting changes the digest.
    fn put_manifest(&self, repository: &str, tag: Option<&str>, manifest: &Value) -> Value {
        let (bytes, media_type) = (
            format!("{manifest:#}\n\n"),
            manifest["mediaType"].as_str().unwrap(),
        );
        let digest = sha256(bytes.as_bytes());
        let url = format!(
            "http://{}/v2/{repository}/manifests/{}",
            self.address,
            tag.unwrap_or(&digest)
        );
        ureq::put(url)
            .content_type(media_type)
            .send(&bytes)
            .unwrap();
        json!({"mediaType": media_type, "digest": digest, "size": bytes.len()})
    }

    /// Puts `REPOSITORY:TAG` in a plain registry, as an index for amd64 and arm64. Returns its digest, and then theirs.
    pub fn put(&self, name: &str, flavour: Flavour, layers: &[&[u8]]) -> [String; 3] {
        let (repository, tag) = name.split_once(':').unwrap();
        let [index_type, manifest_type, config_type, layer_type] = flavour.media_types();
        let layers: Vec<Value> = layers
            .iter()
            .map(|it| self.put_blob(repository, &layer_type, it))
            .collect();
        let ids: Vec<&Value> = layers.iter().map(|it| &it["digest"]).collect();
        let children = ["amd64", "arm64"].map(|architecture| {
            let config = json!({"os": "linux", "architecture": architecture, "rootfs": {"type": "layers", "diff_ids": ids}});
            let config = self.put_blob(repository, &config_type, config.to_string().as_bytes());
            let manifest = json!({"schemaVersion": 2, "mediaType": manifest_type, "config": config, "layers": layers});
            let mut child = self.put_manifest(repository, None, &manifest);
            child["platform"] = json!({"os": "linux", "architecture": architecture});
            child
        });
        let index = self.put_manifest(
            repository,
            Some(tag),
            &json!({"schemaVersion": 2, "mediaType": index_type, "manifests": children}),
        );
        [&index, &children[0], &children[1]].map(|it| it["digest"].as_str().unwrap().into())
    }

    /// Signs `REPOSITORY@DIGEST` with the lab's `cosign.key`, under a `.sig` tag or else as a referrer.
    pub fn sign(&self, lab: &Lab, name: &str, with_a_tag: bool) {
        if !lab.path("cosign.key").exists() {
            self.client(lab, "cosign", "generate-key-pair").exits(0);
        }
        let offline = "--key cosign.key --tlog-upload=false --use-signing-config=false --yes";
        let line = format!(
            "sign {offline} --new-bundle-format={} {}/{name}",
            !with_a_tag, self.address
        );
        self.client(lab, "cosign", &line).exits(0);
    }

    pub fn verify(&self, lab: &Lab, name: &str, with_a_tag: bool) -> Run {
        let line = format!(
            "verify --key cosign.pub --insecure-ignore-tlog --new-bundle-format={} {}/{name}",
            !with_a_tag, self.address
        );
        self.client(lab, "cosign", &line)
    }
}

impl Lab {
    pub fn with_oras(self) -> Self {
        self.pin_tool("oras");
        self
    }
}
