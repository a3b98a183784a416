//! Images and bundles, against real registries.

mod carrying;
mod damage;
mod encryption;
mod environment;
mod pinning;

use std::fs;

use serde_json::json;

use crate::support::*;

/// A Deployment without replicas that has a container for each image.
fn running(images: &[&str]) -> String {
    let container = |(index, image)| json!({"name": format!("c{index}"), "image": image});
    let (containers, labels): (Vec<_>, _) = (
        images.iter().enumerate().map(container).collect(),
        json!({"app": "web"}),
    );
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": containers}});
    let spec = json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": template});
    format!(
        "---\n{}\n",
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec})
    )
}

/// The machine outside the gap, and its registry.
struct Outside {
    lab: Lab,
    registry: Registry,
}

impl Outside {
    fn new() -> Self {
        Self {
            lab: Lab::new().with_oras(),
            registry: Registry::plain(),
        }
    }

    fn image(&self, name: &str) -> String {
        format!("{}/{name}", self.registry.address)
    }

    /// Writes `FILE`, a pinned lock of release `web` that runs these images of the registry.
    fn lock(&self, file: &str, names: &[&str], flags: &str) -> Run {
        let images: Vec<String> = names.iter().map(|name| self.image(name)).collect();
        let images: Vec<&str> = images.iter().map(String::as_str).collect();
        self.lab.write(
            "app.yaml",
            running(&images) + &secret("db", "example-password"),
        );
        self.lab.ok(&format!(
            "lock web -f app.yaml --pin-images --plain-http --out {file} {flags}"
        ))
    }

    /// With `web.lock` and `web.bundle` of one image, `shop/web:1`, whose layers are `noise(1, …)` and so on.
    fn with_bundle(layer_sizes: &[usize]) -> Self {
        let outside = Self::new();
        let layers: Vec<Vec<u8>> = (1..)
            .zip(layer_sizes)
            .map(|(seed, size)| noise(seed, *size))
            .collect();
        outside.registry.put(
            "shop/web:1",
            Flavour::Oci,
            &layers.iter().map(Vec::as_slice).collect::<Vec<_>>(),
        );
        outside.lock("web.lock", &["shop/web:1"], "");
        outside
            .lab
            .ok("bundle create web.lock --out web.bundle --plain-http");
        outside
    }

    fn bytes(&self, file: &str) -> Vec<u8> {
        fs::read(self.lab.path(file)).unwrap()
    }

    fn names_like(&self, start: &str) -> Vec<String> {
        let names = self
            .lab
            .files("")
            .into_iter()
            .map(|it| it.file_name().unwrap().to_str().unwrap().to_owned());
        names.filter(|name| name.starts_with(start)).collect()
    }
}

fn push_line(file: &str, inside: &Registry, folder: &str) -> String {
    format!(
        "bundle push {file} --registry {}/mirror --out {folder} {}",
        inside.address,
        inside.flags()
    )
}

fn images_of(lab: &Lab, lock: &str) -> Vec<String> {
    lab.ok(&format!("show {lock} --images"))
        .stdout
        .lines()
        .map(String::from)
        .collect()
}
