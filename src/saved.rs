//! Saved models: a header, then the model in MessagePack. `docs/file-format.md` describes the format.

use std::{fs::File, io::Read, path::Path};

use serde::{Deserialize, Serialize};

use crate::{Error, MetaModel, MultiOutputModel, Result, model::outliers::dominant_runs, penalized::PenalizedFit};

const MAGIC: &[u8; 8] = b"RKHSMETA";
/// The format that this release writes. It reads that one and every earlier one.
pub const FORMAT_VERSION: u32 = 2;
/// The magic, the version, the body's length and its CRC-32.
const HEADER: usize = 8 + 4 + 8 + 4;

/// A model of any kind that can be saved.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "there is one at a time, and callers match on the models themselves")]
pub enum SavedModel {
    /// From [`fit`](crate::fit).
    Meta(MetaModel),
    /// From [`fit_many`](crate::fit_many).
    MultiOutput(MultiOutputModel),
    /// From the [`penalized`](crate::penalized) estimator.
    Penalized(PenalizedFit),
}

/// Reads a model that was saved from Rust or Python. The file holds data only, and is checked.
pub fn load(path: impl AsRef<Path>) -> Result<SavedModel> {
    let (mut file, mut bytes) = (File::open(&path).map_err(|error| at(path.as_ref(), error))?, Vec::new());
    // A foreign file may be huge.
    (&mut file).take(HEADER as u64).read_to_end(&mut bytes).map_err(|error| at(path.as_ref(), error))?;
    file.take(read_header(&bytes)?.length.saturating_add(1)).read_to_end(&mut bytes)?;
    SavedModel::from_bytes(&bytes)
}

fn at(path: &Path, error: std::io::Error) -> std::io::Error {
    std::io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

struct Header {
    version: u32,
    /// Of the body.
    length: u64,
    checksum: u32,
}

fn read_header(bytes: &[u8]) -> Result<Header> {
    if !bytes.starts_with(MAGIC) && (bytes.is_empty() || !MAGIC.starts_with(bytes)) {
        return Err(Error::Format("it is not an rkhsmetamod model file".into()));
    }
    let header = bytes.first_chunk::<HEADER>().ok_or_else(|| Error::Format("the file is truncated".into()))?;
    let field = |from: usize, to: usize| header[from..to].iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte));
    match field(8, 12) as u32 {
        version @ 1..=FORMAT_VERSION => Ok(Header { version, length: field(12, 20), checksum: field(20, 24) as u32 }),
        0 => Err(Error::Format("the file is damaged: its format version is 0".into())),
        newer => Err(Error::Format(format!(
            "its format version is {newer}, newer than this release's {FORMAT_VERSION}; upgrade rkhsmetamod"
        ))),
    }
}

impl SavedModel {
    /// The content of a saved file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let body = rmp_serde::to_vec_named(self).expect("plain data");
        let (length, checksum) = ((body.len() as u64).to_le_bytes(), crc32fast::hash(&body).to_le_bytes());
        [&MAGIC[..], &FORMAT_VERSION.to_le_bytes(), &length, &checksum, &body].concat()
    }

    /// Reads and checks the content of a saved file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let Header { version, length, checksum } = read_header(bytes)?;
        let damaged = |what: &str| Error::Format(format!("the file is damaged: {what}"));
        let body = &bytes[HEADER..];
        if (body.len() as u64) < length {
            return Err(Error::Format(format!(
                "the file is truncated: it has {} of its {length} bytes of data",
                body.len()
            )));
        }
        if body.len() as u64 > length || crc32fast::hash(body) != checksum {
            return Err(damaged("its checksum does not match"));
        }
        let mut model: Self = rmp_serde::from_slice(body).map_err(|error| damaged(&error.to_string()))?;
        let sound = match &model {
            Self::Meta(model) => model.is_sound(),
            Self::MultiOutput(models) => models.is_sound(),
            Self::Penalized(fit) => fit.is_sound(),
        };
        if !sound {
            return Err(damaged("its parts do not agree"));
        }
        if version == 1 {
            model.upgrade_from_format_1();
        }
        Ok(model)
    }

    /// Format 1 has no record of the dominant runs, but its cross-validated runs show them.
    fn upgrade_from_format_1(&mut self) {
        let models = match self {
            Self::Meta(model) => std::slice::from_mut(model),
            Self::MultiOutput(models) => &mut models.outputs,
            Self::Penalized(_) => return,
        };
        for model in models {
            let runs = model.left_out().iter().map(|&(row, observed, _)| (row, observed));
            model.dominant_runs = dominant_runs(runs, model.rows(), model.standardization);
        }
    }

    /// Writes a file that [`load`] reads. A file that is there is replaced whole or not at all, and keeps its
    /// permissions. Links are followed. A read-only file, or anything but a regular file, is refused.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        Ok(crate::replace::replace(path, &self.to_bytes()).map_err(|error| at(path, error))?)
    }

    fn kind(&self) -> &'static str {
        match self {
            Self::Meta(_) => "MetaModel",
            Self::MultiOutput(_) => "MultiOutputModel",
            Self::Penalized(_) => "PenalizedFit",
        }
    }
}

macro_rules! saveable {
    ($($variant:ident: $model:ident),+) => {$(
        impl $model {
            /// Writes a file that [`load`] reads, in Rust or Python. A file that is there is replaced whole or not at all.
            pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
                SavedModel::$variant(self.clone()).save(path)
            }

            /// [`load`], for a file that must hold this kind of model.
            pub fn load(path: impl AsRef<Path>) -> Result<Self> {
                match load(path)? {
                    SavedModel::$variant(model) => Ok(model),
                    other => Err(Error::Format(format!("the file holds a {}, not a {}", other.kind(), stringify!($model)))),
                }
            }
        }
    )+};
}
saveable!(Meta: MetaModel, MultiOutput: MultiOutputModel, Penalized: PenalizedFit);
