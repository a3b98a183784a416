//! The compression of what is stored in the cluster.

use std::io::{Read, Write};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};

use crate::model::{Code, Error, Result, limits};

pub fn pack(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(2));
    encoder
        .write_all(bytes)
        .and_then(|()| encoder.finish())
        .map_err(|error| Error::refused(Code::BadDocument, error.to_string()))
}

/// `None` for damaged data.
pub fn unpack(packed: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    GzDecoder::new(packed)
        .take(limits::DOCUMENT_BYTES)
        .read_to_end(&mut bytes)
        .ok()?;
    Some(bytes)
}
