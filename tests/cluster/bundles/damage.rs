use std::io::Read;

use tar::{EntryType, Header};

use super::*;

type Files = Vec<(String, Vec<u8>)>;

fn unpacked(bundle: &[u8]) -> Files {
    let mut archive = tar::Archive::new(bundle);
    let file = |entry: std::io::Result<tar::Entry<'_, &[u8]>>| {
        let (mut entry, mut bytes) = (entry.unwrap(), Vec::new());
        entry.read_to_end(&mut bytes).unwrap();
        (entry.path().unwrap().display().to_string(), bytes)
    };
    archive.entries().unwrap().map(file).collect()
}

/// With no check of the name.
fn header(name: &str, kind: EntryType, size: u64) -> Vec<u8> {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().to_vec()
}

fn packed(files: &Files) -> Vec<u8> {
    let mut tar = Vec::new();
    for (name, bytes) in files {
        tar.extend(header(name, EntryType::Regular, bytes.len() as u64));
        tar.extend(bytes);
        tar.resize(tar.len().next_multiple_of(512), 0);
    }
    [tar, vec![0; 1024]].concat()
}

/// Changes `bundle.json` as somebody would who also mends its digest.
fn with_contents(mut files: Files, edit: impl FnOnce(&mut serde_json::Value)) -> Vec<u8> {
    let mut contents = serde_json::from_slice(&files[0].1).unwrap();
    edit(&mut contents);
    files[0].1 = contents.to_string().into();
    files[1].1 = format!("{}  bundle.json\n", &sha256(&files[0].1)[7..]).into();
    packed(&files)
}

fn check(lab: &Lab, bundle: &[u8]) -> Run {
    lab.write("changed.bundle", bundle);
    lab.run("bundle check changed.bundle")
}

#[test]
fn one_flipped_bit_is_found_wherever_it_is() {
    let outside = Outside::with_bundle(&[700]);
    let (bundle, mut random) = (outside.bytes("web.bundle"), fastrand::Rng::with_seed(19));
    // Several in each block, so in each header, each file and each padding.
    for start in (0..bundle.len()).step_by(128) {
        let (place, mut changed) = (start + random.usize(..128), bundle.clone());
        changed[place] ^= 1 << random.u8(..8);
        let run = check(&outside.lab, &changed);
        assert_eq!(run.code, Some(1), "byte {place}{run}");
    }
    for size in [
        0,
        100,
        bundle.len() / 2,
        bundle.len() - 1024,
        bundle.len() - 1,
    ] {
        check(&outside.lab, &bundle[..size]).exits(1);
    }
}

#[test]
fn a_finding_names_the_blob_and_its_image_and_stops_a_push() {
    let (outside, inside) = (Outside::with_bundle(&[700]), Registry::plain());
    let (lab, files, layer) = (
        &outside.lab,
        unpacked(&outside.bytes("web.bundle")),
        sha256(&noise(1, 700)),
    );
    check(lab, &packed(&files)).exits(0);
    let place = files
        .iter()
        .position(|(name, _)| name.ends_with(&layer[7..]))
        .unwrap();
    let changed = |edit: &dyn Fn(&mut Files)| {
        let mut files = files.clone();
        edit(&mut files);
        check(lab, &packed(&files)).exits(1)
    };
    changed(&|files| drop(files.remove(place)))
        .says(&format!("blob {layer} is missing"))
        .says("shop/web:1");
    changed(&|files| files.retain(|(name, _)| !name.starts_with("locks/")))
        .says("locks/web.lock is missing");
    changed(&|files| files.push(("extra".into(), Vec::new()))).says("extra belongs to no lock");
    changed(&|files| files[place].1[0] ^= 1)
        .says(&format!("blob {layer} is damaged"))
        .says("shop/web:1");
    lab.run(&push_line("changed.bundle", &inside, "locks"))
        .exits(1);
    assert!(inside.is_empty() && !lab.path("locks").exists());

    let without_the_image = with_contents(files, |contents| {
        contents["images"] = json!([]);
        contents["locks"][0]["images"] = json!([]);
    });
    check(lab, &without_the_image)
        .exits(1)
        .says("shop/web:1@sha256:")
        .says("of web is missing");
}

#[test]
fn what_no_bundle_has_is_refused_and_nothing_is_written() {
    let (outside, inside) = (Outside::with_bundle(&[700]), Registry::plain());
    let (lab, bundle) = (&outside.lab, outside.bytes("web.bundle"));
    let after = |more: Vec<u8>| [&bundle[..bundle.len() - 1024], &more, &[0; 1024]].concat();
    let edited = |pointer: &str, value: &str| {
        with_contents(unpacked(&bundle), |it| {
            *it.pointer_mut(pointer).unwrap() = value.into()
        })
    };
    for (bundle, words) in [
        (
            after(header("locks/db.lock", EntryType::Symlink, 0)),
            "is a link",
        ),
        (
            after(header("locks/db.lock", EntryType::Link, 0)),
            "is a link",
        ),
        (
            after(header("long", EntryType::GNULongName, 1 << 33)),
            "something else than a plain file",
        ),
        (after(header("../escaped", EntryType::Regular, 0)), "`..`"),
        (
            after(header("/escaped", EntryType::Regular, 0)),
            "is absolute",
        ),
        (
            after(header("locks/web.lock", EntryType::Regular, 0)),
            "locks/web.lock twice",
        ),
        (
            after(header("huge", EntryType::Regular, 1 << 40)),
            "limit of 256 GiB",
        ),
        (
            after(header("folder/", EntryType::Directory, 0).repeat(100_000)),
            "limit of 100000 files",
        ),
        (edited("/locks/0/name", "../escaped"), "not a valid bundle"),
        (
            edited("/images/0/repository", "--insecure"),
            "not the name of an image",
        ),
        (
            edited("/images/0/tags/0", "a b"),
            "not the name of an image",
        ),
    ] {
        check(lab, &bundle).exits(2).says(words);
        lab.run(&push_line("changed.bundle", &inside, "out/locks"))
            .exits(2)
            .says(words);
    }
    assert!(inside.is_empty() && !lab.path("out").exists());
}

#[test]
fn a_split_bundle_names_the_part_that_is_missing_or_damaged() {
    let (outside, inside) = (Outside::with_bundle(&[250_000]), Registry::plain());
    let lab = &outside.lab;
    lab.ok("bundle create web.lock --out split --split 100KB --plain-http");
    assert_eq!(
        outside.names_like("split"),
        ["split", "split.001", "split.002", "split.003"]
    );
    let parts = ["split.001", "split.002", "split.003"].map(|name| outside.bytes(name));
    assert!(parts.concat() == outside.bytes("web.bundle") && parts[0].len() == 100_000);
    lab.run("bundle check split.001")
        .exits(2)
        .says("name the list of its parts, split");

    fs::remove_file(lab.path("split.002")).unwrap();
    lab.run("bundle check split")
        .exits(1)
        .says("part split.002 is missing");
    lab.write("split.002", &parts[1][1..]);
    lab.run("bundle check split")
        .exits(1)
        .says("part split.002 has 99999 bytes");
    lab.write("split.002", &parts[0]);
    lab.run("bundle check split")
        .exits(1)
        .says("part split.002 is damaged")
        .never_says("split.001");
    lab.write("split.002", &parts[1]);
    lab.ok(&push_line("split", &inside, "locks"));
    assert!(inside.digest_of(lab, "mirror/shop/web:1").is_some());
    lab.ok("bundle create web.lock --out delta --since split --plain-http")
        .says("leaves out 250");
}
