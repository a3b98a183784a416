//! Bounds on input. Past one, the refusal is quick and names it.

pub const MIB: u64 = 1 << 20;

pub const MANIFEST_BYTES: u64 = 256 * MIB;
/// Packed or unpacked. Helm has the same limit.
pub const CHART_BYTES: u64 = 100 * MIB;
pub const OBJECTS: usize = 50_000;
pub const OBJECT_BYTES: u64 = 3 * MIB;
pub const DEPTH: usize = 128;
/// Aliases may expand to this many times the input, or to `ALIAS_FLOOR_BYTES` if that is more.
pub const ALIAS_FACTOR: u64 = 10;
pub const ALIAS_FLOOR_BYTES: u64 = 16 * MIB;
pub const KUBECONFIG_BYTES: u64 = 16 * MIB;
pub const PROJECT_RELEASES: usize = 200;
pub const PROJECT_ENVIRONMENTS: usize = 50;
/// In one environment.
pub const PROJECT_CONTEXTS: usize = 100;
pub const BUNDLE_BYTES: u64 = 4 << 40;
pub const BUNDLE_FILES: usize = 100_000;
pub const BUNDLE_IMAGES: usize = 2_000;
pub const BUNDLE_PARTS: usize = 999;
/// For `bundle.json`, and for a bundle's manifests together, which are held in memory.
pub const BUNDLE_LISTING_BYTES: u64 = 32 * MIB;
pub const BLOB_BYTES: u64 = 256 << 30;
/// Registries have the same limit.
pub const IMAGE_MANIFEST_BYTES: u64 = 4 * MIB;
pub const POLICY_BYTES: u64 = MIB;
pub const EXECUTABLE_BYTES: u64 = 512 * MIB;
/// A plan holds both sides of every change, so it can outgrow its manifests.
pub const DOCUMENT_BYTES: u64 = 2048 * MIB;
