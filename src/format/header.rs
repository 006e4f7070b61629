//! The bytes that open a file of any version: the magic, the version, the body's length and its CRC-32.

use super::{FORMAT_VERSION, damaged};
use crate::{Error, Result};

const MAGIC: &[u8; 8] = b"RKHSMETA";

pub(super) struct Header {
    pub(super) version: u32,
    /// Of the body.
    pub(super) length: u64,
    checksum: u32,
}

/// A whole file, from its body.
pub(super) fn prepend(body: &[u8]) -> Vec<u8> {
    let length = (body.len() as u64).to_le_bytes();
    let checksum = crc32fast::hash(body).to_le_bytes();
    [&MAGIC[..], &FORMAT_VERSION.to_le_bytes(), &length, &checksum, body].concat()
}

impl Header {
    pub(super) const SIZE: usize = 8 + 4 + 8 + 4;

    pub(super) fn read(bytes: &[u8]) -> Result<Self> {
        if !bytes.starts_with(MAGIC) && (bytes.is_empty() || !MAGIC.starts_with(bytes)) {
            return Err(Error::Format("it is not an rkhsmetamod model file".into()));
        }
        let header = Self::parse(bytes).ok_or_else(|| Error::Format("the file is truncated".into()))?;
        match header.version {
            0 => Err(damaged("its format version is 0")),
            1..=FORMAT_VERSION => Ok(header),
            newer => Err(Error::Format(format!(
                "its format version is {newer}, newer than this release's {FORMAT_VERSION}; upgrade rkhsmetamod"
            ))),
        }
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let (&version, rest) = bytes.get(MAGIC.len()..)?.split_first_chunk()?;
        let (&length, rest) = rest.split_first_chunk()?;
        let checksum = u32::from_le_bytes(*rest.first_chunk()?);
        Some(Self { version: u32::from_le_bytes(version), length: u64::from_le_bytes(length), checksum })
    }

    /// What follows this header in the whole file's bytes.
    pub(super) fn checked_body<'a>(&self, bytes: &'a [u8]) -> Result<&'a [u8]> {
        let body = &bytes[Self::SIZE..];
        if (body.len() as u64) < self.length {
            let (found, promised) = (body.len(), self.length);
            return Err(Error::Format(format!(
                "the file is truncated: it has {found} of its {promised} bytes of data"
            )));
        }
        if body.len() as u64 > self.length || crc32fast::hash(body) != self.checksum {
            return Err(damaged("its checksum does not match"));
        }
        Ok(body)
    }
}
