//! In a container, wider modes do not mean that other people can reach a file.

use std::env;

/// The kubelet opens a whole volume to the pod's `fsGroup` at every mount, and adds that group to the pod's processes.
/// Its members are the pod's own containers, and pods that may mount the volume as any user they like.
#[cfg(target_os = "linux")]
pub(super) fn is_group_of_this_pod(gid: u32) -> bool {
    env::var_os("KUBERNETES_SERVICE_HOST").is_some()
        && nix::unistd::getgroups().is_ok_and(|groups| groups.contains(&gid.into()))
}

#[cfg(not(target_os = "linux"))]
pub(super) fn is_group_of_this_pod(_gid: u32) -> bool {
    false
}

/// GitLab writes file variables with mode 0666. It sets this where the machine or container exists for one job only.
pub(super) fn serves_one_job() -> bool {
    env::var_os("CI_DISPOSABLE_ENVIRONMENT").is_some_and(|value| value == "true")
}
