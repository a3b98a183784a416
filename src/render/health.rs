//! The verdicts of `health`.

use super::{Page, receipt::verdict_tone};
use crate::{commands::Judged, model::word};

pub fn health(judged: &[Judged]) -> Page {
    let row = |each: &Judged| {
        let cells = vec![
            each.object.to_string(),
            word(&each.verdict),
            word(&each.rule).replace('_', "-"),
            each.summary.clone(),
        ];
        (verdict_tone(each.verdict), cells)
    };
    let rows: Vec<_> = judged.iter().map(row).collect();
    let mut page = Page::default();
    page.table(&["OBJECT", "VERDICT", "RULE", "WHY"], &rows);
    page
}
