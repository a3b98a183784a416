//! Every way of logging in and of reaching a server. The helpers and proxies here are the tests' own.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    os::unix::fs::{PermissionsExt, symlink},
    process::Command,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use serde_json::{Value, json};

use crate::support::*;

const V1: &str = "client.authentication.k8s.io/v1";
const GOOD: &str = r#"status='"token":"admin-token"'"#;

/// A script that needs PATH and HOME, as real helpers do. `body` sets `$status`, and may look at `$call`.
fn use_helper(lab: &Lab, version: &str, mode: &str, body: &str) {
    let script = format!(
        r#"#!/bin/sh
set -e
cd "$HOME/.."
env > seen
echo >> calls
call=$(wc -l < calls)
{body}
printf '{{"apiVersion":"{version}","kind":"ExecCredential","status":{{%s}}}}' "$status"
"#
    );
    fs::create_dir_all(lab.path("home")).unwrap();
    fs::set_permissions(
        lab.write("login", script),
        fs::Permissions::from_mode(0o755),
    )
    .unwrap();
    lab.edit_kubeconfig(|config| {
        let user = config["users"][0]["user"].as_object_mut().unwrap();
        user.remove("token");
        user.insert(
            "exec".into(),
            json!({"apiVersion": version, "command": "./login", "args": ["prod"], "interactiveMode": mode}),
        );
    });
}

/// How often the helper has run since this was last asked.
fn calls(lab: &Lab) -> usize {
    let count = fs::read_to_string(lab.path("calls"))
        .unwrap_or_default()
        .len();
    lab.write("calls", "");
    count
}

fn init(flags: &str) -> String {
    format!("init --kubectl {} {flags}", program("kubectl").display())
}

/// Each in a wave, and so a batch, of its own.
fn eight_batches(value: &str) -> String {
    let ordered = |wave| format!(r#"c{wave}, annotations: {{kubectl-ceremony/order: "{wave}"}}"#);
    (1..=8)
        .map(|wave| configmap(&ordered(wave), value))
        .collect()
}

/// The receipt's logins and batches in order, as `L` and `b`.
fn rhythm(receipt: &Value) -> String {
    let letter = |step: &Value| match step["purpose"].as_str()? {
        "credentials" => Some('L'),
        purpose => purpose.starts_with("apply ").then_some('b'),
    };
    receipt["steps"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(letter)
        .collect()
}

#[test]
fn only_the_pinned_helper_runs_and_only_once_a_ceremony() {
    let lab = Lab::unpinned(&Plane::shared());
    use_helper(&lab, V1, "Never", GOOD);
    lab.run(&init("")).exits(3).says("--pin-helper");
    assert_eq!(calls(&lab), 0);
    lab.ok(&init("--pin-helper --helper-env PROFILE"))
        .says("it sees HOME, PATH, PROFILE");
    let with_variables = |mut command: Command, profile: &str| {
        command.env("PROFILE", profile).env("UNPINNED", "1");
        Running::start(command).wait().exits(0)
    };
    lab.write("app.yaml", eight_batches("1"));
    calls(&lab);
    let run = with_variables(lab.command("deploy web -f app.yaml --yes -o json"), "one")
        .never_says("admin-token");
    assert_eq!((calls(&lab), rhythm(&run.json())), (1, "Lbbbbbbbb".into()));
    let seen = lab.read("seen");
    assert!(
        seen.contains("PROFILE=one")
            && seen.contains(r#""interactive":false"#)
            && !seen.contains("UNPINNED"),
        "{seen}"
    );

    with_variables(
        lab.command("retire web cm/c1 --emit-command c/plan"),
        "emitted",
    );
    let mut unattended = lab.command("run --command-file c/plan");
    unattended.env_clear();
    with_variables(unattended, "ambient");
    assert!(lab.read("seen").contains("PROFILE=emitted"));

    calls(&lab);
    lab.edit_kubeconfig(|config| config["users"][0]["user"]["exec"]["args"] = json!(["test"]));
    lab.run("status web").exits(3).says("other arguments");
    use_helper(&lab, V1, "Never", &format!("{GOOD} # changed"));
    lab.run("status web")
        .exits(3)
        .says("the credential helper")
        .says("init --repin --pin-helper --helper-env PROFILE");
    fs::remove_file(lab.path("c/plan.plan.json")).unwrap();
    lab.run("run --command-file c/plan")
        .exits(3)
        .says("the credential helper");
    assert_eq!(calls(&lab), 0);

    use_helper(
        &lab,
        V1,
        "Never",
        &format!(r#"{GOOD}; [ "$call" -gt 1 ] || status='"token":"revoked"'"#),
    );
    lab.ok(&init("--repin --pin-helper"));
    assert_eq!(
        calls(&lab),
        2,
        "a token that the server refuses is replaced"
    );
}

#[test]
fn a_token_that_expires_or_is_refused_midway_is_renewed() {
    let (relay, lab) = Relay::with_lab();
    // The first token lasts until the time in a file, and every later one for good.
    let body = r#"status="\"token\":\"token-$call\""
[ "$call" -gt 1 ] || [ ! -e expiry ] || status="$status,\"expirationTimestamp\":\"$(cat expiry)\"""#;
    use_helper(&lab, "client.authentication.k8s.io/v1beta1", "Never", body);
    lab.ok(&init("--repin --pin-helper"));
    // The fourth batch is held until then. On a machine too slow to have begun writing by then, allow longer.
    let expired_midway = [4, 16, 64].into_iter().any(|seconds| {
        let expiry = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(seconds);
        lab.write("expiry", expiry.to_string());
        let hold = move || {
            wait_until("the token has expired", || jiff::Timestamp::now() > expiry);
            Reaction::Pass
        };
        relay.once(|call| call.writes("PATCH", "/configmaps/c4"), hold);
        calls(&lab);
        let rhythm = rhythm(
            &lab.deploy(&eight_batches(&seconds.to_string()), "-o json")
                .exits(0)
                .json(),
        );
        assert_eq!(
            (rhythm.replace('L', ""), rhythm.ends_with("bbbb")),
            ("b".repeat(8), true)
        );
        calls(&lab) == 2 && rhythm.starts_with("Lb")
    });
    assert!(expired_midway);

    fs::remove_file(lab.path("expiry")).unwrap();
    lab.write("app.yaml", eight_batches("last"));
    for (line, method) in [
        ("deploy web -f app.yaml --yes", "PATCH"),
        ("retire web cm/c8 --yes", "DELETE"),
    ] {
        let order = Arc::new(Mutex::new(String::new()));
        let seen = order.clone();
        relay.rule(move |call| {
            let mut seen = seen.lock().unwrap();
            if call.writes(method, "/configmaps/c8") {
                seen.push('W');
                if seen.len() == 1 {
                    return Reaction::Refuse(401, "You must be logged in to the server");
                }
            } else if call.method == "GET" && call.path.ends_with("/ceremony-web") && *seen == "W" {
                seen.push('h');
            }
            Reaction::Pass
        });
        lab.ok(line);
        assert_eq!(
            (calls(&lab), &**order.lock().unwrap()),
            (2, "WhW"),
            "the head is confirmed between two tries"
        );
    }
}

#[test]
fn a_helper_may_ask_on_the_terminal() {
    let lab = Lab::unpinned(&Plane::shared());
    use_helper(
        &lab,
        V1,
        "Always",
        r#"read -r typed; status="\"token\":\"$typed\"""#,
    );
    lab.run(&init("--pin-helper")).exits(3).says("no terminal");
    let (plugin, mut terminal) = (lab.command(""), Command::new("script"));
    terminal.args([
        "-qec",
        &format!(
            "{} {}",
            plugin.get_program().display(),
            init("--pin-helper")
        ),
        "/dev/null",
    ]);
    terminal.env_clear().envs(
        plugin
            .get_envs()
            .map(|(name, value)| (name, value.unwrap())),
    );
    terminal.stdin(fs::File::open(lab.write("typed", "admin-token\n")).unwrap());
    Running::start(terminal)
        .wait()
        .exits(0)
        .says("Pinned context");
    assert!(lab.read("seen").contains(r#""interactive":true"#));
}

#[test]
fn a_helper_that_the_kuberc_forbids_is_not_run() {
    let lab = Lab::unpinned(&Plane::shared());
    use_helper(&lab, V1, "Never", GOOD);
    lab.ok(&init("--pin-helper"));
    calls(&lab);
    let kuberc = |policy: &str| {
        let head = "apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference";
        let text = format!("{head}\ncredentialPluginPolicy: {policy}\n");
        lab.write("home/.kube/kuberc", text);
    };
    kuberc("DenyAll");
    lab.refuses("status -A", "helper_forbidden");
    let refusal = lab.refuses(&init("--repin --pin-helper"), "helper_forbidden");
    assert_eq!(calls(&lab), 0);

    let mut without = lab.command("status -A");
    without.env("KUBERC", "off");
    Running::start(without).wait().exits(0);
    let hint = refusal.json()["error"]["hint"].to_string();
    let entry = hint.split('`').nth(3).unwrap();
    kuberc(&format!("Allowlist\ncredentialPluginAllowlist:\n{entry}"));
    lab.ok("status -A");
    assert_eq!(calls(&lab), 2);
}

#[test]
fn an_authority_from_the_environment_is_pinned_by_its_path() {
    for (name, value) in [("SSL_CERT_FILE", "ca/lab.pem"), ("SSL_CERT_DIR", "none:ca")] {
        let lab = Lab::unpinned(&Plane::shared());
        let authority = fs::read(lab.plane.dir.join("certs/apiserver.crt")).unwrap();
        let file = lab.write("ca/lab.pem", authority);
        lab.edit_kubeconfig(|config| {
            config["clusters"][0]["cluster"]["certificate-authority-data"].take();
        });
        lab.run(&init("")).exits(3).says(name);

        let mut command = lab.command(&init("--repin"));
        command.env(name, value);
        Running::start(command).wait().exits(0).says(name);
        lab.ok(&init(""));
        lab.deploy(&configmap("a", "1"), "").exits(0);

        fs::set_permissions(file, fs::Permissions::from_mode(0o666)).unwrap();
        lab.refuses("status web", "file_authority").says(name);
    }
}

/// The kubelet writes each token to a new folder, and then moves the link `..data`.
#[test]
fn a_projected_token_may_rotate_during_a_deploy() {
    let lab = Lab::unpinned(&Plane::shared());
    lab.kubectl("create serviceaccount ci");
    lab.kubectl(&format!(
        "create clusterrolebinding {0} --clusterrole cluster-admin --serviceaccount {0}:ci",
        lab.namespace
    ));
    let rotate = |name: &str| {
        lab.kubectl(&format!("create secret generic {name}"));
        let token = lab.kubectl(&format!(
            "create token ci --bound-object-kind Secret --bound-object-name {name}"
        ));
        lab.write(&format!("account/..{name}/token"), &token);
        symlink(format!("..{name}"), lab.path("account/..new")).unwrap();
        fs::rename(lab.path("account/..new"), lab.path("account/..data")).unwrap();
        token
    };
    let first = rotate("first");
    symlink("..data/token", lab.path("account/token")).unwrap();
    lab.edit_kubeconfig(|config| {
        config["users"][0]["user"] = json!({"tokenFile": "account/token"})
    });
    lab.ok(&init(""));

    lab.write("app.yaml", configmap("a", "1"));
    lab.write(
        "policy.yaml",
        "{schema: ceremony/policy/v1, checks: [{object: cm/go-ahead, exists: true, eventually: true}]}",
    );
    let running = lab.start("deploy web -f app.yaml --policy policy.yaml --yes");
    wait_until("it has written", || !lab.get("cm/a").is_null());
    rotate("second");
    lab.kubectl("delete secret first");
    wait_until("the first token is refused", || {
        thread::sleep(std::time::Duration::from_secs(1));
        let with_first = format!("get cm/a --token {}", first.trim());
        lab.try_kubectl(&with_first).code != Some(0)
    });
    lab.kubectl("create configmap go-ahead");
    running.wait().exits(0).says("verified");
}

/// An HTTP proxy that leads to `server` and nowhere else. Returns its URL, and counts its tunnels.
fn tunnel(server: String) -> (String, Arc<AtomicUsize>) {
    let (listener, used) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        Arc::new(AtomicUsize::new(0)),
    );
    let (url, count) = (
        format!("http://{}", listener.local_addr().unwrap()),
        used.clone(),
    );
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .for_each(drop);
            let upstream = TcpStream::connect(&server).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").ok();
            count.fetch_add(1, Ordering::SeqCst);
            for (mut from, mut to) in [
                (client.try_clone().unwrap(), upstream.try_clone().unwrap()),
                (upstream, client),
            ] {
                thread::spawn(move || {
                    std::io::copy(&mut from, &mut to)
                        .and_then(|_| to.shutdown(std::net::Shutdown::Both))
                });
            }
        }
    });
    (url, used)
}

#[test]
fn a_list_of_kubeconfigs_with_a_token_file_a_proxy_and_no_verification() {
    let lab = Lab::unpinned(&Plane::shared());
    let mut config = lab.read_json("kubeconfig");
    let server = config["clusters"][0]["cluster"]["server"]
        .as_str()
        .unwrap()
        .to_owned();
    let (proxy, tunnels) = tunnel(server.replace("https://", ""));
    config["clusters"][0]["cluster"] =
        json!({"server": server, "proxy-url": proxy, "insecure-skip-tls-verify": true});
    lab.write("kubeconfig", config.to_string());
    let user = json!({"tokenFile": "token", "as": lab.namespace, "as-groups": ["system:masters"]});
    lab.write(
        "first/config",
        json!({"users": [{"name": "lab", "user": user}]}).to_string(),
    );
    lab.write("first/token", "admin-token\n");
    let run = |line: &str| {
        let mut command = lab.command(line);
        command.env("KUBECONFIG", "missing:first/config:kubeconfig");
        Running::start(command).wait()
    };
    run(&init("")).exits(3).says("insecure-skip-tls-verify");
    assert_eq!(tunnels.load(Ordering::SeqCst), 0);
    run(&init("--allow-insecure"))
        .exits(0)
        .says("not authenticated");
    lab.write("app.yaml", configmap("a", "1"));
    assert_eq!(
        run("deploy web -f app.yaml --yes -o json").exits(0).json()["actor"],
        lab.namespace
    );
    assert!(tunnels.load(Ordering::SeqCst) > 0);
    lab.write("first/token", "revoked\n");
    run("status web")
        .exits(3)
        .says("did not accept the credentials");
}

/// A gateway in front of the API server, which wants a client certificate and serves below a path.
#[test]
fn client_certificates_come_from_files_or_a_helper_and_the_server_may_have_a_path() {
    let lab = Lab::unpinned(&Plane::shared());
    let tool = |program: &std::path::Path, line: &str| {
        let mut command = Command::new(program);
        command.args(line.split(' ')).current_dir(lab.path(""));
        Running::start(command)
    };
    let make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -addext subjectAltName=IP:127.0.0.1";
    for name in ["server", "client"] {
        tool(
            "openssl".as_ref(),
            &format!("{make} -subj /CN={name} -keyout {name}.key -out {name}.crt"),
        )
        .wait()
        .exits(0);
    }
    lab.write("upstream", lab.read("kubeconfig"));
    let _upstream = tool(
        &program("kubectl"),
        "proxy --kubeconfig upstream --api-prefix /k8s/c-1/ --unix-socket socket",
    );
    lab.write("gateway.py", include_str!("gateway.py"));
    lab.write("port", "");
    let mut gateway = tool(
        "python3".as_ref(),
        "gateway.py server.crt server.key client.crt socket port",
    );
    wait_until("the gateway listens", || {
        assert!(!gateway.has_ended(), "the gateway has stopped");
        lab.path("socket").exists() && lab.read("port").ends_with('\n')
    });
    let address = format!("127.0.0.1:{}", lab.read("port").trim());
    let as_user = |user: Value| {
        lab.edit_kubeconfig(|config| {
            let server = format!("https://{address}/k8s/c-1");
            config["clusters"][0]["cluster"] =
                json!({"server": server, "certificate-authority": "server.crt"});
            config["users"][0]["user"] = user;
        })
    };
    as_user(json!({"client-certificate": "server.crt", "client-key": "server.key"}));
    lab.run(&init("")).exits(3);
    as_user(json!({"client-certificate": "client.crt", "client-key": "client.key"}));
    lab.ok(&init(""));

    as_user(json!({}));
    let answer =
        json!({"clientCertificateData": lab.read("client.crt"), "clientKeyData": lab.read("client.key")}).to_string();
    lab.write("answer", answer.trim_matches(['{', '}']));
    use_helper(&lab, V1, "IfAvailable", "status=$(cat answer)");
    lab.ok(&init("--repin --pin-helper"));
    lab.deploy(&configmap("a", "1"), "").exits(0);
    assert_eq!(lab.get("cm/a")["data"]["key"], "1");
}
