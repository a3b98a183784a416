//! What we need to know of the user's account, without loading the name service into a static build.

use std::{env, fs, path::PathBuf};

use nix::unistd::{Gid, Group, Uid, User};

/// `HOME` alone, as in kubectl. `env::home_dir` falls back on the name service.
pub fn home_folder() -> Option<PathBuf> {
    env::var_os("HOME")
        .filter(|home| !home.is_empty())
        .map(PathBuf::from)
}

/// Many systems give each user a group of the same name, and a umask of 002.
pub(super) fn is_private_group(uid: u32, gid: u32) -> bool {
    // To ask the name service, a static glibc loads the workstation's NSS modules, which were built for another glibc
    // and can crash it. Without them a directory's users are unknown, so their groups count as shared.
    let found = if cfg!(all(target_env = "gnu", target_feature = "crt-static")) {
        let text = |path| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
        Accounts::in_files(uid, gid, &text("/etc/passwd"), &text("/etc/group"))
    } else {
        Accounts::in_name_service(uid, gid)
    };
    found.is_some_and(|accounts| accounts.make_private(gid))
}

/// What the system says of one user and one group.
#[derive(Debug, PartialEq)]
struct Accounts {
    user: String,
    primary_gid: u32,
    group: String,
    members: Vec<String>,
}

impl Accounts {
    fn in_name_service(uid: u32, gid: u32) -> Option<Self> {
        let user = User::from_uid(Uid::from_raw(uid)).ok()??;
        let group = Group::from_gid(Gid::from_raw(gid)).ok()??;
        Some(Self {
            user: user.name,
            primary_gid: user.gid.as_raw(),
            group: group.name,
            members: group.mem,
        })
    }

    fn in_files(uid: u32, gid: u32, passwd: &str, group: &str) -> Option<Self> {
        let (user, primary_gid) = entry(passwd, uid)?;
        let (group, members) = entry(group, gid)?;
        Some(Self {
            user: user.into(),
            primary_gid: primary_gid.split(':').next()?.parse().ok()?,
            group: group.into(),
            members: members
                .split(',')
                .filter(|name| !name.is_empty())
                .map(String::from)
                .collect(),
        })
    }

    fn make_private(&self, gid: u32) -> bool {
        self.primary_gid == gid
            && self.user == self.group
            && self.members.iter().all(|name| *name == self.user)
    }
}

/// The name and the rest of the first `NAME:PASSWORD:ID:REST` line with this id. `+` and `-` begin NIS rules.
fn entry(table: &str, id: u32) -> Option<(&str, &str)> {
    table
        .lines()
        .map(str::trim_start)
        .filter(|line| !line.starts_with(['#', '+', '-']))
        .find_map(|line| {
            let [name, _, number, rest] =
                line.splitn(4, ':').collect::<Vec<_>>().try_into().ok()?;
            (number.parse() == Ok(id)).then_some((name, rest))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_users_own_group_with_no_other_member_is_private() {
        let passwd = "broken\n#old:x:1000:7::/:\nann:x:1000:1000:Ann:/home/ann:/bin/sh\n";
        for (gid, groups, private) in [
            (1000, "ann:x:1000:", true),
            (1000, "staff:x:50:bob\n\nann:x:1000:ann\n", true),
            (1000, "ann:x:1000:ann,bob", false),
            (1000, "ann:x:1000:bob\nann:x:1000:", false),
            (1000, "users:x:1000:", false),
            (1001, "ann:x:1001:", false),
            (1000, "ann:x:1000", false),
            (1000, "", false),
        ] {
            let found = Accounts::in_files(1000, gid, passwd, groups);
            assert_eq!(
                found.is_some_and(|accounts| accounts.make_private(gid)),
                private,
                "{groups}"
            );
        }
        assert_eq!(Accounts::in_files(1001, 1000, passwd, "ann:x:1000:"), None);
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn the_files_and_the_name_service_agree_on_root() {
        let [passwd, group] =
            ["/etc/passwd", "/etc/group"].map(|path| fs::read_to_string(path).unwrap());
        assert_eq!(
            Accounts::in_files(0, 0, &passwd, &group).unwrap(),
            Accounts::in_name_service(0, 0).unwrap()
        );
    }
}
