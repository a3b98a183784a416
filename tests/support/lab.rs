//! One test's workstation: a folder, a workspace, and a namespace and user of its own.

use std::{
    collections::BTreeMap,
    fs,
    io::{Seek, Write},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{
    Plane, Run, Running, launcher::write_launcher, program, run::words, system_path, variable,
    wait_until,
};

pub struct Lab {
    pub plane: Arc<Plane>,
    /// Also the name of the user that the plugin acts as, which is how the audit log tells tests apart.
    pub namespace: String,
    dir: TempDir,
    pins_launcher: bool,
}

fn unique(prefix: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    format!(
        "{prefix}{}-{}x",
        std::process::id(),
        NEXT.fetch_add(1, Ordering::SeqCst)
    )
}

impl Lab {
    /// On the shared control plane, with the launcher pinned. For kubectl itself, use `unpinned` and then `pinned`.
    pub fn new() -> Self {
        Self::on(&Plane::shared())
    }

    pub fn on(plane: &Arc<Plane>) -> Self {
        Self::unpinned(plane).pinned_like_others()
    }

    pub fn unpinned(plane: &Arc<Plane>) -> Self {
        let lab = Self::at(plane, unique("lab"));
        let namespace = json!({"metadata": {"name": lab.namespace}});
        let (status, answer) = plane.request("/api/v1/namespaces", Some(namespace));
        assert_eq!(status, 201, "{answer}");
        lab
    }

    /// Another workstation of the same user, with an empty workspace.
    pub fn elsewhere(&self) -> Self {
        let other = Self::at(&self.plane, self.namespace.clone());
        // A plan applies only where the same program is pinned.
        if self.pins_launcher {
            other.pinned_like_others()
        } else {
            other.pinned()
        }
    }

    fn at(plane: &Arc<Plane>, namespace: String) -> Self {
        let lab = Self {
            plane: plane.clone(),
            namespace,
            dir: tempfile::tempdir().unwrap(),
            pins_launcher: false,
        };
        fs::create_dir(lab.path("tmp")).unwrap();
        lab.write("kubeconfig", lab.kubeconfig_for(plane).to_string());
        lab
    }

    pub fn pinned(self) -> Self {
        self.ok(&format!("init --kubectl {}", program("kubectl").display()));
        self
    }

    /// Runs `init` as this lab's user, and pins kubectl's launcher.
    pub fn pinned_through_launcher(mut self) -> Self {
        self.pins_launcher = true;
        self.with_launcher_of(&program("kubectl"), || self.ok("init --kubectl launcher"));
        self
    }

    /// Pins the launcher of `helm`, `sops` or `oras`.
    pub fn pin_tool(&self, name: &str) {
        let program = variable(&format!("{}_BIN", name.to_uppercase())).join(name);
        self.with_launcher_of(&program, || {
            self.ok(&format!("init --tool {name}=launcher"))
        });
    }

    /// While `init` runs, the lab has a file named `launcher`.
    pub fn with_launcher_of(&self, program: &Path, init: impl FnOnce() -> Run) {
        write_launcher(program, &self.path("launcher"));
        init();
        fs::remove_file(self.path("launcher")).unwrap();
    }

    /// `init` takes as long as a deploy, so it runs once for each plane, and other labs get a copy of its result.
    pub(super) fn pinned_like_others(mut self) -> Self {
        self.pins_launcher = true;
        type Files = (PathBuf, Value, PathBuf);
        static PINS: Mutex<BTreeMap<(PathBuf, bool), Files>> = Mutex::new(BTreeMap::new());
        let server = self.read_json("kubeconfig")["clusters"][0]["cluster"]["server"].clone();
        let key = (
            self.plane.dir.clone(),
            server.as_str().unwrap().starts_with("https"),
        );
        let known = PINS.lock().unwrap().get(&key).cloned();
        let Some((pin_file, mut pin, copy)) = known else {
            let lab = self.pinned_through_launcher();
            let only = |folder| {
                lab.files(folder)
                    .remove(0)
                    .strip_prefix(lab.dir.path())
                    .unwrap()
                    .to_owned()
            };
            let pin = lab.read_json(only("workspace/pins").to_str().unwrap());
            PINS.lock().unwrap().insert(
                key,
                (only("workspace/pins"), pin, only("workspace/programs")),
            );
            return lab;
        };
        for folder in ["workspace/pins", "workspace/programs"] {
            fs::DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(self.path(folder))
                .unwrap();
        }
        pin["access"]["server"] = server;
        self.write(pin_file.to_str().unwrap(), pin.to_string());
        write_launcher(&program("kubectl"), &self.dir.path().join(copy));
        self
    }

    /// Context `lab`, in this lab's namespace and as its user, who may do anything.
    pub fn kubeconfig_for(&self, plane: &Plane) -> Value {
        let mut config: Value =
            serde_yaml::from_slice(&fs::read(plane.kubeconfig()).unwrap()).unwrap();
        config["contexts"][0]["context"]["namespace"] = json!(self.namespace);
        config["users"][0]["user"]["as"] = json!(self.namespace);
        config["users"][0]["user"]["as-groups"] = json!(["system:masters"]);
        config
    }

    pub fn edit_kubeconfig(&self, edit: impl FnOnce(&mut Value)) {
        let mut config = self.read_json("kubeconfig");
        edit(&mut config);
        self.write("kubeconfig", config.to_string());
    }

    /// Leaves the user with `admin` on the namespace and nothing else.
    pub fn demote(&self) {
        self.kubectl(&format!(
            "create rolebinding admin --clusterrole admin --user {}",
            self.namespace
        ));
        self.edit_kubeconfig(|config| config["users"][0]["user"]["as-groups"] = json!([]));
        let can = format!("auth can-i create configmaps --as {}", self.namespace);
        wait_until("the role is in force", || {
            self.try_kubectl(&can).code == Some(0)
        });
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn read_json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// The files of one of this lab's folders, such as `workspace/journals`, in order of name.
    pub fn files(&self, folder: &str) -> Vec<PathBuf> {
        let mut files: Vec<PathBuf> = fs::read_dir(self.path(folder))
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect();
        files.sort();
        files
    }

    /// The plugin, in this lab's folder and a cleared environment.
    pub fn command(&self, line: &str) -> Command {
        self.command_of(assert_cmd::cargo::cargo_bin!("kubectl-ceremony"), line)
    }

    /// The same for another build of it.
    pub fn command_of(&self, build: &Path, line: &str) -> Command {
        let mut command = Command::new(build);
        command
            .args(words(line))
            .current_dir(self.dir.path())
            .stdin(Stdio::null())
            .env_clear();
        command
            .env("PATH", system_path())
            .env("HOME", self.path("home"))
            .env("TMPDIR", self.path("tmp"));
        command
            .env("KUBECONFIG", self.path("kubeconfig"))
            .env("CEREMONY_DIR", self.path("workspace"));
        command
    }

    pub fn start(&self, line: &str) -> Running {
        Running::start(self.command(line))
    }

    pub fn run(&self, line: &str) -> Run {
        self.start(line).wait()
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> Run {
        self.run(line).exits(0)
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.ok(&format!("{line} -o json")).json()
    }

    /// `deploy web --yes` of these manifests.
    pub fn deploy(&self, manifests: &str, flags: &str) -> Run {
        self.write("app.yaml", manifests);
        self.run(&format!("deploy web -f app.yaml --yes {flags}"))
    }

    /// Saves the plan of release `web` for these manifests, and returns its file's name.
    #[track_caller]
    pub fn plan(&self, manifests: &str, flags: &str) -> String {
        self.write("app.yaml", manifests);
        let name = format!("{}.plan", unique("p"));
        self.ok(&format!("deploy web -f app.yaml --out {name} {flags}"));
        name
    }

    fn kubectl_command(&self, line: &str) -> Command {
        let mut command = Command::new(program("kubectl"));
        command
            .env_clear()
            .env("KUBECONFIG", self.plane.kubeconfig())
            .env("KUBECACHEDIR", self.path("kubecache"));
        // It ends too soon for collecting garbage to be worth the time.
        command.env("GOGC", "off");
        // As for the plugin's own children, this shortens its start.
        command.env("LC_MESSAGES", "fr_FR.UTF-8");
        command
            .args(["-n", &self.namespace])
            .args(words(line))
            .current_dir(self.dir.path())
            .stdin(Stdio::null());
        command
    }

    /// Plain kubectl, as somebody else.
    pub fn try_kubectl(&self, line: &str) -> Run {
        Running::start(self.kubectl_command(line)).wait()
    }

    #[track_caller]
    pub fn kubectl(&self, line: &str) -> String {
        self.try_kubectl(line).exits(0).stdout
    }

    #[track_caller]
    pub fn kubectl_with(&self, line: &str, stdin: &str) -> String {
        let (mut command, mut input) = (self.kubectl_command(line), tempfile::tempfile().unwrap());
        input
            .write_all(stdin.as_bytes())
            .and_then(|()| input.rewind())
            .unwrap();
        command.stdin(input);
        Running::start(command).wait().exits(0).stdout
    }

    /// An object, with its managers, or null.
    #[track_caller]
    pub fn get(&self, object: &str) -> Value {
        if let Some(path) = self.path_of_common(object) {
            return match self.plane.request(&path, None) {
                (200, found) => found,
                (404, status) if status["details"]["name"].is_string() => Value::Null,
                (_, status) => panic!("{object}: {status}"),
            };
        }
        let text = self.kubectl(&format!(
            "get {object} -o json --show-managed-fields --ignore-not-found"
        ));
        if text.is_empty() {
            Value::Null
        } else {
            serde_json::from_str(&text).unwrap()
        }
    }

    /// Where a `kind/name` of the commonest kinds is, which saves starting a kubectl to read it.
    fn path_of_common(&self, object: &str) -> Option<String> {
        let (kind, name) = object.split_once('/')?;
        let (api, resource) = match kind {
            _ if name.contains(' ') => return None,
            "cm" | "configmap" => ("api/v1", "configmaps"),
            "secret" => ("api/v1", "secrets"),
            "svc" | "service" => ("api/v1", "services"),
            "deploy" | "deployment" => ("apis/apps/v1", "deployments"),
            "job" => ("apis/batch/v1", "jobs"),
            _ => return None,
        };
        let namespace = &self.namespace;
        Some(format!("/{api}/namespaces/{namespace}/{resource}/{name}"))
    }

    pub fn uid(&self, object: &str) -> Value {
        self.get(object)["metadata"]["uid"].clone()
    }

    /// The plugin's requests during `work`, by the API server's own audit log.
    pub fn requests<T>(&self, work: impl FnOnce() -> T) -> (T, Vec<Value>) {
        let offset = fs::metadata(self.plane.audit_log()).unwrap().len();
        let result = work();
        // An event is logged after its reply, so wait for one that is known to come later.
        let marker = unique("marker");
        self.plane
            .request(&format!("/api/v1/namespaces/{marker}"), None);
        wait_until("the audit log has caught up", || {
            !self.plane.events(offset, &marker).is_empty()
        });
        let mut events = self.plane.events(offset, &self.namespace);
        events.retain(|event| {
            event["impersonatedUser"]["username"] == self.namespace
                && event["stage"] == "ResponseComplete"
        });
        (result, events)
    }

    /// Its attempts to write, as `verb resource/name`. Dry runs and reviews store nothing.
    pub fn writes<T>(&self, work: impl FnOnce() -> T) -> (T, Vec<String>) {
        let (result, events) = self.requests(work);
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let is_write = |event: &&Value| {
            !["get", "list", "watch"].contains(&&*text(&event["verb"]))
                && !text(&event["requestURI"]).contains("dryRun=All")
                && !text(&event["objectRef"]["resource"]).starts_with("selfsubject")
        };
        let describe = |event: &Value| {
            format!(
                "{} {}/{}",
                text(&event["verb"]),
                text(&event["objectRef"]["resource"]),
                text(&event["objectRef"]["name"])
            )
        };
        (
            result,
            events.iter().filter(is_write).map(describe).collect(),
        )
    }

    #[track_caller]
    pub fn writes_nothing<T>(&self, work: impl FnOnce() -> T) -> T {
        let (result, writes) = self.writes(work);
        assert!(writes.is_empty(), "it wrote: {writes:?}");
        result
    }

    /// Leaves only the workspaces with locks and plans, as for a release that does not store them.
    pub fn purge_stored(&self) {
        self.kubectl("delete secrets -l kubectl-ceremony/record");
    }

    /// Exit 3 with this error code, and nothing written.
    #[track_caller]
    pub fn refuses(&self, line: &str, code: &str) -> Run {
        let run = self
            .writes_nothing(|| self.run(&format!("{line} -o json")))
            .exits(3);
        assert_eq!(run.json()["error"]["code"], code, "{run}");
        run
    }

    /// Exports the release's history, audits it as a chain, and returns its outcomes in order.
    #[track_caller]
    pub fn audited_outcomes(&self, release: &str) -> Vec<String> {
        let folder = unique("export");
        self.ok(&format!("history {release} --export {folder}"));
        let audit = self.json(&format!("audit {folder}"));
        audit["receipts"]
            .as_array()
            .unwrap()
            .iter()
            .map(|receipt| receipt["outcome"].as_str().unwrap().into())
            .collect()
    }
}
