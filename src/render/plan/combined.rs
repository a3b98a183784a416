//! The plans of an environment as one, for a terminal or for a pull request.

use super::{
    across,
    entry::Entry,
    fold::Review,
    frame::Totals,
    markdown::{self, Comment},
    text::{self, plan_summary},
};
use crate::{
    document::{Index, Plan, Stored},
    model::{Result, word},
    project::Plans,
    render::{Page, Tone, markdown::literal},
};

/// What one release does in some contexts.
struct Part {
    heading: Page,
    frame: Page,
    review: Review,
    attention: Page,
}

struct Combined {
    target: Page,
    parts: Vec<Part>,
    warnings: Page,
    totals: Page,
}

impl Combined {
    fn of(plans: &Plans, full: bool) -> Result<Self> {
        let index = &plans.index;
        let (mut parts, mut totals, mut idle) = (Vec::new(), Totals::default(), Vec::new());
        let mut clusters: Vec<String> = Vec::new();
        for name in index.releases() {
            let places = (0..index.plans.len()).filter(|it| index.plans[*it].release.name == name);
            let own: Vec<Stored<Plan>> = places
                .map(|place| plans.get(place))
                .collect::<Result<_>>()?;
            for plan in &own {
                totals.add(plan);
                let target = &plan.target;
                let cluster = format!(
                    "{} is uid {} at {}",
                    target.context, target.cluster.uid, target.server
                );
                clusters.extend((!clusters.contains(&cluster)).then_some(cluster));
            }
            idle.extend(own.iter().all(|plan| plan.nothing_to_do).then_some(name));
            for mut shared in across::split(&own) {
                let heading = heading(&own, &shared.contexts, index.contexts().len());
                parts.push(Part {
                    heading,
                    review: shared.review(full),
                    frame: shared.frame,
                    attention: shared.attention,
                });
            }
        }
        let (mut target, mut warnings, mut counts) =
            (Page::default(), Page::default(), Page::default());
        waves(&mut target, index);
        clusters
            .iter()
            .for_each(|cluster| target.field("cluster", cluster));
        target.field("digest", index.digest());
        if !idle.is_empty() {
            warnings.line(
                Tone::Plain,
                format_args!("= nothing to do for {}", idle.join(", ")),
            );
        }
        (index.warnings.iter())
            .for_each(|text| warnings.line(Tone::Caution, format_args!("! {text}")));
        totals.write(&mut counts);
        Ok(Self {
            target,
            parts,
            warnings,
            totals: counts,
        })
    }
}

fn waves(page: &mut Page, index: &Index) {
    let waves: Vec<String> = index.waves().iter().map(|wave| wave.join(", ")).collect();
    page.field("waves", waves.join("; then "));
    page.field("releases", index.releases().join(", "));
}

fn heading(plans: &[Stored<Plan>], places: &[usize], contexts: usize) -> Page {
    let (name, mut page) = (&plans[0].release.name, Page::default());
    let own: Vec<&str> = places
        .iter()
        .map(|it| plans[*it].target.context.as_str())
        .collect();
    match (own.len() == contexts, contexts) {
        (true, 1) => page.line(Tone::Strong, format_args!("== {name}")),
        (true, _) => page.line(
            Tone::Strong,
            format_args!("== {name}, the same in every cluster"),
        ),
        (false, _) => page.line(
            Tone::Caution,
            format_args!("!= {name}, ONLY in {}", own.join(", ")),
        ),
    }
    page
}

pub fn combined(plans: &Plans, full: bool) -> Result<Page> {
    let Combined {
        target,
        parts,
        warnings,
        totals,
    } = Combined::of(plans, full)?;
    let (mut page, mut is_folded) = (Page::default(), false);
    page.line(
        Tone::Strong,
        format_args!(
            "Plan to {} {}",
            word(&plans.index.kind),
            plans.index.environment
        ),
    );
    page.append(target);
    page.gap();
    for Part {
        heading,
        frame,
        mut review,
        attention,
    } in parts
    {
        is_folded |= std::mem::take(&mut review.is_folded);
        page.append(heading);
        page.append(frame);
        page.append(attention);
        text::entries(&mut page, review, full);
    }
    if is_folded {
        page.line(Tone::Faint, text::IS_FOLDED);
    }
    page.append(warnings);
    page.append(totals);
    Ok(page)
}

pub fn combined_comment(plans: &Plans, full: bool) -> Result<Page> {
    let Combined {
        mut target,
        parts,
        mut warnings,
        totals,
    } = Combined::of(plans, full)?;
    let mut all = Review::default();
    for Part {
        heading,
        frame,
        review,
        attention,
    } in parts
    {
        // Any entry may be left out for lack of room, so each says where it belongs.
        let placed = |entry: Entry| {
            let mut title = heading.clone();
            title.append(entry.title);
            Entry { title, ..entry }
        };
        all.risky.extend(review.risky.into_iter().map(placed));
        all.others.extend(review.others.into_iter().map(placed));
        all.is_folded |= review.is_folded;
        for (section, lines) in [(&mut target, frame), (&mut warnings, attention)] {
            if !lines.is_empty() {
                section.append(heading.clone());
                section.append(lines);
            }
        }
    }
    let title = format!(
        "Plan to {} {}",
        word(&plans.index.kind),
        literal(&plans.index.environment)
    );
    Ok(markdown::comment(Comment {
        title,
        noun: "DIR",
        target,
        review: all,
        warnings,
        totals,
    }))
}

/// A line an object, plan by plan.
pub fn combined_summary(plans: &Plans) -> Result<Page> {
    let mut page = Page::default();
    for (place, entry) in plans.index.plans.iter().enumerate() {
        page.line(Tone::Strong, format_args!("== {entry}"));
        page.append(plan_summary(&*plans.get(place)?));
    }
    (plans.index.warnings.iter())
        .for_each(|text| page.line(Tone::Caution, format_args!("! {text}")));
    Ok(page)
}
