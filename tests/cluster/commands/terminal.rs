use super::*;

/// The parameters of each control sequence that sets a colour or a style, and the text without any sequence.
fn dissect(shown: &str) -> (Vec<&str>, String) {
    let mut pieces = shown.split("\x1b[");
    let (mut styles, mut text) = (Vec::new(), pieces.next().unwrap().to_owned());
    for piece in pieces {
        let (sequence, rest) =
            piece.split_at(piece.find(|c: char| c.is_ascii_alphabetic()).unwrap() + 1);
        styles.extend(sequence.strip_suffix('m'));
        text += rest;
    }
    (styles, text)
}

#[test]
fn colour_is_for_terminals_without_no_color() {
    let lab = Lab::new();
    install(&lab);
    let plan = lab.plan(&configmap("a", "1"), "");
    for line in ["--help", "--wrong", &format!("show {plan}"), "show missing"] {
        let is_coloured = |run: Run| !dissect(&(run.stdout + &run.stderr)).0.is_empty();
        assert!(
            is_coloured(at_terminal(&lab, 80, &format!("kubectl-ceremony {line}"))),
            "{line}"
        );
        assert!(
            !is_coloured(at_terminal(
                &lab,
                80,
                &format!("NO_COLOR=1 kubectl-ceremony {line}")
            )),
            "{line}"
        );
        assert!(
            !is_coloured(shell(&lab, &format!("TERM=xterm kubectl-ceremony {line}"))),
            "{line}"
        );
    }
}

#[test]
fn help_and_live_progress_fit_a_narrow_terminal() {
    let lab = Lab::new();
    install(&lab);
    let width = |line: &str| line.trim_end().chars().count();
    let help = dissect(
        &at_terminal(&lab, 50, "kubectl-ceremony deploy --help")
            .exits(0)
            .stdout,
    )
    .1;
    assert_eq!(
        help.lines()
            .find(|line| width(line) > 50 && !line.starts_with("Usage:")),
        None
    );

    lab.write(
        "app.yaml",
        deployment("a-workload-whose-pods-never-start", 1, "1"),
    );
    let line =
        "NO_COLOR=1 kubectl-ceremony deploy web -f app.yaml --yes --timeout 8s -o json >receipt";
    let shown = at_terminal(&lab, 40, line).exits(4).stdout;
    let (styles, text) = dissect(&shown);
    assert_eq!(styles, [""; 0]);
    let frame = text
        .split("rolling out: 0 of 1 done")
        .nth(1)
        .unwrap_or_else(|| panic!("no live display: {text}"));
    let object = frame.trim_start().split_inclusive('…').next().unwrap();
    assert_eq!("  ".len() + width(object), 40, "{object:?}");
}

#[test]
fn a_closed_pipe_changes_no_outcome() {
    let lab = Lab::new();
    lab.write("app.yaml", configmap("a", "1"));
    for (line, code) in [
        ("--help", 0),
        ("--wrong -o json", 2),
        ("deploy web -f app.yaml --yes", 0),
        ("status web -o json", 0),
        ("status api", 3),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let status = lab
            .command(line)
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .status()
            .unwrap();
        assert_eq!(status.code(), Some(code), "{line}");
    }
    assert_eq!(lab.audited_outcomes("web"), ["verified"]);
}

#[test]
fn kubectl_passes_the_version_flag_on() {
    let lab = Lab::unpinned(&Plane::shared());
    install(&lab);
    let version = shell(&lab, "kubectl ceremony --version").exits(0).stdout;
    assert_eq!(
        version,
        concat!("kubectl-ceremony ", env!("CARGO_PKG_VERSION"), "\n")
    );
}

#[test]
fn keys_typed_before_the_question_do_not_answer_it() {
    let lab = Lab::new();
    install(&lab);
    lab.write("app.yaml", configmap("a", "1"));
    let deploy = "kubectl-ceremony deploy web -f app.yaml";
    lab.writes_nothing(|| {
        answering(&lab, deploy, "y\n", "n\n").exits(3);
        answering(&lab, deploy, "y", "\n").exits(3);
        answering(
            &lab,
            "cat app.yaml | kubectl-ceremony deploy web -f -",
            "y\n",
            "n\n",
        )
        .exits(3);
    });
    answering(&lab, deploy, "n\n", "y\n").exits(0);
}

#[test]
fn a_passphrase_is_asked_for_on_the_terminal_although_there_is_a_display() {
    let lab = Lab::new();
    install(&lab);
    let plan = lab.plan(&configmap("a", "1"), "");
    shell(&lab, "ssh-keygen -qt ed25519 -N open-sesame -f key").exits(0);
    lab.write("screen", "");
    let (keys, mut keyboard) = std::io::pipe().unwrap();
    let line = format!("kubectl-ceremony approve {plan} --key key --out approval --yes");
    let mut command = on_terminal(&lab, 80, &line);
    command.stdin(keys);
    command.env("DISPLAY", "none").env("SSH_ASKPASS", "false");
    let mut running = Running::start(command);
    wait_until("it asks", || {
        lab.read("screen").contains("Enter passphrase") || running.has_ended()
    });
    keyboard.write_all(b"open-sesame\n").ok();
    running.wait().exits(0);
    assert!(lab.path("approval").exists());
}
