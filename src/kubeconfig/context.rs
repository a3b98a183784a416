//! One context of a kubeconfig, with every file that it names read in.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    path::{Path, PathBuf},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Map, Value, json};

use super::{
    exec::{CLUSTER_EXTENSION, Exec},
    file::{Entry, Kubeconfig},
};
use crate::{
    model::{Code, Digest, Error, Json, Result, limits::KUBECONFIG_BYTES},
    safe_fs::{self, Authority},
};

/// Fields of a kubeconfig entry.
pub(super) type Fields = Map<String, Value>;

/// Only fields that we understand are kept, so kubectl is told nothing that the pin has not seen.
#[derive(Clone)]
pub struct Context {
    name: String,
    namespace: Option<String>,
    pub(super) cluster: Value,
    pub(super) ca: Option<Digest>,
    user: Fields,
    pub(super) source: Source,
    /// It came from a command file, so the caller's variables and terminal have no say.
    pub(super) unattended: bool,
}

/// Where fresh credentials come from.
#[derive(Clone)]
pub(super) enum Source {
    Fixed,
    TokenFile(PathBuf),
    Helper(Exec),
}

impl Context {
    pub fn load(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Self> {
        Self::select(&Kubeconfig::load(kubeconfig)?, context)
    }

    pub fn names(kubeconfig: Option<&Path>) -> Result<BTreeSet<String>> {
        Ok(Kubeconfig::load(kubeconfig)?.contexts.into_keys().collect())
    }

    /// Looks at no environment variable and no current context. Relative paths start in the folder of `path`.
    pub fn from_bytes(bytes: &[u8], path: &Path, context: &str) -> Result<Self> {
        let mut config = Kubeconfig::default();
        config.merge(bytes, path)?;
        config.current_context = None;
        Ok(Self {
            unattended: true,
            ..Self::select(&config, Some(context))?
        })
    }

    fn select(config: &Kubeconfig, wanted: Option<&str>) -> Result<Self> {
        let unknown = |message: String| {
            let names: Vec<&str> = config
                .contexts
                .keys()
                .map(String::as_str)
                .take(20)
                .collect();
            Error::input(Code::ContextUnknown, message).hint(match names.as_slice() {
                [] => "the kubeconfig has no contexts; name another with --kubeconfig".to_owned(),
                _ => format!("choose one with --context: {}", names.join(", ")),
            })
        };
        let name = wanted
            .filter(|name| !name.is_empty())
            .or(config.current_context.as_deref());
        let name = name.ok_or_else(|| unknown("the kubeconfig has no current context".into()))?;
        let entry = config
            .contexts
            .get(name)
            .ok_or_else(|| unknown(format!("there is no context `{name}`")))?;
        let undefined =
            |kind: &str, name: &str| entry.invalid(&format!("its {kind} `{name}` is not defined"));

        let cluster = entry.text("cluster")?.unwrap_or_default();
        let (cluster, ca) = read_cluster(
            config
                .clusters
                .get(&cluster)
                .ok_or_else(|| undefined("cluster", &cluster))?,
        )?;
        let (user, source) = match entry.text("user")? {
            Some(user) => read_user(
                config
                    .users
                    .get(&user)
                    .ok_or_else(|| undefined("user", &user))?,
            )?,
            None => (Fields::new(), Source::Fixed),
        };
        Ok(Self {
            name: name.to_owned(),
            namespace: entry.text("namespace")?,
            cluster,
            ca,
            user,
            source,
            unattended: false,
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn server(&self) -> &str {
        self.cluster.text("/server")
    }

    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// This context alone, naming no file but its credential helper. It holds credentials.
    pub fn reduced_kubeconfig(&self) -> Vec<u8> {
        match &self.source {
            Source::Helper(exec) => {
                self.kubeconfig_with(Fields::from_iter([("exec".to_owned(), json!(exec))]))
            }
            _ => self.kubeconfig_with(Fields::new()),
        }
    }

    /// What a child gets: never the helper, only what it answered.
    pub(super) fn kubeconfig_with(&self, credentials: Fields) -> Vec<u8> {
        let user: Fields = self.user.clone().into_iter().chain(credentials).collect();
        let context = json!({"cluster": "cluster", "user": "user", "namespace": self.namespace().unwrap_or_default()});
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": self.name,
            "clusters": [{"name": "cluster", "cluster": self.cluster}],
            "users": [{"name": "user", "user": user}],
            "contexts": [{"name": self.name, "context": context}],
        });
        format!("{config:#}\n").into_bytes()
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("name", &self.name)
            .field("server", &self.server())
            .finish_non_exhaustive()
    }
}

fn read_cluster(entry: &Entry) -> Result<(Value, Option<Digest>)> {
    let mut fields = texts(entry, &["tls-server-name", "proxy-url"])?;
    let ca = entry.inlined("certificate-authority")?;
    let insecure = entry.flag("insecure-skip-tls-verify")?;
    if insecure && ca.is_some() {
        return Err(
            entry.invalid("it has both a certificate authority and `insecure-skip-tls-verify`")
        );
    }
    let mut server = entry
        .text("server")?
        .ok_or_else(|| entry.invalid("it has no `server`"))?;
    if !server.contains("://") {
        server.insert_str(
            0,
            if insecure || ca.is_some() {
                "https://"
            } else {
                "http://"
            },
        );
    }
    let url = server
        .parse::<ureq::http::Uri>()
        .ok()
        .filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
    match url.as_ref().and_then(|url| url.authority()) {
        None => return Err(entry.invalid("`server` is not an https:// or http:// URL")),
        Some(host) if host.as_str().contains('@') => {
            return Err(entry.invalid("`server` must not hold credentials"));
        }
        Some(_) => fields.insert("server".into(), server.into()),
    };
    for key in ["insecure-skip-tls-verify", "disable-compression"] {
        fields.extend(entry.flag(key)?.then(|| (key.to_owned(), true.into())));
    }
    fields.extend(ca.as_ref().map(|pem| {
        (
            "certificate-authority-data".to_owned(),
            STANDARD.encode(pem).into(),
        )
    }));
    let mut extensions = entry.field::<Vec<Value>>("extensions")?;
    extensions.retain(|extension| extension["name"] == CLUSTER_EXTENSION);
    fields.extend((!extensions.is_empty()).then(|| ("extensions".to_owned(), extensions.into())));
    Ok((fields.into(), ca.map(|pem| Digest::of(&pem))))
}

fn read_user(entry: &Entry) -> Result<(Fields, Source)> {
    if !entry.fields["auth-provider"].is_null() {
        return Err(Error::refused(
            Code::AuthProvider,
            "the context logs in with `auth-provider`, which cannot be pinned",
        )
        .hint("use an `exec` helper (kubelogin, gke-gcloud-auth-plugin), then `kubectl ceremony init --pin-helper`"));
    }
    let mut fields = texts(entry, &["token", "username", "password", "as", "as-uid"])?;
    let groups: Vec<String> = entry.field("as-groups")?;
    fields.extend((!groups.is_empty()).then(|| ("as-groups".to_owned(), json!(groups))));
    let extra: BTreeMap<String, Vec<String>> = entry.field("as-user-extra")?;
    fields.extend((!extra.is_empty()).then(|| ("as-user-extra".to_owned(), json!(extra))));
    for key in ["client-certificate", "client-key"] {
        fields.extend(
            entry
                .inlined(key)?
                .map(|pem| (format!("{key}-data"), STANDARD.encode(pem).into())),
        );
    }
    if let Some(path) = entry.text("tokenFile")?.map(|path| entry.resolve(&path)) {
        fields.extend(read_token(&path)?);
        return Ok((fields, Source::TokenFile(path)));
    }
    // Like kubectl, leave the helper alone when there are credentials already.
    let has_credentials = ["token", "username", "client-certificate-data"]
        .iter()
        .any(|key| fields.contains_key(*key));
    let exec = if has_credentials {
        None
    } else {
        Exec::read(entry)?
    };
    Ok((fields, exec.map_or(Source::Fixed, Source::Helper)))
}

pub(super) fn read_token(path: &Path) -> Result<Fields> {
    let bytes = safe_fs::read(path, Authority::Trusted, KUBECONFIG_BYTES)
        .map_err(|error| error.about("the kubeconfig's `tokenFile`"))?;
    match std::str::from_utf8(&bytes).map(str::trim) {
        Ok(token) if !token.is_empty() => {
            Ok(Fields::from_iter([("token".to_owned(), token.into())]))
        }
        _ => Err(Error::input(
            Code::KubeconfigInvalid,
            format!("{} holds no token", path.display()),
        )
        .hint("write the token to it, or remove `tokenFile` from the kubeconfig")),
    }
}

fn texts(entry: &Entry, keys: &[&str]) -> Result<Fields> {
    let mut fields = Fields::new();
    for key in keys {
        fields.extend(
            entry
                .text(key)?
                .map(|text| ((*key).to_owned(), text.into())),
        );
    }
    Ok(fields)
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::safe_fs::fixture::{chmod, file, folder};

    /// The context of a kubeconfig in `dir` with these cluster and user fields, in YAML's flow style.
    pub fn context(dir: &Path, cluster: &str, user: &str) -> Result<Context> {
        let text = format!(
            "clusters: [{{name: k, cluster: {{{cluster}}}}}]\nusers: [{{name: u, user: {{{user}}}}}]\n\
             contexts: [{{name: c, context: {{cluster: k, user: u}}}}]"
        );
        Context::from_bytes(text.as_bytes(), &dir.join("config"), "c")
    }

    fn reduced(context: &Context) -> Value {
        serde_json::from_slice(&context.reduced_kubeconfig()).unwrap()
    }

    #[test]
    fn the_first_file_wins_and_paths_start_at_the_file_that_names_them() {
        let ((_first, one), (_second, two)) = (folder(), folder());
        let name = "arn:aws:eks:eu-west-1:1:cluster/a";
        let first = format!(
            "current-context: {name}\nusers:\n- {{name: u, user: {{tokenFile: token}}}}\n\
             - {{name: other, user: {{token: unrelated}}}}"
        );
        let second = format!(
            "current-context: loser\nusers: [{{name: u, user: {{token: loser}}}}]\n\
             clusters: [{{name: k, cluster: {{server: 'https://a.test/k8s/c-1', certificate-authority: ./ca}}}}]\n\
             contexts: [{{name: '{name}', context: {{cluster: k, user: u, namespace: shop}}}}]"
        );
        file(&one, "token", "winner\n", 0o600);
        file(&two, "ca", "pem", 0o644);
        let paths = vec![
            one.join("missing"),
            file(&one, "a", first, 0o600),
            file(&two, "b", second, 0o600),
        ];
        let context = Context::select(&Kubeconfig::read_existing(paths).unwrap(), None).unwrap();
        assert_eq!((context.name(), context.namespace()), (name, Some("shop")));
        let config = reduced(&context);
        assert_eq!(
            config["users"],
            json!([{"name": "user", "user": {"token": "winner"}}])
        );
        let cluster =
            json!({"server": "https://a.test/k8s/c-1", "certificate-authority-data": "cGVt"});
        assert_eq!(config["clusters"][0]["cluster"], cluster);
        chmod(&two.join("ca"), 0o666);
        let again = Context::from_bytes(
            &context.reduced_kubeconfig(),
            Path::new("/elsewhere/config"),
            name,
        )
        .unwrap();
        assert_eq!(
            (reduced(&again), again.ca),
            (config, Some(Digest::of(b"pem")))
        );
        assert_eq!(
            Context::load(Some(&two.join("b")), Some(name))
                .unwrap_err()
                .code,
            Code::FileAuthority
        );
    }

    #[test]
    fn impersonation_and_routing_are_kept_and_a_child_never_gets_the_helper() {
        let exec = "exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: bin/login, args: null}";
        let cluster =
            "server: 'https://a.test', proxy-url: 'socks5://p.test', tls-server-name: b.test";
        let user = format!("as: ann, as-groups: [ops], as-user-extra: {{team: [a]}}, {exec}");
        let context = context(Path::new("/home"), cluster, &user).unwrap();
        assert_eq!(
            reduced(&context).text("/users/0/user/exec/command"),
            "/home/bin/login"
        );
        let child: Value = serde_json::from_slice(&context.kubeconfig_with(Fields::new())).unwrap();
        assert_eq!(
            child["users"][0]["user"],
            json!({"as": "ann", "as-groups": ["ops"], "as-user-extra": {"team": ["a"]}})
        );
        assert_eq!(
            child.text("/clusters/0/cluster/proxy-url"),
            "socks5://p.test"
        );
        assert_eq!(child.text("/clusters/0/cluster/tls-server-name"), "b.test");
    }

    #[test]
    fn names_that_look_like_other_types_and_any_json_are_read() {
        let yaml = "base: &base {server: 'https://a.test'}\nclusters: [{name: 007, cluster: {<<: *base}}]\n\
                    users: [{name: y, user: {token: 1_000}}]\n\
                    contexts: [{name: no, context: {cluster: 007, user: y, namespace: on}}]";
        let context = Context::from_bytes(yaml.as_bytes(), Path::new("config"), "no").unwrap();
        assert_eq!(
            (context.server(), context.namespace()),
            ("https://a.test", Some("on"))
        );
        assert_eq!(reduced(&context).text("/users/0/user/token"), "1_000");

        let deep = "{\"a\":".repeat(32) + "1" + &"}".repeat(32);
        let more = format!("{{\n\t\"kind\":\"\\ud83d\\ude80\\/\",\"extensions\":{deep},");
        let json = String::from_utf8(context.reduced_kubeconfig())
            .unwrap()
            .replacen('{', &more, 1);
        assert_eq!(
            reduced(&Context::from_bytes(json.as_bytes(), Path::new("config"), "no").unwrap()),
            reduced(&context)
        );
    }

    #[test]
    fn mistakes_are_named_and_credentials_are_not() {
        let server = "server: 'https://a.test'";
        for (cluster, user, expected) in [
            ("", "", "no `server`"),
            ("server: 'ftp://a.test'", "", "not an https://"),
            (
                "server: 'https://ann:hunter2@a.test'",
                "",
                "must not hold credentials",
            ),
            (
                "server: a.test, insecure-skip-tls-verify: yes, certificate-authority-data: cGVt",
                "",
                "both",
            ),
            (server, "token: [hunter2]", "`token` has the wrong type"),
            (
                server,
                "as-groups: hunter2",
                "`as-groups` has the wrong type",
            ),
            (server, "client-key-data: hunter2!", "not base64"),
            (server, "token: 'hunter2", "line "),
            (server, "tokenFile: missing", "does not exist"),
            (server, "auth-provider: {name: oidc}", "auth-provider"),
            (server, "exec: {apiVersion: v0, command: x}", "apiVersion"),
        ] {
            let error = context(Path::new("/nowhere"), cluster, user).unwrap_err();
            assert!(
                error.message.contains(expected) && !format!("{error:?}").contains("hunter2"),
                "{error}"
            );
        }
        for text in [
            "",
            "[]",
            "contexts: 1",
            "contexts: [1, 2]",
            "contexts: [{name: c, context: 1}]",
        ] {
            assert!(
                Context::from_bytes(text.as_bytes(), Path::new("config"), "c").is_err(),
                "{text}"
            );
        }
    }
}
