//! The scripts that fetch what the tests need, and start Kubernetes. Downloads come from a server on loopback.
#![cfg(target_os = "linux")]

use std::{
    collections::HashMap,
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Command, Output},
    thread,
};

use sha2::{Digest, Sha256};
use tempfile::TempDir;

const PROGRAMS: [&str; 5] = [
    "kubectl",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubelet",
];
const ARCHITECTURE: &str = if cfg!(target_arch = "aarch64") {
    "arm64"
} else {
    "amd64"
};

type Site = HashMap<String, Vec<u8>>;

fn script(name: &str) -> Command {
    Command::new(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("scripts")
            .join(name),
    )
}

#[track_caller]
fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap().trim_end().into()
}

#[track_caller]
fn assert_fails(output: &Output, cause: &str) {
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        !output.status.success() && output.stdout.is_empty() && stderr.contains(cause),
        "{cause}: {stderr}"
    );
}

/// The layout of the two projects' downloads. Each program's content is its name.
fn release_site() -> Site {
    let mut site = Site::new();
    for program in PROGRAMS {
        let path = format!("/k8s/v1.2.3/bin/linux/{ARCHITECTURE}/{program}");
        site.insert(
            format!("{path}.sha256"),
            format!("{:x}", Sha256::digest(program)).into(),
        );
        site.insert(path, program.into());
    }
    let (scratch, folder) = (
        TempDir::new().unwrap(),
        format!("etcd-v3.5.21-linux-{ARCHITECTURE}"),
    );
    fs::create_dir(scratch.path().join(&folder)).unwrap();
    fs::write(scratch.path().join(&folder).join("etcd"), "etcd").unwrap();
    let archive = Command::new("tar")
        .current_dir(&scratch)
        .args(["-czf", "-", &folder])
        .output()
        .unwrap()
        .stdout;
    let sums = format!(
        "{:064}  etcd-v3.5.21-darwin-amd64.zip\n{:x}  {folder}.tar.gz\n",
        0,
        Sha256::digest(&archive)
    );
    site.insert("/etcd/v3.5.21/SHA256SUMS".into(), sums.into());
    site.insert(format!("/etcd/v3.5.21/{folder}.tar.gz"), archive);
    site
}

fn serve(site: Site) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let body = head
                .first()
                .and_then(|line| site.get(line.split(' ').nth(1)?));
            let (status, body) = body.map_or(("404 Not Found", &[][..]), |body| ("200 OK", body));
            write!(
                stream,
                "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                body.len()
            )
            .unwrap();
            stream.write_all(body).unwrap();
        }
    });
    url
}

fn download(site: Site, cache: &TempDir) -> Command {
    let url = serve(site);
    let mut command = script("k8s-bin");
    command
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("XDG_CACHE_HOME", cache.path());
    command
        .env("K8S_SOURCE", "download")
        .env("K8S_VERSION", "1.2.3");
    command
        .env("K8S_RELEASE_URL", format!("{url}/k8s"))
        .env("ETCD_RELEASE_URL", format!("{url}/etcd"));
    command
}

fn entries(cache: &TempDir) -> usize {
    fs::read_dir(cache.path().join("kubectl-ceremony"))
        .unwrap()
        .count()
}

#[test]
fn downloads_are_cached_once_even_side_by_side() {
    let cache = TempDir::new().unwrap();
    let runs = [(); 3]
        .map(|()| download(release_site(), &cache))
        .map(|mut run| thread::spawn(move || stdout(&mut run)));
    let [folder, others @ ..] = runs.map(|run| run.join().unwrap());
    assert_eq!(others, [folder.as_str(); 2]);
    assert_eq!(entries(&cache), 2, "one link and one folder");
    for program in PROGRAMS.into_iter().chain(["etcd"]) {
        assert_eq!(
            fs::read_to_string(Path::new(&folder).join(program)).unwrap(),
            program
        );
    }
    assert_eq!(
        stdout(&mut download(Site::new(), &cache)),
        folder,
        "the second run needs no server"
    );
    assert_eq!(
        stdout(download(Site::new(), &TempDir::new().unwrap()).env("K8S_BIN", &folder)),
        folder
    );
}

#[test]
fn a_bad_download_is_refused_and_leaves_nothing() {
    for (suffix, served, cause) in [
        (
            "/kube-apiserver",
            Some("tampered"),
            "checksum mismatch for kube-apiserver",
        ),
        ("/kubectl.sha256", Some(""), "checksum mismatch for kubectl"),
        (".tar.gz", Some("tampered"), "checksum mismatch for etcd"),
        ("/SHA256SUMS", Some(""), "checksum mismatch for etcd"),
        ("/kubelet.sha256", None, "could not download"),
    ] {
        let (cache, mut site) = (TempDir::new().unwrap(), release_site());
        let path = site
            .keys()
            .find(|path| path.ends_with(suffix))
            .unwrap()
            .clone();
        site.remove(&path);
        site.extend(served.map(|body| (path, body.into())));
        assert_fails(&download(site, &cache).output().unwrap(), cause);
        assert_eq!(entries(&cache), 0);
    }
}

#[test]
fn the_tests_fail_without_a_cluster() {
    let empty = TempDir::new().unwrap();
    assert_fails(
        &script("test")
            .arg("--version")
            .env("K8S_BIN", empty.path())
            .output()
            .unwrap(),
        "K8S_BIN has no kubectl",
    );
}

/// A script on a machine whose PATH has only the base system and these programs: no conda client, and nothing cached.
fn on_bare_machine(name: &str, machine: &TempDir, programs: &[&str]) -> Command {
    let base =
        "bash cat chmod cut dirname grep gzip ln mkdir mktemp mv rm sed sha256sum tar tr uname";
    let bin = machine.path().join("bin");
    stdout(
        script("link-tools")
            .arg(&bin)
            .args(base.split(' '))
            .args(programs),
    );
    let mut command = script(name);
    command
        .env_clear()
        .env("PATH", bin)
        .env("XDG_CACHE_HOME", machine.path())
        .env("MICROMAMBA_RELEASE_URL", serve(Site::new()))
        .env("TMPDIR", machine.path());
    command
}

#[test]
fn every_program_that_cannot_be_fetched_is_named_before_anything_starts() {
    let present = ["cc", "curl", "git", "jq", "prlimit", "script"];
    let machine = TempDir::new().unwrap();
    let output = on_bare_machine("test", &machine, &present)
        .output()
        .unwrap();
    assert_fails(
        &output,
        "could not be fetched: cargo docker-registry openssl python3 ssh-keygen.",
    );
    let output = on_bare_machine("demo", &machine, &present)
        .output()
        .unwrap();
    assert_fails(&output, "could not be fetched: cargo openssl.");
}

#[test]
fn micromamba_is_downloaded_where_there_is_no_conda() {
    // It stands in for `micromamba create --yes --quiet --prefix FOLDER … jq`.
    let client = "#!/bin/sh\nmkdir -p $5/bin && echo $9 > $5/bin/jq && chmod 755 $5/bin/jq\n";
    let platform = std::env::consts::ARCH.replace("x86_64", "64");
    let path = format!("/2.9.0-0/micromamba-linux-{platform}");
    let link = |machine: &TempDir, served: &str| {
        let sum = format!("{:x}\n", Sha256::digest(client));
        let site = Site::from([
            (path.clone(), served.into()),
            (format!("{path}.sha256"), sum.into()),
        ]);
        let mut command = on_bare_machine("link-tools", machine, &["curl"]);
        command
            .env("MICROMAMBA_RELEASE_URL", serve(site))
            .arg(machine.path().join("tools"))
            .arg("jq");
        command
    };
    let machine = TempDir::new().unwrap();
    let refused = link(&machine, "tampered").output().unwrap();
    assert_fails(&refused, "checksum mismatch for micromamba");
    assert_fails(&refused, "could not be fetched: jq.");
    assert_eq!(entries(&machine), 0);
    stdout(&mut link(&machine, client));
    assert_eq!(
        fs::read_to_string(machine.path().join("tools/jq")).unwrap(),
        "jq\n"
    );
}

#[test]
fn helm_is_downloaded_where_there_is_no_conda() {
    let (machine, folder) = (TempDir::new().unwrap(), format!("linux-{ARCHITECTURE}"));
    fs::create_dir(machine.path().join(&folder)).unwrap();
    fs::write(machine.path().join(&folder).join("helm"), "helm").unwrap();
    let archive = Command::new("tar")
        .current_dir(&machine)
        .args(["-czf", "-", &folder])
        .output()
        .unwrap()
        .stdout;
    let name = format!("helm-v4.2.0-{folder}.tar.gz");
    let sum = format!("{:x}  {name}\n", Sha256::digest(&archive));
    let fetch = |served: &[u8]| {
        let site = Site::from([
            (format!("/{name}"), served.into()),
            (format!("/{name}.sha256sum"), sum.clone().into()),
        ]);
        let mut command = on_bare_machine("helm-bin", &machine, &["curl"]);
        command.env("HELM_RELEASE_URL", serve(site));
        command
    };
    let refused = fetch(b"tampered").output().unwrap();
    assert_fails(&refused, "checksum mismatch for helm");
    assert_fails(&refused, "set HELM_BIN");
    assert_eq!(
        fs::read_to_string(Path::new(&stdout(&mut fetch(&archive))).join("helm")).unwrap(),
        "helm"
    );
}

fn git_in(folder: &Path, line: &str) -> String {
    let mut git = Command::new("git");
    git.env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .current_dir(folder);
    stdout(
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"])
            .args(line.split(' ')),
    )
}

/// They share a build folder, where cargo would by default take one for the other.
#[test]
fn a_commit_and_the_checkout_each_get_their_own_program() {
    let (checkout, cache) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let root = checkout.path();
    let run = |program: &Path, arguments: &[&str]| {
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(root)
            .env_remove("CARGO_TARGET_DIR");
        stdout(
            command
                .env("XDG_CACHE_HOME", cache.path())
                .env("CARGO_HOME", cache.path()),
        )
    };
    let make_it_print = |word: &str| {
        fs::write(
            root.join("src/main.rs"),
            format!("fn main() {{ print!({word:?}) }}"),
        )
    };
    run(
        "cp".as_ref(),
        &["-R", concat!(env!("CARGO_MANIFEST_DIR"), "/scripts"), "."],
    );
    run(
        "cargo".as_ref(),
        &["init", "--name", "sample", "--vcs", "git"],
    );
    run("cargo".as_ref(), &["generate-lockfile"]);
    for word in ["first", "second"] {
        make_it_print(word).unwrap();
        git_in(root, "add Cargo.toml Cargo.lock src");
        git_in(root, &format!("commit -qm {word}"));
    }
    make_it_print("edited").unwrap();
    for (commit, word) in [("HEAD~1", "first"), ("HEAD", "second")] {
        let built = run(&root.join("scripts/build-commit"), &[commit]);
        assert_eq!(run(&Path::new(&built).join("sample"), &[]), word);
        assert_eq!(run("cargo".as_ref(), &["run"]), "edited");
    }
}

#[test]
fn a_commit_that_the_clone_lacks_is_an_error_that_says_why() {
    let folder = TempDir::new().unwrap();
    let git = |line: &str| git_in(folder.path(), line);
    git("init -q full");
    git("-C full commit -q --allow-empty -m first");
    let first = git("-C full rev-parse HEAD");
    git("-C full commit -q --allow-empty -m second");
    git("clone -q --no-local --depth 1 full shallow");
    let build = |clone: &str, commit: &str| {
        let mut build = script("build-commit");
        build
            .env("GIT_DIR", folder.path().join(clone).join(".git"))
            .arg(commit)
            .output()
            .unwrap()
    };
    assert_fails(&build("shallow", &first), "git fetch --unshallow");
    assert_fails(&build("full", "0123456"), "has no commit 0123456");
    assert_fails(&build("unpacked", &first), "use a clone");
}

struct ControlPlane(TempDir);

impl ControlPlane {
    fn command(&self, verb: &str) -> Command {
        let mut command = script("control-plane");
        command.arg(verb).arg(self.0.path());
        command
    }

    fn process(&self, name: &str) -> PathBuf {
        Path::new("/proc").join(
            fs::read_to_string(self.0.path().join(format!("{name}.pid")))
                .unwrap()
                .trim(),
        )
    }
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        let _ = self.command("down").output();
    }
}

#[test]
fn a_restarted_api_server_keeps_its_address_and_data() {
    let programs = std::env::var_os("K8S_BIN")
        .expect("K8S_BIN must name the Kubernetes programs: run scripts/test");
    let plane = ControlPlane(TempDir::new().unwrap());
    let kubeconfig = stdout(&mut plane.command("up"));
    let kubectl = |arguments: &str| {
        let mut kubectl = Command::new(Path::new(&programs).join("kubectl"));
        stdout(
            kubectl
                .env_clear()
                .env("HOME", plane.0.path())
                .env("KUBECONFIG", &kubeconfig)
                .args(arguments.split(' ')),
        )
    };
    let running = |process: &PathBuf| {
        fs::read(process.join("cmdline")).is_ok_and(|arguments| !arguments.is_empty())
    };
    let uid = kubectl("create configmap kept -o jsonpath={.metadata.uid}");
    assert_fails(&plane.command("up").output().unwrap(), "already running");

    let first = plane.process("apiserver");
    stdout(&mut plane.command("restart-apiserver"));
    assert!(!running(&first));
    assert_eq!(
        kubectl("get configmap kept -o jsonpath={.metadata.uid}"),
        uid
    );

    let processes = ["etcd", "apiserver", "controller-manager"].map(|name| plane.process(name));
    assert!(processes.iter().all(running));
    stdout(&mut plane.command("down"));
    assert!(!processes.iter().any(running));
}
