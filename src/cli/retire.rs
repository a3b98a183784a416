use super::{App, Report, flags::OutOrRun};
use crate::{
    ceremony::Request,
    document::{Choices, Kind},
    model::{ObjectRef, Result},
};

/// Delete objects of a release, and prove that they are gone
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubectl ceremony retire web deployment/old cm/old-settings -n shop")]
pub struct Args {
    /// The release's name
    name: String,
    /// KIND/NAME or NAMESPACE/KIND/NAME, from the release's inventory
    #[arg(value_name = "OBJECT", required_unless_present = "all", conflicts_with = "all")]
    objects: Vec<ObjectRef>,
    /// The whole inventory but the home namespace; the history stays
    #[arg(long)]
    all: bool,
    /// Let the objects leave the release undeleted
    #[arg(long)]
    orphan: bool,
    /// Allow deleting this protected object; KIND/* covers a kind
    #[arg(long, value_name = "OBJECT")]
    allow_protected: Vec<ObjectRef>,
    #[command(flatten)]
    then: OutOrRun,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let (ending, site) = (self.then.ending()?, app.site()?);
        let release = site.release(&self.name)?;
        let session = ending.connect(app, site, &release)?;
        let choices = Choices {
            retire: self.objects,
            retire_all: self.all,
            orphan: self.orphan,
            allow_protected: self.allow_protected,
            ..Choices::default()
        };
        ending.reach(&session, &release, Request { kind: Kind::Retire, lock: None, choices: &choices })
    }
}
