//! The summaries that an export has of receipts that were trimmed. They are no evidence, and only a report reads them.

use std::{collections::HashSet, path::Path};

use super::{
    folder::{SUMMARIES_FOLDER, files_in},
    trail::Entry,
};
use crate::{
    document::{Generation, Review, Stored},
    model::{limits, parse_json},
    safe_fs::{self, Authority},
};

/// One that cannot be read is left out, and so shows as a gap.
pub fn add_summaries(folder: &Path, reviews: &[Stored<Review>], entries: &mut Vec<Entry>) {
    let mut known: HashSet<u64> = entries.iter().map(|it| it.summary.generation).collect();
    for path in files_in(&folder.join(SUMMARIES_FOLDER)).unwrap_or_default() {
        let bytes = safe_fs::read(&path, Authority::Regular, limits::MIB).unwrap_or_default();
        if let Ok(summary) = parse_json::<Generation>(&bytes)
            && known.insert(summary.generation)
        {
            entries.push(Entry::new(summary, None, None, reviews));
        }
    }
    entries.sort_by_key(|it| it.summary.generation);
}
