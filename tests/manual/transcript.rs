//! Whether what a page shows is what was printed, apart from what differs from run to run.

use std::collections::HashMap;

use regex_lite::{Captures, Regex};

const DIGEST: &str = "sha256:[0-9a-f]{64}";
const VARYING: [&str; 6] = [
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ",
    r"127\.0\.0\.1:\d+",
    r"v1\.\d+\.\d+\S*",
    r"SHA256:[\w+/]{43}",
    r"/\S+/\.local/state/kubectl-ceremony/receipts/[0-9a-f]{64}",
];
/// Printed only when a rollout takes more than a second, as on a busy machine.
const PROGRESS: &str = r"(?m)^[\w-]+/Deployment\.apps/[\w-]+: .*\n";

/// A page's digests are those of another run. Each stands for one real digest throughout the page.
#[derive(Default)]
pub struct Digests(HashMap<String, String>);

impl Digests {
    /// The command as a reader would type it, with the digests that they were shown.
    pub fn translate(&self, command: &str) -> String {
        let real = |found: &Captures<'_>| {
            self.0
                .get(&found[0])
                .map_or(&found[0], String::as_str)
                .to_owned()
        };
        Regex::new(DIGEST)
            .unwrap()
            .replace_all(command, real)
            .into()
    }

    /// A line of `...` in `shown` stands for any lines.
    pub fn agree(&mut self, shown: &str, printed: &str) -> bool {
        let (digest, varying) = (
            Regex::new(DIGEST).unwrap(),
            Regex::new(&VARYING.join("|")).unwrap(),
        );
        let plain = |text: &str| -> String {
            varying
                .replace_all(text, "VARIES")
                .lines()
                .map(|line| format!("{}\n", line.trim_end()))
                .collect()
        };
        let (shown, printed) = (
            plain(shown),
            plain(&Regex::new(PROGRESS).unwrap().replace_all(printed, "")),
        );
        let pattern = |line: &str| match line {
            "..." => r"(?:.*\n)+?".to_owned(),
            _ => {
                digest
                    .replace_all(&regex_lite::escape(line), format!("({DIGEST})"))
                    .into_owned()
                    + r"\n"
            }
        };
        let whole = Regex::new(&format!(
            "^{}$",
            shown.lines().map(pattern).collect::<String>()
        ))
        .unwrap();
        let Some(found) = whole.captures(&printed) else {
            return false;
        };
        digest
            .find_iter(&shown)
            .zip(found.iter().skip(1).flatten())
            .all(|(shown, real)| {
                self.0
                    .entry(shown.as_str().into())
                    .or_insert_with(|| real.as_str().into())
                    == real.as_str()
            })
    }
}

#[test]
fn only_what_varies_may_differ() {
    let [a, b, c] = ["a", "b", "c"].map(|digit| format!("sha256:{}", digit.repeat(64)));
    let mut digests = Digests::default();
    assert!(digests.agree(
        &format!("at 127.0.0.1:1\n...\nlock {a}\n"),
        &format!("at 127.0.0.1:22\nx\ny\nlock {b}\n")
    ));
    assert_eq!(
        digests.translate(&format!("--confirm {a}")),
        format!("--confirm {b}")
    );
    assert!(
        !digests.agree(&a, &c),
        "one digest on the page cannot be two"
    );
    for printed in [
        "3 to update\n",
        "2 to update\nmore\n",
        "more\n2 to update\n",
        "",
    ] {
        assert!(!digests.agree("2 to update\n", printed), "{printed}");
    }
}
