//! Charts through `helm template`, with their hooks.

use super::*;

fn hook(name: &str, events: &str, weight: i32) -> String {
    format!("{name}, annotations: {{helm.sh/hook: '{events}', helm.sh/hook-weight: '{weight}'}}")
}

/// Runs `line` and stands in for the kubelet: each named Job's new pod is ended, in turn, with this phase.
pub(super) fn with_jobs(lab: &Lab, line: &str, jobs: &[(&str, &str)]) -> (Run, Vec<String>) {
    lab.writes(|| {
        let mut running = lab.start(line);
        for (job, phase) in jobs {
            let pending =
                format!("get pods -l job-name={job} --field-selector status.phase=Pending -o name");
            let mut pod = String::new();
            wait_until("the Job has a pod", || {
                pod = lab.kubectl(&pending);
                !pod.is_empty() || running.has_ended()
            });
            if !pod.is_empty() {
                let status = json!({"status": {"phase": phase}});
                lab.kubectl(&format!(
                    "patch {} --subresource=status --type=merge -p {status}",
                    pod.trim()
                ));
            }
        }
        running.wait()
    })
}

#[test]
fn a_chart_is_piped_in_and_its_hooks_fire_on_their_own_occasions() {
    let lab = Lab::new();
    let templates = [
        configmap("app", "{{ .Values.v }}"),
        configmap(
            &hook("a-heavy", "pre-install,pre-upgrade", 5),
            "{{ .Values.v }}",
        ),
        configmap(
            &hook("b-light", "pre-install,pre-upgrade", -5),
            "{{ .Values.v }}",
        ),
        secret(
            &hook("password", "pre-install", 0),
            "{{ .Values.v }}-s3cr3t",
        ),
        configmap(
            &hook("both", "post-install,pre-upgrade", 9),
            "{{ .Values.v }}",
        ),
        configmap(&hook("upgraded", "post-upgrade", 0), "{{ .Values.v }}"),
        job(&hook("smoke", "test", 0), "1", ""),
    ];
    lab.write(
        "chart/Chart.yaml",
        "apiVersion: v2\nname: chart\nversion: 1.0.0\n",
    );
    lab.write("chart/templates/all.yaml", templates.concat());
    let deploy = |v: u8| {
        let render = format!(
            "{} template web chart --set v={v}",
            helm_program().display()
        );
        lab.writes(|| shell(&lab, &format!("{render} | \"$0\" deploy web -f - --yes")).exits(0))
    };
    let (run, writes) = deploy(1);
    run.says("smoke is left out")
        .says("upgraded: this Helm hook does not fire on install");
    assert_eq!(
        applied(&writes),
        ["b-light", "password", "a-heavy", "app", "both"]
    );
    assert_eq!(deploy(1).1, [""; 0], "the same lock again is no upgrade");
    let password = lab.get("secret/password");
    assert_eq!(
        applied(&deploy(2).1),
        ["b-light", "a-heavy", "both", "app", "upgraded"]
    );
    assert_eq!(deploy(2).1, [""; 0]);
    assert_eq!(
        lab.get("secret/password"),
        password,
        "an install hook is neither rewritten nor retired"
    );
    assert_eq!(
        applied(&lab.writes(|| lab.ok("rollback web --yes")).1),
        ["app"]
    );
    lab.ok("verify web");

    let unknown = job(&hook("cleanup", "on-delete", 0), "1", "");
    lab.deploy(&unknown, "")
        .exits(2)
        .says("app.yaml:2")
        .says("on-delete");
}

#[test]
fn a_hook_job_runs_once_for_each_lock_and_holds_back_the_release_when_it_fails() {
    let lab = Lab::new();
    let write = |value: &str, tag: &str| {
        let migrate = job(
            &hook("migrate", "pre-install,pre-upgrade", 0),
            tag,
            "backoffLimit: 0,",
        );
        lab.write("app.yaml", configmap("app", value) + &migrate);
    };
    let deploy = |phase| with_jobs(&lab, "deploy web -f app.yaml --yes", &[("migrate", phase)]);
    write("1", "1");
    let (run, writes) = deploy("Succeeded");
    run.exits(0);
    assert_eq!(applied(&writes), ["migrate", "app"]);
    lab.writes_nothing(|| lab.ok("deploy web -f app.yaml --yes"));

    write("2", "changed");
    let (run, writes) = deploy("Failed");
    run.exits(4).says("1 to replace");
    assert_eq!(applied(&writes), ["migrate"]);

    lab.kubectl("delete job/migrate --cascade=foreground");
    write("2", "2");
    lab.run("deploy web -f app.yaml --yes --timeout 1s")
        .exits(4)
        .says("Job.batch/migrate");
    write("2", "3");
    lab.refuses("deploy web -f app.yaml --out next.plan", "hook_running")
        .says("--replace");
    write("2", "2");
    let (run, writes) = deploy("Succeeded");
    run.exits(0);
    assert_eq!(
        applied(&writes),
        ["app"],
        "the run that had begun is awaited"
    );
}

#[test]
fn a_retry_still_runs_the_hook_that_the_failed_attempt_never_reached() {
    let lab = Lab::new();
    let hooks = job(&hook("before", "pre-upgrade", 0), "1", "backoffLimit: 0,")
        + &job(&hook("after", "post-install,post-upgrade", 0), "1", "");
    let deploy = |value: &str, jobs: &[(&str, &str)]| {
        lab.write("app.yaml", configmap("app", value) + &hooks);
        with_jobs(&lab, "deploy web -f app.yaml --yes", jobs)
    };
    deploy("1", &[("after", "Succeeded")]).0.exits(0);
    deploy("2", &[("before", "Failed")]).0.exits(4);
    let (run, writes) = deploy("2", &[("before", "Succeeded"), ("after", "Succeeded")]);
    run.exits(0);
    assert_eq!(applied(&writes), ["before", "app", "after"]);
}

#[test]
fn a_hook_pod_has_to_end_before_the_release_goes_on() {
    let lab = Lab::new();
    wait_until("pods can be made", || {
        !lab.get("serviceaccount/default").is_null()
    });
    let spec = "{restartPolicy: Never, containers: [{name: main, image: registry.invalid/task}]}";
    let pod = format!(
        "---\napiVersion: v1\nkind: Pod\nmetadata: {{name: {}}}\nspec: {spec}\n",
        hook("p", "pre-install", 0)
    );
    let manifests = configmap("app", "1") + &pod;
    let set = |status: Value| {
        lab.kubectl(&format!(
            "patch pod/p --subresource=status -p {}",
            json!({"status": status})
        ))
    };
    lab.deploy(&manifests, "--timeout 0s").exits(4);
    set(json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}));
    lab.deploy(&manifests, "--timeout 1s")
        .exits(4)
        .says("the pod is not ready");
    assert!(lab.get("cm/app").is_null());
    set(json!({"phase": "Succeeded"}));
    lab.deploy(&manifests, "").exits(0);
}

#[test]
fn a_hook_that_was_not_due_is_not_missed_by_the_audit() {
    let lab = Lab::new();
    lab.write(
        "app.yaml",
        configmap("app", "1") + &configmap(&hook("later", "pre-upgrade", 0), "1"),
    );
    for line in [
        "lock web -f app.yaml --out lock",
        "plan lock --out plan",
        "apply plan --yes --receipt receipt",
    ] {
        lab.ok(line);
    }
    assert_eq!(
        lab.json("audit receipt")["receipts"][0]["checkedWith"],
        json!(["plan", "lock"])
    );
    std::fs::remove_file(lab.path("plan")).unwrap();
    assert_eq!(
        lab.json("audit receipt")["receipts"][0]["checkedWith"],
        json!(["lock"])
    );
}
