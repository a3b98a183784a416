use jiff::{SignedDuration, Timestamp};

use super::{Key, assert_error, policy};
use crate::{
    document::{
        approval::Approval,
        policy::{ApprovalRules, Governance},
    },
    model::{Digest, ErrorKind::Refused, Result},
    policy::{authorise, authorise::Authorisation, carried_forward},
    signing::{APPROVAL_NAMESPACE, RECEIPT_NAMESPACE},
};

fn plan() -> Digest {
    Digest::of(b"plan")
}

fn minutes_ago(minutes: i64) -> Timestamp {
    "2030-06-15T12:00:00Z".parse::<Timestamp>().unwrap() - SignedDuration::from_mins(minutes)
}

fn signed(key: &Key, namespace: &str, plan: Digest, age: i64) -> Approval {
    let signature = key.sign(
        namespace,
        &Approval::statement_bytes(&plan, minutes_ago(age), Some("why")),
    );
    Approval::new(plan, minutes_ago(age), Some("why".into()), signature)
}

fn by(keys: &[&Key]) -> Vec<Approval> {
    keys.iter()
        .map(|key| signed(key, APPROVAL_NAMESPACE, plan(), 1))
        .collect()
}

fn quorum(required: u32, lines: &[(&str, &Key)]) -> Governance {
    let signers = lines
        .iter()
        .map(|(name, key)| format!("{name} {}\n", key.public))
        .collect();
    Governance {
        approvals: Some(ApprovalRules {
            separate: false,
            operators: None,
            required,
            max_age: "1h".parse().ok(),
            signers,
        }),
        ..Governance::default()
    }
}

fn ask(rules: &[&Governance], approvals: &[Approval]) -> Result<Authorisation> {
    authorise(rules, &plan(), approvals, minutes_ago(0), false, false)
}

fn break_glass(rules: &[&Governance], approvals: &[Approval]) -> Result<Authorisation> {
    authorise(rules, &plan(), approvals, minutes_ago(0), true, false)
}

#[test]
fn a_quorum_is_met_or_waived() {
    let (a, b) = (Key::new(), Key::new());
    let rules = quorum(2, &[("a", &a), ("b", &b)]);
    let met = ask(&[&rules, &rules], &by(&[&a, &b, &a])).unwrap();
    assert_eq!(
        met.approvers
            .iter()
            .map(|signer| &signer.principal)
            .collect::<Vec<_>>(),
        ["a", "b"]
    );
    assert_eq!(break_glass(&[&rules], &by(&[&a, &b])), Ok(met));
    assert_error(ask(&[&rules], &[]), Refused, "0 of the 2 required");
    assert_error(
        ask(&[&rules], &by(&[&a, &a])),
        Refused,
        "1 of the 2 required",
    );
    assert_eq!(
        break_glass(&[&rules, &rules], &by(&[&a])).unwrap().waived,
        ["approvals: 1 of the 2 required; a approved"]
    );
    assert_eq!(ask(&[], &[]), Ok(Authorisation::default()));
}

#[test]
fn one_person_or_one_key_never_counts_twice() {
    let (a, b) = (Key::new(), Key::new());
    let approvals = by(&[&a, &b, &a]);
    for lines in [
        &[("x", &a), ("x", &b)][..],
        &[("x", &a), ("X", &b)],
        &[("x,y", &a), ("y,z", &b)],
        &[("x", &a), ("y", &a), ("y", &b)],
        &[("*@example.com", &a), ("x@example.com", &b)],
        &[("*@example.com", &a), ("x@*", &b)],
    ] {
        assert_error(ask(&[&quorum(2, lines)], &approvals), Refused, "count once");
    }
    assert_error(
        ask(&[&quorum(2, &[("x", &a), ("y", &a)])], &by(&[&a, &a])),
        Refused,
        "count once",
    );
    ask(
        &[&quorum(
            2,
            &[("*@example.com", &a), ("x@example.org,y", &b)],
        )],
        &approvals,
    )
    .unwrap();
}

#[test]
fn a_wrong_approval_is_refused_beside_a_quorum_and_under_break_glass() {
    let (a, outsider) = (Key::new(), Key::new());
    let rules = quorum(1, &[("a", &a)]);
    let good = signed(&a, APPROVAL_NAMESPACE, plan(), 60);
    ask(
        &[&rules],
        &[good.clone(), signed(&a, APPROVAL_NAMESPACE, plan(), -5)],
    )
    .unwrap();
    let other = signed(&a, APPROVAL_NAMESPACE, Digest::of(b"other"), 1);
    for (wrong, words, needs_rules) in [
        (
            signed(&outsider, APPROVAL_NAMESPACE, plan(), 1),
            "not among the allowed signers",
            true,
        ),
        (
            signed(&a, APPROVAL_NAMESPACE, plan(), 61),
            "it has expired",
            true,
        ),
        (
            signed(&a, APPROVAL_NAMESPACE, plan(), -6),
            "in the future",
            false,
        ),
        (
            signed(&a, RECEIPT_NAMESPACE, plan(), 1),
            "is for namespace",
            false,
        ),
        (other.clone(), "another plan", false),
        (
            Approval {
                plan: plan(),
                ..other
            },
            "does not match",
            false,
        ),
        (
            Approval {
                reason: None,
                ..good.clone()
            },
            "does not match",
            false,
        ),
        (
            Approval {
                approved_at: Timestamp::MIN,
                ..good.clone()
            },
            "does not match",
            false,
        ),
        (
            Approval {
                schema: "other".into(),
                ..good.clone()
            },
            "its schema",
            false,
        ),
    ] {
        let approvals = [good.clone(), wrong];
        assert_error(ask(&[&rules], &approvals), Refused, words);
        assert_error(
            break_glass(&[&rules], &approvals),
            Refused,
            "approval 2 of 2: ",
        );
        assert_eq!(ask(&[], &approvals).is_ok(), needs_rules, "{words}");
    }
}

#[test]
fn a_key_must_be_valid_both_when_it_signs_and_now() {
    let a = Key::new();
    let approvals = [signed(&a, APPROVAL_NAMESPACE, plan(), 30)];
    let with = |line| ask(&[&quorum(1, &[(line, &a)])], &approvals);
    with(r#"a valid-after="203006151100Z",valid-before="203006151300Z""#).unwrap();
    assert_error(
        with(r#"a valid-before="203006151145Z""#),
        Refused,
        "expired at",
    );
    assert_error(
        with(r#"a valid-after="203006151145Z""#),
        Refused,
        "not valid until",
    );
}

#[test]
fn new_signers_need_the_old_ones_too() {
    let (a, b) = (Key::new(), Key::new());
    let (recorded, new) = (quorum(1, &[("a", &a)]), quorum(1, &[("b", &b)]));
    assert_eq!(
        ask(&[&recorded, &new], &by(&[&a, &b]))
            .unwrap()
            .approvers
            .len(),
        2
    );
    assert_error(
        ask(&[&recorded, &new], &by(&[&b])),
        Refused,
        "0 of the 1 required",
    );
    assert_error(
        ask(&[&recorded, &new], &by(&[&a])),
        Refused,
        "0 of the 1 required",
    );
    assert_error(
        ask(&[&recorded, &Governance::default()], &[]),
        Refused,
        "0 of the 1 required",
    );
}

#[test]
fn production_needs_an_approval_and_always_waits() {
    let (production, a) = (policy("tier: production").governance(), Key::new());
    assert_error(ask(&[&production], &[]), Refused, "needs an approval");
    assert_eq!(
        ask(&[&production], &by(&[&a])).unwrap().approvers[0].fingerprint,
        a.fingerprint()
    );
    assert_eq!(break_glass(&[&production], &[]).unwrap().waived.len(), 1);
    assert_error(
        authorise(
            &[&production],
            &plan(),
            &by(&[&a]),
            minutes_ago(0),
            true,
            true,
        ),
        Refused,
        "--no-wait",
    );
    authorise(
        &[&policy("tier: staging").governance()],
        &plan(),
        &[],
        minutes_ago(0),
        false,
        true,
    )
    .unwrap();
}

#[test]
fn gitops_needs_break_glass() {
    let gitops = policy("gitops: true").governance();
    assert_error(
        ask(&[&gitops], &by(&[&Key::new()])),
        Refused,
        "a reconciler should make this change",
    );
    assert!(break_glass(&[&gitops], &[]).unwrap().waived[0].starts_with("gitops"));
    ask(&[&policy("gitops: false").governance()], &[]).unwrap();
}

#[test]
fn break_glass_loosens_nothing_for_the_next_ceremony() {
    let (a, b) = (Key::new(), Key::new());
    let recorded = Governance {
        approvals: quorum(1, &[("a", &a)]).approvals,
        ..policy("tier: production\ngitops: true").governance()
    };
    let weaker = Governance {
        approvals: quorum(1, &[("b", &b)]).approvals,
        ..policy("tier: staging").governance()
    };
    for new in [weaker, Governance::default()] {
        assert_eq!(carried_forward(&recorded, &new, true), recorded);
        assert_eq!(carried_forward(&recorded, &new, false), new);
    }
    assert_eq!(
        carried_forward(&Governance::default(), &recorded, true),
        recorded
    );
}
