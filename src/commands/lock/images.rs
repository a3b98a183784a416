//! What locking does with images: it applies the images file, pins tags, and warns of what it could not cover.

use std::{collections::BTreeSet, path::Path};

use serde_json::Value;

use super::options::{LockOptions, Pinning};
use crate::{
    bundle::{self, Registry},
    cluster::Stop,
    document::{Field, policy::Policy},
    manifest::ImageName,
    model::{Result, limits},
    policy::{
        images::{self, ImageMap, Images},
        some_of,
    },
    safe_fs::{self, Authority},
};

pub fn read_image_map(path: &Path) -> Result<ImageMap> {
    let bytes = safe_fs::read(path, Authority::Plain, limits::POLICY_BYTES)?;
    ImageMap::parse(&path.display().to_string(), &bytes)
}

pub(super) struct ImageRewriter<'a> {
    map: Option<ImageMap>,
    pinning: Option<(Registry, &'a Pinning)>,
}

impl<'a> ImageRewriter<'a> {
    pub fn new(options: &'a LockOptions) -> Result<Self> {
        let path = options.images.as_deref().filter(|_| !options.only_to_look);
        let mut map = path.map(read_image_map).transpose()?;
        if options.shares_images {
            map = map.map(ImageMap::shared);
        }
        let connect = |pinning: &'a Pinning| -> Result<_> {
            let workspace = options.settings.clone().unwrap_or_default().workspace()?;
            Ok((
                Registry::new(&workspace, &pinning.access, &Stop::default())?,
                pinning,
            ))
        };
        Ok(Self {
            map,
            pinning: options.pinning.as_ref().map(connect).transpose()?,
        })
    }

    /// Tags are pinned last, at the registry that the lock will name.
    pub fn rewrite(
        &self,
        objects: &mut [Value],
        mut policy: Option<&mut Policy>,
        masked: &[Field],
    ) -> Result<Images> {
        let mut found = images::find(objects, policy.as_deref(), masked);
        if let Some(map) = &self.map {
            found.replace(
                &map.replacements(&found.names())?,
                objects,
                policy.as_deref_mut(),
            );
        }
        if let Some((registry, pinning)) = &self.pinning {
            let pins = bundle::pin(registry, &found.names(), pinning.platform.as_ref())?;
            found.replace(&pins, objects, policy);
        }
        Ok(found)
    }
}

pub(super) fn tags_warning(images: &BTreeSet<String>) -> Option<String> {
    let tagged: Vec<String> = (images.iter())
        .filter(|image| ImageName::parse(image).digest.is_none())
        .cloned()
        .collect();
    (!tagged.is_empty()).then(|| {
        format!(
            "named by a tag, which can move: {}; --pin-images or --images can pin them to digests",
            some_of(tagged)
        )
    })
}
