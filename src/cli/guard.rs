use clap::builder::NonEmptyStringValueParser;
use serde_json::json;

use super::{App, Report};
use crate::{cluster::Rights, commands, model::Result, policy::guard::Exempt, render};

/// Print an admission policy that stops changes to a release outside a ceremony; writes nothing
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  kubectl ceremony guard web -n shop --deployer pipeline --break-glass-group on-call --warn"
)]
pub struct Args {
    /// The release's name
    name: String,
    /// A user who may run the release's ceremonies, as `kubectl auth whoami` names them
    #[arg(long = "deployer", value_name = "USER", required_unless_present = "deployer_groups", value_parser = NonEmptyStringValueParser::new())]
    deployers: Vec<String>,
    /// A group whose members may run them
    #[arg(long = "deployer-group", value_name = "GROUP", value_parser = NonEmptyStringValueParser::new())]
    deployer_groups: Vec<String>,
    /// A user that is a controller, such as a service account in the release's own namespace
    #[arg(long = "controller", value_name = "USER", value_parser = NonEmptyStringValueParser::new())]
    controllers: Vec<String>,
    /// A group whose members always get through
    #[arg(long = "break-glass-group", value_name = "GROUP", value_parser = NonEmptyStringValueParser::new())]
    break_glass_groups: Vec<String>,
    /// Only warn of what it would deny, to try it out
    #[arg(long)]
    warn: bool,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let pinned_context = app.pinned_context()?;
        let release = pinned_context.release(&self.name)?;
        let exempt = Exempt {
            deployers: self.deployers,
            deployer_groups: self.deployer_groups,
            controllers: self.controllers,
            break_glass_groups: self.break_glass_groups,
        };
        let guard = commands::guard(
            &app.connect(pinned_context, Rights::Read)?,
            &release,
            exempt,
        )?;
        let objects = [guard.policy(), guard.binding(self.warn)];
        Report::of(
            &json!({"apiVersion": "v1", "kind": "List", "items": objects}),
            render::manifests(&objects),
        )
    }
}
