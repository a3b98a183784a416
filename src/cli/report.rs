use std::path::{Path, PathBuf};

use jiff::{Timestamp, civil::Date, tz::TimeZone};

use super::{
    App, Format, Report,
    project::{self, EnvFlag},
};
use crate::{
    audit::{self, AuditOptions, Period},
    cluster::{Rights, side_by_side},
    commands::report::{Gathered, Scope, gather},
    model::{Code, Error, Result},
    render,
    workspace::PinnedContext,
};

/// How many contexts are read at once.
const AT_ONCE: usize = 8;

/// List who changed what in a period, and who approved it; what needs attention comes first
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl ceremony report -A --context eu --context us --since 2026-07-01 --until 2026-09-30
  kubectl ceremony report --env production -o markdown
  kubectl ceremony report evidence/ -o csv")]
#[command(mut_arg("env", |flag| flag.conflicts_with("all_namespaces")))]
pub struct Args {
    /// A release, or a folder from `history --export` [default: the namespace's releases]
    #[arg(value_name = "NAME|DIR", conflicts_with = "all_namespaces")]
    name: Option<String>,
    /// Report on the releases of every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    #[command(flatten)]
    env: EnvFlag,
    /// From this day in UTC, or from this RFC 3339 time
    #[arg(long, value_name = "T", value_parser = since)]
    since: Option<Timestamp>,
    /// To the end of this day in UTC, or to this RFC 3339 time
    #[arg(long, value_name = "T", value_parser = until)]
    until: Option<Timestamp>,
    /// For a folder: an OpenSSH allowed_signers file; a receipt that none of them signed needs attention
    #[arg(long, value_name = "FILE")]
    signers: Option<PathBuf>,
}

fn since(text: &str) -> Result<Timestamp, String> {
    time(text, Ok)
}

fn until(text: &str) -> Result<Timestamp, String> {
    time(text, Date::tomorrow)
}

/// A time without an offset could be any of a day's worth, so it is refused.
fn time(text: &str, day_of: fn(Date) -> Result<Date, jiff::Error>) -> Result<Timestamp, String> {
    let of_date = || TimeZone::UTC.to_timestamp(day_of(Date::strptime("%Y-%m-%d", text)?)?.into());
    text.parse()
        .or_else(|_| of_date())
        .map_err(|_| "write a date like 2026-09-30, or a time like 2026-09-30T18:00:00Z".into())
}

impl Args {
    pub fn run(self, app: &App) -> Result<Report> {
        let period = Period {
            since: self.since,
            until: self.until,
        };
        if period
            .since
            .zip(period.until)
            .is_some_and(|(since, until)| since >= until)
        {
            return Err(
                Error::input(Code::Usage, "--since is not before --until").hint("swap them")
            );
        }
        let gathered = match self.folder(app)? {
            Some(folder) => self.of_folder(folder)?,
            None => self.of_clusters(app)?,
        };
        let error = Error::all(gathered.errors).err();
        if let Some(error) = error.clone().filter(|_| gathered.trails.is_empty()) {
            return Err(error);
        }
        let rows = audit::rows(gathered.trails, gathered.gaps, period);
        let report = match app.globals.output {
            Format::Json => Report::of(
                &Document {
                    period,
                    rows: &rows,
                },
                Default::default(),
            )?,
            Format::Text => Report::new([], move || render::report::text(&rows, period)),
            Format::Markdown => Report::new([], move || render::report::markdown(&rows, period)),
            Format::Csv => Report::new([], move || render::report::csv(&rows)),
        };
        Ok(report.failing(error))
    }

    /// A release may have the name of its manifests' folder, so a plain word is a folder only if that holds an export.
    fn folder(&self, app: &App) -> Result<Option<&Path>> {
        let Some(name) = self.name.as_deref() else {
            return Ok(None);
        };
        let path = Path::new(name);
        let names_a_cluster = app.globals.namespace.is_some()
            || !app.globals.contexts.is_empty()
            || self.env.env.is_some();
        let has_exports = || audit::exports_in(path).is_ok_and(|found| !found.is_empty());
        if !name.contains(['/', '.']) && (names_a_cluster || !has_exports()) {
            return Ok(None);
        }
        if names_a_cluster {
            return Err(Error::input(Code::Usage, "a folder is reported whole")
                .hint("leave out -n, --context and --env, or name a folder further down"));
        }
        Ok(Some(path))
    }

    fn of_folder(&self, folder: &Path) -> Result<Gathered> {
        let options = AuditOptions {
            signers: self.signers.clone(),
            ..AuditOptions::default()
        };
        let (trails, unplaced) = audit::trails(folder, &options)?;
        let gap = |problem| audit::Row::unread("", None, problem);
        Ok(Gathered {
            trails,
            gaps: unplaced.into_iter().map(gap).collect(),
            errors: Vec::new(),
        })
    }

    fn of_clusters(&self, app: &App) -> Result<Gathered> {
        if self.signers.is_some() {
            return Err(Error::input(Code::Usage, "--signers is for a folder")
                .hint("make one with `kubectl ceremony history -A --export DIR`"));
        }
        let targets = project::targets(app, &self.env, self.name.as_slice())?;
        let read = |(context, of_project): &project::Target| {
            let pinned = PinnedContext::open(&app.globals.settings_for(context.as_ref()))?;
            let scope = match (of_project, &self.name) {
                (Some(releases), _) => Scope::OfProject(releases.clone()),
                (None, Some(name)) => Scope::Named(pinned.release(name)?),
                (None, None) if self.all_namespaces => Scope::Namespace(String::new()),
                (None, None) => Scope::Namespace(pinned.namespace.clone()),
            };
            gather(&app.connect(pinned, Rights::Read)?, &scope)
        };
        let mut all = Gathered::default();
        for ((context, _), gathered) in
            targets
                .iter()
                .zip(side_by_side(&targets, AT_ONCE, |_, target| read(target)))
        {
            match (gathered, context) {
                (Ok(gathered), _) => all.extend(gathered),
                (Err(error), Some(context)) => all.extend(Gathered::of_error(context, error)),
                (Err(error), None) => return Err(error),
            }
        }
        app.terminal.stop.check()?;
        // Two contexts may lead to one cluster.
        let mut seen = std::collections::HashSet::new();
        all.trails
            .retain(|it| seen.insert((it.cluster.clone(), it.release.to_string())));
        Ok(all)
    }
}

#[derive(serde::Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    period: Period,
    rows: &'a [audit::Row],
}
