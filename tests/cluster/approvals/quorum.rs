//! Which approvals count.

use serde_json::json;

use super::*;

/// An approval with any date, signed in any namespace, made as the documentation describes it.
fn handmade(
    lab: &Lab,
    plan: &str,
    key: &str,
    age: jiff::SignedDuration,
    namespace: &str,
) -> String {
    let digest = lab.read_json(&format!("{plan}.first"))["plan"].clone();
    let at = format!("{:.0}", jiff::Timestamp::now() - age);
    let mut approval = json!({"approvedAt": at, "plan": digest, "schema": "ceremony/approval/v1"});
    let signed = ssh_keygen(
        lab,
        &["-Y", "sign", "-f", key, "-n", namespace],
        &approval.to_string(),
    )
    .exits(0);
    approval["signature"] = json!(signed.stdout);
    lab.write("handmade", approval.to_string());
    format!("{} --approval handmade", approved(lab, plan, &["first"]))
}

#[test]
fn only_a_real_quorum_lets_a_plan_be_applied() {
    let lab = Lab::new();
    let spare = signer(&lab, "first", "spare");
    let alias = signer(&lab, "alias", "first");
    signer(&lab, "outsider", "outsider");
    let flag = policy(
        &lab,
        &format!(
            "{}    {spare}    {alias}",
            quorum_of(&lab, 2, &["first", "second"])
        ),
    );
    let (plan, other) = (
        lab.plan(&configmap("a", "1"), flag),
        lab.plan(&configmap("a", "2"), flag),
    );
    let by = |keys: &[&str]| approved(&lab, &plan, keys);

    lab.refuses(&by(&[]), "approvals")
        .says("0 of the 2 required");
    lab.refuses(&by(&["first"]), "approvals")
        .says("1 of the 2 required");
    lab.refuses(&by(&["first", "first"]), "approvals")
        .says("count once");
    lab.refuses(&by(&["first", "spare"]), "approvals")
        .says("count once");
    lab.refuses(&by(&["first", "outsider"]), "unknown_signer");
    lab.refuses(
        &format!("{} --break-glass now", by(&["outsider"])),
        "unknown_signer",
    );
    approved(&lab, &other, &["second"]);
    lab.refuses(
        &format!("{} --approval {other}.second", by(&["first"])),
        "bad_approval",
    )
    .says("another plan");
    let (old, recent) = (
        jiff::SignedDuration::from_hours(2),
        jiff::SignedDuration::from_mins(1),
    );
    lab.refuses(
        &handmade(&lab, &plan, "second", old, "kubectl-ceremony-approval"),
        "bad_approval",
    )
    .says("expired");
    lab.refuses(
        &handmade(&lab, &plan, "second", recent, "kubectl-ceremony-receipt"),
        "bad_signature",
    )
    .says("kubectl-ceremony-receipt");

    let enough = handmade(&lab, &plan, "second", recent, "kubectl-ceremony-approval");
    lab.write("lonely.pub", lab.read("first.pub"));
    lab.writes_nothing(|| lab.run(&format!("{enough} --sign-key lonely.pub")))
        .exits(2)
        .says("cannot sign");
    let receipt = lab.json(&enough);
    assert_eq!(
        receipt["authorisation"]["approvals"][1],
        lab.read_json("handmade")
    );
    assert_eq!(lab.get("cm/a")["data"]["key"], "1");
    lab.ok("history web --export evidence");
    lab.ok("audit evidence")
        .says("first@example.com")
        .says("second@example.com");

    lab.run(&format!("approve {plan} --key first --out unasked"))
        .exits(3)
        .says("no terminal");
    assert!(!lab.path("unasked").exists());
}
