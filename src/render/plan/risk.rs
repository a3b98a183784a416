//! Which changes a reviewer must not miss. They come first, and folding never hides one.

use crate::{
    diff::{DROPS_VERSION, REACHES_NODE, RESTARTS_PODS, SETS_POD_SECURITY},
    document::{Action, Change, FieldChange},
};

/// The gravest first. Deletes are not changes, and come before all of these.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Risk {
    Replacement,
    DeletedClaims,
    DroppedVersion,
    Restart,
    NodeAccess,
    Mutation,
    Access,
    Admission,
    Ownership,
}

impl Risk {
    /// `None` where the action says it already.
    pub fn remark(self) -> Option<&'static str> {
        Some(match self {
            Self::Replacement => return None,
            Self::DeletedClaims => "deletes claims",
            Self::DroppedVersion => "drops a version",
            Self::Restart => "restarts pods",
            Self::NodeAccess => "access to nodes",
            Self::Mutation => "changed by admission",
            Self::Access => "access rights",
            Self::Admission => "intercepts requests",
            Self::Ownership => "takes others' fields",
        })
    }
}

pub fn of(change: &Change) -> Option<Risk> {
    let id = &change.object;
    let noted = |start: &str| change.notes.iter().any(|note| note.starts_with(start));
    let has_effect = change.action.creates() || !change.diff.iter().all(is_cosmetic);
    let intercepts =
        id.group == "admissionregistration.k8s.io" || id.is("apiregistration.k8s.io", "APIService");
    let risks = [
        (Risk::Replacement, change.action == Action::Replace),
        (Risk::DeletedClaims, !change.deletes_claims.is_empty()),
        (
            Risk::DroppedVersion,
            noted(DROPS_VERSION) || id.is_crd() && change.diff.iter().any(ends_a_version),
        ),
        (Risk::Restart, noted(RESTARTS_PODS)),
        (Risk::NodeAccess, noted(REACHES_NODE)),
        (
            Risk::Mutation,
            !change.admitted.iter().flatten().all(is_cosmetic),
        ),
        (
            Risk::Access,
            id.group == "rbac.authorization.k8s.io" && has_effect,
        ),
        (Risk::Access, noted(SETS_POD_SECURITY)),
        (Risk::Admission, intercepts && has_effect),
        (
            Risk::Access,
            change
                .diff
                .iter()
                .any(|field| is_label_or_annotation(field) && !is_cosmetic(field)),
        ),
        (
            Risk::Ownership,
            change.action == Action::Adopt
                || !change.forced.is_empty()
                || !change.takes_over.is_empty(),
        ),
    ];
    risks
        .into_iter()
        .find(|(_, applies)| *applies)
        .map(|(risk, _)| risk)
}

fn is_label_or_annotation(field: &FieldChange) -> bool {
    field.path.starts_with(".metadata.labels.") || field.path.starts_with(".metadata.annotations.")
}

/// A label or an annotation, but for those that aggregate roles or set a namespace's pod security.
pub fn is_cosmetic(field: &FieldChange) -> bool {
    is_label_or_annotation(field)
        && !field.path.contains("aggregate")
        && !field.path.contains("pod-security")
}

/// For a plan from before there was a note of that.
pub fn ends_a_version(field: &FieldChange) -> bool {
    let Some(rest) = field.path.strip_prefix(".spec.versions[") else {
        return false;
    };
    match rest.split_once(']') {
        Some((_, "")) => field.after.is_none(),
        Some((_, ".served")) => field.after != Some(true.into()),
        _ => false,
    }
}
