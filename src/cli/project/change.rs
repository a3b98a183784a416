//! `deploy --env` and `rollback --env`: plan, and then save or apply.

use std::path::Path;

use super::{
    finish::Run,
    flags::{RunningFlags, load},
};
use crate::{
    cli::{App, Report, ending::OutOrRun, flags::check_can_ask, output::Format},
    commands::Pinning,
    commands::project::{
        Applying, Earlier, Planned, Planner, Start, Unfinished, finish_unfinished, write_locks,
    },
    document::{Choices, Commit, Kind},
    engine::Warn,
    model::{Code, Error, ErrorKind, Result, word},
    project::Plans,
    render::{self, RunDisplay},
    safe_fs::quoted,
};

pub struct Change<'a> {
    pub kind: Kind,
    pub environment: &'a str,
    pub names: &'a [String],
    pub choices: Choices,
    pub commit: Option<Commit>,
    pub pinning: Option<Pinning>,
}

pub fn change(
    app: &App,
    change: Change<'_>,
    flags: &RunningFlags,
    then: OutOrRun,
) -> Result<Report> {
    let Change {
        kind,
        environment,
        names,
        choices,
        commit,
        pinning,
    } = change;
    let OutOrRun {
        out,
        exit_code,
        take_over,
        mut run,
    } = then;
    if flags.locks.is_some() && out.is_none() {
        return Err(
            Error::input(Code::Usage, "--locks is for plans that are saved")
                .hint("add --out DIR, or leave it out"),
        );
    }
    let (project, clusters) = (load(app)?, flags.clusters(app)?);
    let receipts = run.take_receipt();
    let (options, _) = run.options(out.is_some())?;
    out.as_deref().map(Plans::reserve).transpose()?;
    let earlier = Earlier::new(&clusters, flags.after.as_deref())?;
    let planner = Planner {
        clusters: &clusters,
        project: &project,
        environment: project.environment(environment)?,
        names,
        choices: &choices,
        commit,
        pinning,
    };
    planner.check()?;
    check_can_ask(options.ask)?;
    let plan = || match kind {
        Kind::Rollback => planner.rollback(),
        _ => planner.deploy(&earlier),
    };
    let (mut planned, mut has_written) = (plan(), false);
    if let Ok(Planned::Blocked(unfinished)) = &planned
        && out.is_none()
    {
        let display = RunDisplay::new(&app.terminal);
        finish_unfinished(&clusters, &display, unfinished, kind, take_over, &options)?;
        (planned, has_written) = (plan(), true);
    }
    let mut again = format!("kubectl ceremony {} --env {environment}", word(&kind));
    again.extend(names.iter().map(|name| format!(" {name}")));
    let go_on = || {
        let (plans, starts) = match planned? {
            Planned::Ready(plans, starts) => (plans, starts),
            Planned::Blocked(unfinished) => return Err(Unfinished::refusal(&unfinished)),
        };
        let applying = Applying {
            clusters: &clusters,
            earlier: &earlier,
            plans: &plans,
            options: &options,
            needs_proof: !flags.accept_unverified,
        };
        if let Some(folder) = &out {
            return save(app, &applying, &starts, folder, flags, exit_code);
        }
        applying
            .authorise(&starts)
            .map_err(|error| with_the_way_to_approve(error, &again))?;
        Run {
            again,
            is_saved: false,
            receipts,
            has_written,
        }
        .carry_out(app, &applying, &starts)
    };
    // Exit 2 and 3 say that no cluster was touched.
    go_on().map_err(|error| match has_written {
        true => error
            .about("what an earlier run left has ended, but the rest has not begun")
            .with_kind(ErrorKind::Failed),
        false => error,
    })
}

fn with_the_way_to_approve(error: Error, command: &str) -> Error {
    match error.code {
        Code::Approvals => error.hint(format!(
            "save the plans with `{command} --out DIR`, have them signed with `kubectl ceremony approve DIR --key KEY --out FILE`, \
             and run `kubectl ceremony apply DIR --approval FILE`"
        )),
        _ => error,
    }
}

fn save(
    app: &App,
    applying: &Applying<'_, '_>,
    starts: &[Start],
    folder: &Path,
    flags: &RunningFlags,
    exit_code: bool,
) -> Result<Report> {
    let Applying { plans, options, .. } = applying;
    match applying.check_gates(starts) {
        Err(error) if options.break_glass.is_some() => {
            app.terminal
                .warn(&format!("applying this needs --break-glass too: {error}"));
        }
        checked => checked?,
    }
    if let Some(locks) = &flags.locks {
        write_locks(plans, &applying.clusters.settings.workspace()?, locks)?;
    }
    plans.write(folder)?;
    let mut next_step = format!(
        "to apply it: kubectl ceremony apply {} --confirm {}",
        quoted(folder),
        plans.index.digest()
    );
    next_step.extend(
        flags
            .after
            .iter()
            .map(|it| format!(" --after {}", quoted(it))),
    );
    let mut differs = false;
    for place in (0..starts.len()).filter(|_| exit_code) {
        differs |= plans.get(place)?.has_changes();
    }
    let page = match app.globals.output {
        Format::Text | Format::Csv => render::combined(plans, options.full)?,
        Format::Markdown => render::combined_comment(plans, options.full)?,
        Format::Json => render::Page::default(),
    };
    let report = Report::new(plans.index.bytes(), move || page);
    Ok(report
        .followed_by(next_step + &app.globals.aim())
        .differing(differs))
}
