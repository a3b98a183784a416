use super::{
    App, Report,
    emit::{EmitFlag, emit_preflight},
    ending::{APPLYING, Ending, OutOrRun},
};
use crate::{
    document::{Choices, Kind},
    engine::Request,
    model::{Code, Error, ObjectRef, Result},
};

/// Delete objects of a release, and prove that they are gone
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  kubectl ceremony retire web deployment/old cm/old-settings -n shop"
)]
// The command that `retire` emits only plans, and `apply` emits the next.
#[command(mut_arg("emit_command", |flag| flag.conflicts_with_all(APPLYING).conflicts_with_all(["take_over", "exit_code"])))]
pub struct Args {
    /// The release's name
    name: String,
    /// KIND/NAME or NAMESPACE/KIND/NAME, from the release's inventory
    #[arg(value_name = "OBJECT", conflicts_with = "all")]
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
    /// Delete an object even though edits with kubectl have taken all its fields
    #[arg(long, conflicts_with = "orphan")]
    force_conflicts: bool,
    /// With --all, run none of the release's delete hooks
    #[arg(long, requires = "all")]
    no_hooks: bool,
    #[command(flatten)]
    pub then: OutOrRun,
    #[command(flatten)]
    emit: EmitFlag,
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        if self.objects.is_empty() && !self.all {
            return Err(
                Error::input(Code::Usage, "name the objects to retire, or pass --all")
                    .hint("`kubectl ceremony status NAME --objects` lists them"),
            );
        }
        let emitter = self.emit.emitter()?;
        let (ending, pinned_context) = (self.then.ending()?, app.pinned_context()?);
        let release = pinned_context.release(&self.name)?;
        let choices = Choices {
            retire: self.objects,
            retire_all: self.all,
            orphan: self.orphan,
            no_hooks: self.no_hooks,
            allow_protected: self.allow_protected,
            force_conflicts: self.force_conflicts,
            ..Choices::default()
        };
        let request = Request::new(Kind::Retire, None, &choices);
        if let Some(emitter) = emitter {
            let output = if let Ending::Save { out: Some(out), .. } = &ending {
                Some(out.path())
            } else {
                None
            };
            return emit_preflight(app, &emitter, &pinned_context, &release, request, output);
        }
        let session = ending.connect(app, pinned_context, &release)?;
        ending.reach(app, &session, &release, request)
    }
}
