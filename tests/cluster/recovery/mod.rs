//! A way out of every state.

mod disruptions;
pub mod faults;
mod history;
mod kills;
mod rivals;

use std::sync::Arc;

use crate::support::*;

/// Two stages, so that there is a moment between writes.
fn app(value: &str) -> String {
    configmap("a", value) + &deployment("web", 0, value)
}

fn second_stage(call: &Call) -> bool {
    call.writes("PATCH", "/deployments/web")
}

/// The ConfigMap's value and the Deployment's tag.
fn live(lab: &Lab) -> [String; 2] {
    let image =
        lab.get("deployment/web")["spec"]["template"]["spec"]["containers"][0]["image"].clone();
    [&lab.get("cm/a")["data"]["key"], &image].map(|value| {
        value
            .as_str()
            .unwrap_or_default()
            .rsplit(':')
            .next()
            .unwrap()
            .to_owned()
    })
}

/// Revision 1 is deployed behind a relay, and `app.yaml` holds revision 2.
fn about_to_upgrade() -> (Relay, Arc<Lab>) {
    let (relay, lab) = Relay::with_lab();
    lab.deploy(&app("1"), "").exits(0);
    lab.write("app.yaml", app("2"));
    (relay, lab)
}

const UPGRADE: &str = "deploy web -f app.yaml --yes -o json";
