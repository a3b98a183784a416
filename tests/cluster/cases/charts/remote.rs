//! Charts from a real registry, and from a repository.

use super::*;

fn package_two_versions(lab: &Lab) {
    for version in ["1.0.0", "1.1.0"] {
        chart(lab, version, &configmap("app", version));
        helm(lab, "package chart -d repository");
    }
}

#[test]
fn a_chart_deploys_from_a_registry() {
    let lab = with_helm(Lab::new());
    let registry = Registry::plain();
    let address = &registry.address;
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
