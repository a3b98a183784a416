//! The `init` command that mends a pin, and changes no more of it than it must.

use std::path::{Path, PathBuf};

use super::checkup::Problem;
use crate::{
    document::Pin,
    kubeconfig::{AccessChoices, Context},
    kubectl::find_kubectl,
    model::{Code, Error},
    safe_fs::quoted,
    workspace::Settings,
};

pub(super) struct Repin {
    /// Those that aim the command, and repeat or add the choices that the context needs.
    flags: String,
    pin: Option<Pin>,
    /// The workspace's copy of the pinned kubectl, if that is sound.
    pub kubectl: Option<PathBuf>,
}

impl Repin {
    pub fn new(settings: &Settings, aim: &str, context: &Context, pin: Option<&Pin>) -> Self {
        let word = |text: &str| quoted(Path::new(text));
        let mut flags = aim.to_owned();
        // The current context may be another by the time that this is pasted.
        flags.extend(
            settings
                .context
                .is_none()
                .then(|| format!(" --context {}", word(context.name()))),
        );
        flags.extend(
            settings
                .namespace
                .iter()
                .map(|namespace| format!(" -n {namespace}")),
        );
        let refuses = |choices, code| context.pin(&choices).is_err_and(|error| error.code == code);
        flags.extend(
            refuses(AccessChoices::default(), Code::InsecureServer).then_some(" --allow-insecure"),
        );
        if refuses(
            AccessChoices {
                allow_insecure: true,
                ..AccessChoices::default()
            },
            Code::HelperUnpinned,
        ) {
            flags += " --pin-helper";
            let names = pin
                .iter()
                .flat_map(|pin| &pin.access.helper)
                .flat_map(|helper| &helper.inherited_env);
            let chosen = names.filter(|name| !["HOME", "PATH"].contains(&name.as_str()));
            flags.extend(chosen.map(|name| format!(" --helper-env {}", word(name))));
        }
        flags.extend(
            pin.filter(|pin| !pin.access.proxy_env.is_empty())
                .map(|_| " --proxy-env"),
        );
        Self {
            flags,
            pin: pin.cloned(),
            kubectl: None,
        }
    }

    pub fn first(&self, error: Error) -> Problem {
        self.problem(error, "run", "", None)
    }

    /// For whatever cluster the context leads to now.
    pub fn anew(&self, error: Error, fix: &str) -> Problem {
        self.problem(error, fix, " --repin", self.kubectl.as_deref())
    }

    pub fn in_same_cluster(&self, error: Error, fix: &str) -> Problem {
        self.problem(error, fix, &self.bound(), self.kubectl.as_deref())
    }

    pub fn with_other_kubectl(&self, error: Error, fix: &str) -> Problem {
        self.problem(error, fix, &self.bound(), None)
    }

    fn bound(&self) -> String {
        let uid = self
            .pin
            .iter()
            .map(|pin| format!(" --cluster-uid {}", quoted(Path::new(&pin.cluster.uid))));
        std::iter::once(" --repin".to_owned()).chain(uid).collect()
    }

    /// Without `kubectl`, `init` takes the one on PATH, which may not be fit to pin.
    fn problem(&self, error: Error, fix: &str, how: &str, kubectl: Option<&Path>) -> Problem {
        let command = format!("kubectl ceremony init{how}{}", self.flags);
        let named = kubectl.map(|path| Ok(format!(" --kubectl {}", quoted(path))));
        match named.unwrap_or_else(|| find_kubectl(None).map(|_| String::new())) {
            Ok(flag) => Problem::mended_by(error, fix, Some(command + &flag)),
            Err(unfit) => {
                let fix = format!(
                    "{fix} `{command} --kubectl PATH` with the path of a real kubectl: {unfit}"
                );
                Problem::mended_by(error, &fix, None)
            }
        }
    }
}
