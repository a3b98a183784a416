//! The jobs of docs/ci.md, each on a runner of its own. `gh` and `curl` are stand-ins for the two services.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::PathBuf,
    process::Command,
};

use serde_json::Value;

use crate::{
    markdown::{Page, in_checkout},
    support::*,
};

const GH: &str = r#"#!/bin/sh
case "$1 $2" in
  "pr comment") cp "$5" "$SERVICE/comment.md" ;;
  "api repos/team/shop/commits/"*"/pulls") echo the-head ;;
  "run list") case "$*" in *"--commit the-head"*) echo 41 ;; esac ;;
  "run download") [ "$3" = 41 ] && cp "$SERVICE/shop.plan" . ;;
  *) exit 1 ;;
esac
"#;

const CURL: &str = r#"#!/bin/sh
for url; do :; done
case "$url" in
  */projects/1/merge_requests/7/notes) cp comment.md "$SERVICE/comment.md" ;;
  */projects/1/repository/commits/*/merge_requests) echo '[{"iid": 7}]' ;;
  */projects/1/jobs/artifacts/refs%2Fmerge-requests%2F7%2Fhead/raw/shop.plan?job=plan) cat "$SERVICE/shop.plan" ;;
  *) exit 22 ;;
esac
"#;

struct Pipeline {
    lab: Lab,
    /// The commands of the jobs `plan`, `apply` and `verify`.
    jobs: [String; 3],
    cluster_uid: String,
}

fn block(index: usize) -> String {
    Page::read("docs/ci.md").blocks.swap_remove(index).text
}

impl Pipeline {
    fn new(jobs: [String; 3]) -> Self {
        let lab = Lab::unpinned(&Plane::private());
        for (name, script) in [("bin/gh", GH), ("bin/curl", CURL)] {
            fs::set_permissions(lab.write(name, script), fs::Permissions::from_mode(0o755))
                .unwrap();
        }
        for tool in [
            program("kubectl"),
            assert_cmd::cargo::cargo_bin!("kubectl-ceremony").into(),
        ] {
            symlink(&tool, lab.path("bin").join(tool.file_name().unwrap())).unwrap();
        }
        // As GitLab leaves a file variable.
        fs::set_permissions(lab.path("kubeconfig"), fs::Permissions::from_mode(0o666)).unwrap();
        lab.kubectl("create namespace shop");
        let cluster_uid = lab
            .uid("namespace/kube-system")
            .as_str()
            .unwrap()
            .to_owned();
        Self {
            lab,
            jobs,
            cluster_uid,
        }
    }

    /// Runs `script` in a new home, with a checkout in which `k8s/FILE` holds that revision of the example.
    fn run(&self, script: &str, revision: &str, file: &str) -> (Run, PathBuf) {
        let lab = &self.lab;
        let home = tempfile::tempdir_in(lab.path("")).unwrap().keep();
        fs::create_dir_all(home.join("checkout/k8s")).unwrap();
        fs::copy(
            in_checkout(&format!("examples/shop/{revision}/shop.yaml")),
            home.join("checkout/k8s").join(file),
        )
        .unwrap();
        fs::write(
            home.join("checkout/policy.yaml"),
            "{schema: ceremony/policy/v1, source: {requireCleanGit: true}}\n",
        )
        .unwrap();
        let script = script.replace("-f k8s", "-f k8s --policy policy.yaml");
        let checkout = "git init -q; git add .; git -c user.name=ci -c user.email=ci@example.com commit -qm change
            GITHUB_SHA=$(git rev-parse HEAD); CI_COMMIT_SHA=$GITHUB_SHA; echo $GITHUB_SHA > ../commit";
        let mut shell = Command::new("bash");
        shell
            .args([
                "-euo",
                "pipefail",
                "-c",
                &format!("umask 022\n{checkout}\n{script}"),
            ])
            .current_dir(home.join("checkout"))
            .env_clear();
        shell.env(
            "PATH",
            format!("{}:{}", lab.path("bin").display(), system_path()),
        );
        shell
            .env("HOME", &home)
            .env("KUBECONFIG", home.join("kubeconfig"))
            .env("SERVICE", lab.path(""));
        shell
            .env("CONFIG", lab.read("kubeconfig"))
            .env("CLUSTER_UID", &self.cluster_uid);
        shell.envs(
            ["PLANNER", "DEPLOYER", "VERIFIER"]
                .map(|who| (format!("{who}_KUBECONFIG"), lab.path("kubeconfig"))),
        );
        shell.envs([
            ("GITHUB_REPOSITORY", "team/shop"),
            ("GITHUB_RUN_ID", "42"),
            ("PULL_REQUEST", "7"),
            ("API_TOKEN", "token"),
            ("CI_API_V4_URL", "https://gitlab.invalid/api/v4"),
            ("CI_DISPOSABLE_ENVIRONMENT", "true"),
            ("CI_PROJECT_ID", "1"),
            ("CI_PIPELINE_ID", "42"),
            ("CI_MERGE_REQUEST_IID", "7"),
        ]);
        (
            Running::start(shell).wait().never_says("example-password"),
            home,
        )
    }

    fn open_pull_request(&self, revision: &str) {
        let (run, home) = self.run(&self.jobs[0], revision, "shop.yaml");
        run.exits(0);
        fs::copy(home.join("checkout/shop.plan"), self.lab.path("shop.plan")).unwrap();
    }

    fn play(&self) {
        let ([_, apply, verify], lab) = (&self.jobs, &self.lab);
        self.open_pull_request("v1");
        self.run(apply, "v1", "shop.yaml").0.exits(0);
        self.open_pull_request("v2");
        assert!(lab.read("comment.md").contains(r#""hello" -> "welcome""#));

        self.run(apply, "v1", "shop.yaml")
            .0
            .exits(3)
            .says("its objects or its policy differ");
        let (merge, home) = self.run(apply, "v2", "renamed.yaml");
        merge
            .exits(0)
            .says(fs::read_to_string(home.join("commit")).unwrap().trim());
        assert_eq!(
            lab.get("configmap/settings -n shop")["data"]["greeting"],
            "welcome"
        );
        self.run(apply, "v2", "renamed.yaml")
            .0
            .exits(0)
            .says("Nothing to do");

        self.run(verify, "v2", "shop.yaml")
            .0
            .exits(0)
            .says("shop/shop");
        lab.kubectl("set env deployment/web DEBUG=1 -n shop");
        self.run(verify, "v2", "shop.yaml").0.exits(1).says("DEBUG");
    }
}

const JOBS: [&str; 3] = ["plan", "apply", "verify"];

fn lines<'a>(commands: impl Iterator<Item = &'a Value>) -> String {
    commands
        .filter_map(Value::as_str)
        .collect::<Vec<_>>()
        .join("\n")
}

#[test]
fn github_actions() {
    let workflow: Value = serde_yaml::from_str(&block(0)).unwrap();
    let commands = |job: &str| {
        lines(
            workflow["jobs"][job]["steps"]
                .as_array()
                .unwrap()
                .iter()
                .map(|step| &step["run"]),
        )
    };
    Pipeline::new(JOBS.map(commands)).play();
}

#[test]
fn gitlab_and_the_single_step() {
    let file: Value = serde_yaml::from_str(&block(1)).unwrap();
    let pipeline =
        Pipeline::new(JOBS.map(|job| lines(file[job]["script"].as_array().unwrap().iter())));
    pipeline.play();
    let step = format!(
        "export KUBECONFIG=$DEPLOYER_KUBECONFIG; kubectl ceremony init\n{}",
        block(2)
    );
    pipeline
        .run(&step, "v1", "shop.yaml")
        .0
        .exits(0)
        .says("generation 3");
}
