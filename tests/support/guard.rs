//! Putting a guard on a lab's release.

use super::{Lab, wait_until};

/// A guard judges every request of its control plane, so it goes with its test.
pub struct Guarded<'a>(&'a Lab);

impl Lab {
    /// Guards release `web`, with this lab's user as its deployer, and waits until that is in force.
    pub fn guard(&self, flags: &str) -> Guarded<'_> {
        let printed = self.ok(&format!("guard web --deployer {} {flags}", self.namespace));
        self.kubectl_with("apply -f -", &printed.stdout);
        wait_until("the guard is in force", || {
            self.try_kubectl("annotate cm ceremony-web tried=yes --overwrite")
                .code
                == Some(1)
        });
        Guarded(self)
    }
}

impl Drop for Guarded<'_> {
    fn drop(&mut self) {
        let kinds = "validatingadmissionpolicy,validatingadmissionpolicybinding";
        self.0.try_kubectl(&format!(
            "delete {kinds} ceremony-guard.{}.web",
            self.0.namespace
        ));
    }
}
