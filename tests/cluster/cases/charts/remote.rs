//! Charts from a real registry, and from a repository.

use std::net::{TcpListener, TcpStream};

use super::*;

/// Starts a server, which `command` sets up for a free port on loopback.
fn server(command: impl FnOnce(u16) -> Command) -> (Running, String) {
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
    (running, address.to_string())
}

fn package_two_versions(lab: &Lab) {
    for version in ["1.0.0", "1.1.0"] {
        chart(lab, version, &configmap("app", version));
        helm(lab, "package chart -d repository");
    }
}

#[test]
fn a_chart_deploys_from_a_registry() {
    let lab = with_helm(Lab::new());
    let (_registry, address) = server(|port| {
        let config = json!({"version": "0.1", "storage": {"filesystem": {"rootdirectory": lab.path("blobs")}}, "http": {"addr": format!("127.0.0.1:{port}")}});
        let mut registry = Command::new("docker-registry");
        registry
            .arg("serve")
            .arg(lab.write("registry.yaml", config.to_string()));
        registry
    });
    package_two_versions(&lab);
    for version in ["1.0.0", "1.1.0"] {
        helm(
            &lab,
            &format!("push repository/shop-{version}.tgz oci://{address}/charts --plain-http"),
        );
    }
    let deploy = format!("deploy web --yes --chart oci://{address}/charts/shop --plain-http");
    lab.ok(&format!("{deploy} --chart-version 1.0.0"));
    assert_eq!(key(&lab, "app"), "1.0.0");
    lab.run(&format!("{deploy} --chart-version 9.0.0"))
        .exits(2)
        .says("not found");
    lab.ok(&deploy).says("shop-1.1.0");
    // It is the same chart in any form.
    for local in ["repository/shop-1.1.0.tgz", "chart"] {
        lab.writes_nothing(|| lab.ok(&format!("deploy web --yes --chart {local}")));
    }
}

#[test]
fn a_chart_deploys_by_its_name_in_a_repository() {
    let lab = with_helm(Lab::new());
    package_two_versions(&lab);
    helm(&lab, "repo index repository");
    let (_server, address) = server(|port| {
        let mut python = Command::new("python3");
        python
            .args([
                "-m",
                "http.server",
                "--bind",
                "127.0.0.1",
                &port.to_string(),
            ])
            .current_dir(lab.path("repository"));
        python
    });
    lab.run("deploy web --yes --chart shop")
        .exits(2)
        .says("--repo");
    lab.ok(&format!(
        "deploy web --yes --chart shop --repo http://{address} --chart-version ~1.0"
    ));
    assert_eq!(key(&lab, "app"), "1.0.0");
}
