//! Makes up a script from a seed.

use std::collections::BTreeMap;

use fastrand::Rng;

/// Each scenario keeps to one of these sets of objects, so that its edits and commands meet.
const APPLICATIONS: [&[&str]; 9] = [
    &["cm/a", "cm/b"],
    &["cm/a", "cm/b"],
    &["cm/a", "cm/b", "widget/one"],
    &["cm/a", "cm/frozen", "secret/token"],
    &["cm/a", "deployment/web"],
    &["cm/a", "deployment/web"],
    &["cm/a", "crd/widgets", "widget/one"],
    &["cm/a", "ns/extra", "extra/cm/c"],
    &["cm/a", "cm/b", "widget/one"],
];

pub fn script(seed: u64) -> Vec<String> {
    let mut random = Rng::with_seed(seed);
    let objects = APPLICATIONS[random.usize(..APPLICATIONS.len())];
    let has_policy = random.u8(..10) < 6;
    let revisions = objects.iter().map(|object| (*object, "1")).collect();
    let mut writer = Writer {
        random,
        objects,
        revisions,
        has_policy,
        lines: Vec::new(),
    };

    if objects.contains(&"widget/one") && !objects.contains(&"crd/widgets") {
        writer.say("create crd/widgets");
    }
    let install = writer.deploy("");
    let is_troubled = writer.chance(10);
    writer.run(&install, is_troubled);
    loop {
        writer.edits();
        let mut command = writer.command();
        if command != "rebuild" && writer.chance(8) {
            writer.run(&format!("{command} --out"), false);
            writer.edits();
            command = "apply".into();
        }
        let is_troubled = writer.chance(55);
        writer.run(&command, is_troubled);
        // People try again, often after seeing to something.
        if writer.chance(25) {
            writer.edits();
            let again = writer.pick(&[&command, &command, "retire --all", "resume", "abort"]);
            writer.run(again, false);
        }
        if !writer.chance(20) {
            return writer.lines;
        }
    }
}

struct Writer {
    random: Rng,
    objects: &'static [&'static str],
    /// What the manifests have now.
    revisions: BTreeMap<&'static str, &'static str>,
    has_policy: bool,
    lines: Vec<String>,
}

impl Writer {
    fn chance(&mut self, percent: u8) -> bool {
        self.random.u8(..100) < percent
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.random.usize(..choices.len())]
    }

    fn flag(&mut self, percent: u8, flag: &'static str) -> &'static str {
        if self.chance(percent) { flag } else { "" }
    }

    fn say(&mut self, line: &str) {
        self.lines
            .push(line.split_whitespace().collect::<Vec<_>>().join(" "));
    }

    /// A troubled command meets a fault. If that may have left it unfinished, someone usually sees to it.
    fn run(&mut self, command: &str, is_troubled: bool) {
        let may_be_unfinished = is_troubled && self.fault(command);
        self.say(&format!("{command} => any"));
        if may_be_unfinished && self.chance(90) {
            self.edits();
            let recovery = self.recovery();
            let is_troubled = self.chance(20);
            self.run(recovery, is_troubled);
        }
    }

    fn recovery(&mut self) -> &'static str {
        match self.random.u8(..10) {
            0..4 => "resume",
            4..7 => "abort",
            7 => {
                self.say("on desktop");
                self.pick(&["resume --plan --lock", "abort"])
            }
            8 => "apply --lock",
            _ => self.lose_the_head(),
        }
    }

    fn lose_the_head(&mut self) -> &'static str {
        let edit = self.pick(&["delete head", "damage head"]);
        self.say(edit);
        "rebuild"
    }

    /// Returns whether it can stop the command.
    fn fault(&mut self, command: &str) -> bool {
        let side = self.pick(&["before", "after"]);
        let trigger = match self.random.u8(..10) {
            0..5 => format!("write {}", self.random.usize(1..=6)),
            5..7 => format!(
                "{} {}",
                if command.starts_with("retire") {
                    "delete"
                } else {
                    "apply"
                },
                self.pick(self.objects)
            ),
            7..9 => format!("request {}", self.random.usize(1..=60)),
            _ => format!("{}s", self.random.usize(1..=3)),
        };
        let effect = match self.random.u8(..20) {
            0..10 => "crash".into(),
            10 => "interrupt".into(),
            11 => "outage".into(),
            12..15 => "disconnect".into(),
            15 => format!("forbid {}", self.pick(&["cm", "pod", "secret", "widget"])),
            _ => self.edit(),
        };
        self.say(&format!("{side} {trigger}: {effect}"));
        ["crash", "interrupt", "outage"].contains(&effect.as_str())
    }

    fn command(&mut self) -> String {
        let object = self.pick(self.objects);
        let timeout = self.flag(20, "--timeout 1s");
        match self.random.u8(..20) {
            0..9 => {
                self.change_manifests();
                let choices = self.choices();
                self.deploy(&choices)
            }
            9..11 => {
                self.change_manifests();
                let upgrade = self.deploy("--keep-removed --replace cm/frozen");
                self.run(&upgrade, false);
                format!("rollback {}", self.choices())
            }
            11..15 => format!("retire --all {timeout} {}", self.flag(10, "--orphan")),
            15..19 => format!("retire {object} {timeout} {}", self.flag(25, "--orphan")),
            _ => self.lose_the_head().into(),
        }
    }

    fn choices(&mut self) -> String {
        let removed = self.pick(&[
            "--retire-removed",
            "--retire-removed",
            "--retire-removed",
            "--keep-removed",
            "",
        ]);
        let replace = if self.objects.contains(&"cm/frozen") {
            self.flag(85, "--replace cm/frozen")
        } else {
            ""
        };
        let more = [
            self.flag(10, "--no-wait"),
            self.flag(25, "--rollback-on-failure"),
            self.flag(30, "--force-conflicts"),
            self.flag(20, "--adopt"),
        ];
        format!("{removed} {replace} {}", more.join(" "))
    }

    fn change_manifests(&mut self) {
        for object in self.objects {
            let revision = match *object {
                "deployment/web" => self.pick(&["2", "3", "broken"]),
                "widget/one" => self.pick(&["2", "silent", "silent"]),
                _ => self.pick(&["2", "3"]),
            };
            match self.random.u8(..10) {
                0..3 => drop(self.revisions.remove(object)),
                3..8 => drop(self.revisions.insert(object, revision)),
                _ => {}
            }
        }
        for (content, container) in [("widget/one", "crd/widgets"), ("extra/cm/c", "ns/extra")] {
            if self.revisions.contains_key(content) && self.objects.contains(&container) {
                self.revisions.entry(container).or_insert("1");
            }
        }
        if self.revisions.is_empty() {
            self.revisions.insert("cm/a", "1");
        }
    }

    fn deploy(&mut self, choices: &str) -> String {
        let manifest = |(object, revision): (&&str, &&str)| {
            format!(
                "{object}={revision}{}",
                if *object == "cm/frozen" {
                    ",immutable"
                } else {
                    ""
                }
            )
        };
        let manifests: Vec<String> = self.revisions.iter().map(manifest).collect();
        let policy = if self.has_policy {
            self.flag(90, "--absence app=web")
        } else {
            ""
        };
        format!("deploy {} {policy} {choices}", manifests.join(" "))
    }

    fn edits(&mut self) {
        while self.chance(40) {
            let edit = self.edit();
            self.say(&edit);
        }
    }

    fn edit(&mut self) -> String {
        let object = self.pick(self.objects);
        let has_pods = self.objects.contains(&"deployment/web");
        match self.random.u8(..14) {
            0 => format!("patch {object}"),

            2..=4 if has_pods => "delete deployment/web --cascade=orphan".into(),
            1 | 2 => format!("delete {object}"),
            5 => format!("recreate {object}"),
            6 => format!("restore {object}"),
            7 if has_pods => "add-finalizer pod/web".into(),
            7..=9 => format!("add-finalizer {object}"),
            10 => "clean-up".into(),
            11 => format!("create {object}"),
            12 => format!(
                "create cm/child --owner {}",
                self.pick(&["cm/a", self.objects[1]])
            ),
            _ => "create cm/stray,app=web".into(),
        }
    }
}
