//! Whether an intended write happened, judged from the live object alone.

use crate::document::{
    Footprint, Write,
    WriteOutcome::{self, ConfirmedApplied, ConfirmedNoWrite, UnknownAfterDispatch},
};

/// `now` is `None` when the object is absent.
pub fn settle_write(write: &Write, now: Option<&Footprint>) -> WriteOutcome {
    let Some(now) = now else {
        return if write.ephemeral {
            UnknownAfterDispatch
        } else {
            ConfirmedNoWrite
        };
    };
    let creates = write.action.creates();
    let Some(before) = write.before.as_ref().filter(|before| before.uid == now.uid) else {
        return if creates && now.managed {
            ConfirmedApplied
        } else {
            ConfirmedNoWrite
        };
    };
    if creates || now.resource_version == before.resource_version {
        return ConfirmedNoWrite;
    }
    let as_before = now.owned == before.owned && now.managed == before.managed;
    match write.expected {
        // A Secret's new value does not show in any digest. If nobody else wrote, the new version is ours.
        _ if as_before && write.object.is_secret() && write.expected == Some(before.owned) => {
            if now.others == before.others {
                ConfirmedApplied
            } else {
                UnknownAfterDispatch
            }
        }
        _ if as_before => ConfirmedNoWrite,
        Some(expected) if now.owned == expected && now.managed => ConfirmedApplied,
        _ => UnknownAfterDispatch,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        document::Action,
        model::{Digest, ObjectId},
    };

    fn print(uid: &str, version: &str, owned: &str, others: &str) -> Footprint {
        Footprint {
            uid: uid.into(),
            resource_version: version.into(),
            managed: !owned.is_empty(),
            owned: Digest::of(owned.as_bytes()),
            others: Digest::of(others.as_bytes()),
            terminating: false,
        }
    }

    fn write(kind: &str, action: Action, expected: &str) -> Write {
        Write {
            object: ObjectId::new("", kind, "shop", "x"),
            api_version: "v1".into(),
            action,
            locked: Default::default(),
            before: (action != Action::Create).then(|| print("u", "1", "old", "")),
            expected: Some(Digest::of(expected.as_bytes())),
            reading: None,
            ephemeral: false,
        }
    }

    #[test]
    fn a_create_is_ours_only_with_our_manager() {
        let create = write("ConfigMap", Action::Create, "new");
        assert_eq!(settle_write(&create, None), ConfirmedNoWrite);
        assert_eq!(
            settle_write(&create, Some(&print("u", "2", "new", ""))),
            ConfirmedApplied
        );
        assert_eq!(
            settle_write(&create, Some(&print("u", "2", "", "them"))),
            ConfirmedNoWrite
        );
        assert_eq!(
            settle_write(
                &Write {
                    ephemeral: true,
                    ..create
                },
                None
            ),
            UnknownAfterDispatch
        );
    }

    #[test]
    fn an_update_is_judged_by_our_fields_and_not_by_its_version() {
        let update = write("ConfigMap", Action::Update, "new");
        assert_eq!(
            settle_write(&update, Some(&print("u", "5", "old", "status"))),
            ConfirmedNoWrite
        );
        assert_eq!(
            settle_write(&update, Some(&print("u", "5", "new", "status"))),
            ConfirmedApplied
        );
        assert_eq!(
            settle_write(&update, Some(&print("u", "5", "edited", "them"))),
            UnknownAfterDispatch
        );
        assert_eq!(
            settle_write(&update, Some(&print("other", "5", "new", ""))),
            ConfirmedNoWrite
        );
    }

    #[test]
    fn a_secret_that_two_wrote_to_is_unknown() {
        let update = write("Secret", Action::Update, "old");
        assert_eq!(
            settle_write(&update, Some(&print("u", "1", "old", ""))),
            ConfirmedNoWrite
        );
        assert_eq!(
            settle_write(&update, Some(&print("u", "2", "old", ""))),
            ConfirmedApplied
        );
        assert_eq!(
            settle_write(&update, Some(&print("u", "2", "old", "them"))),
            UnknownAfterDispatch
        );
    }
}
