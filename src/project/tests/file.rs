use std::path::{Path, PathBuf};

use crate::{
    model::{ErrorKind, Result},
    project::{Project, Source, levels, parse::parse},
};

const RELEASES: &str = "releases:
- {name: shop, files: [shop/], version: 1.10, needs: [db]}
- {name: db, namespace: data, chart: db.tgz, values: [db.yaml], needs: [certs]}
- {name: certs, kustomize: certs}
";

/// `RELEASES` begins on line 2, and `more` on line 6.
fn read(more: &str) -> Result<Project> {
    let text = format!("schema: ceremony/project/v1\n{RELEASES}{more}\n");
    parse(Path::new("infra/ceremony.yaml"), text.as_bytes())
}

#[test]
fn overrides_replace_scalars_and_append_lists() {
    let project = read(
        "environments:
  production:
    contexts: [007, [eu, us]]
    after: {environment: staging}
    policy: prod.yaml
    releases:
      shop: {files: [prod/shop.yaml], version: 2.0.0}
      db: {values: [prod/db.yaml], skip: true}
    perContext:
      eu: {shop: {files: [eu.yaml], namespace: no}, db: {skip: false}}
  staging: {contexts: [stg]}",
    )
    .unwrap();
    let [staging, production] = &project.environments[..] else {
        panic!("two environments");
    };
    assert_eq!(project.releases, ["certs", "db", "shop"]);
    let waves = production.contexts.iter();
    let waves: Vec<_> = waves
        .map(|it| (&*it.name, it.wave, it.releases.len()))
        .collect();
    assert_eq!(waves, [("007", 1, 2), ("eu", 2, 3), ("us", 2, 2)]);

    let files = |names: &[&str]| Source::Files {
        paths: names
            .iter()
            .map(|name| Path::new("infra").join(name))
            .collect(),
        recursive: false,
    };
    let shop = production.contexts[1].release("shop").unwrap();
    assert_eq!(shop.source, files(&["shop/", "prod/shop.yaml", "eu.yaml"]));
    assert_eq!(shop.shared, files(&["shop/"]));
    assert_eq!(
        (shop.version.as_deref(), shop.namespace.as_deref()),
        (Some("2.0.0"), Some("no"))
    );
    assert_eq!(shop.policy, Some(PathBuf::from("infra/prod.yaml")));
    assert_eq!(
        staging.contexts[0].releases[2].version.as_deref(),
        Some("1.10")
    );
    // It needs `certs` through `db`, which this context skips.
    assert_eq!(levels(&production.contexts[0].chosen(&[])), [[0], [1]]);
}

#[test]
fn each_mistake_is_named_with_its_line() {
    let one = "environments: {a: {contexts: [c]}}";
    let within = |keys: &str| format!("environments:\n  a:\n    contexts: [c]\n    {keys}");
    for (more, expected) in [
        (
            format!("{one}\nenviroment: 1"),
            ":7: unknown key `enviroment`; the nearest known key is `environments`",
        ),
        (
            format!("- {{name: x, files: [x], need: [db]}}\n{one}"),
            ":6: unknown key `need`",
        ),
        (
            format!("- {{name: x, files: [x], needs: [y]}}\n{one}"),
            ":6: `needs` names y, which is no release",
        ),
        (
            format!(
                "- {{name: x, files: [x], needs: [y]}}\n- {{name: y, files: [y], needs: [shop, x]}}\n{one}"
            ),
            ":7: `needs` goes in a circle: x -> y -> x",
        ),
        (
            format!("- {{name: db, files: [x]}}\n{one}"),
            ":6: there is a release db on line 4 already",
        ),
        (
            format!("- {{name: x, files: [x], chart: y}}\n{one}"),
            ":6: x needs exactly one of",
        ),
        (format!("- {{name: X, files: [x]}}\n{one}"), ":6: "),
        (
            format!("- {{name: x, files: [x], skip: true}}\n{one}"),
            ":6: `skip` is for an environment",
        ),
        (
            format!("- {{name: x, files: [x], removed: delete}}\n{one}"),
            ":6: \"delete\" is neither retire nor keep",
        ),
        (
            format!(
                "- {{name: x, files: [x], policy: own}}\n{}",
                within("policy: all")
            ),
            ":10: release x has its own `policy` too",
        ),
        (String::new(), "0 `environments`"),
        (
            "environments: {a: {policy: p}}".into(),
            ":6: a has no `contexts`",
        ),
        (
            "environments: {a: {contexts: [c, [d, c]]}}".into(),
            ":6: context c is listed twice",
        ),
        (
            "environments: {a: {contexts: [[[c]]]}}".into(),
            ":6: expected text",
        ),
        (
            "environments: {'a b': {contexts: [c]}}".into(),
            ":6: \"a b\" is no name",
        ),
        (
            within("after: {environment: a}"),
            ":9: `after` goes in a circle: a -> a",
        ),
        (
            within("after: {environment: b}"),
            ":9: `after` names b, which is no environment",
        ),
        (within("after: {soak: 1h}"), ":9: `environment` is missing"),
        (
            within("after: {environment: b, soak: 2h, maxAge: 1h}\n  b: {contexts: [d]}"),
            ":9: `maxAge` has to be longer",
        ),
        (
            within("after: {environment: b, signers: keys.txt}\n  b: {contexts: [d]}"),
            ":9: ",
        ),
        (
            within("releases:\n      shpo:\n        skip: true"),
            ":10: shpo is no release",
        ),
        (
            within("releases: {shop: {values: [v]}}"),
            ":9: `values` does not fit shop",
        ),
        (
            within("releases: {shop: {needs: [certs]}}"),
            ":9: `needs` is the same in every environment",
        ),
        (
            within("perContext:\n      d:\n        shop: {skip: true}"),
            ":10: d is none of the `contexts` of a",
        ),
    ] {
        let error = read(&more)
            .err()
            .unwrap_or_else(|| panic!("it took {more}"));
        assert!(
            error.message.starts_with("infra/ceremony.yaml:") && error.message.contains(expected),
            "{more}\n{error}"
        );
        assert_eq!(error.kind, ErrorKind::Input);
    }
}
