//! Saved models: a header, then a record in MessagePack. `docs/file-format.md` describes the format.
//!
//! Each version has its own record types, and no working type is serialised. A file is read into the records of its
//! version, upgraded one version at a time, and then converted.

mod convert;
mod header;
#[cfg(feature = "python")]
pub(crate) mod pickle;
mod replace;
mod v1;
mod v2;

use std::{fmt::Display, fs::File, io::Read, path::Path};

use crate::{Error, MetaModel, MultiOutputModel, Result, penalized::PenalizedFit};
use convert::Recorded;
use header::Header;

/// The format that this release writes. It reads that one and every earlier one.
pub const FORMAT_VERSION: u32 = 2;

/// A model of any kind that can be saved.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "there is one for each file, and a box would change the public type")]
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
    let path = path.as_ref();
    let mut file = File::open(path).map_err(|error| at(path, error))?;
    let mut bytes = Vec::new();
    // A foreign file may be huge, so the header is read alone. One byte more than it promises shows a surplus.
    (&mut file).take(Header::SIZE as u64).read_to_end(&mut bytes).map_err(|error| at(path, error))?;
    file.take(Header::read(&bytes)?.length.saturating_add(1)).read_to_end(&mut bytes)?;
    SavedModel::from_bytes(&bytes)
}

fn write(path: &Path, record: &v2::File) -> Result<()> {
    Ok(replace::replace(path, &encode(record)).map_err(|error| at(path, error))?)
}

fn encode(record: &v2::File) -> Vec<u8> {
    header::prepend(&rmp_serde::to_vec_named(record).expect("plain data"))
}

/// The record of the current format, from the body of a file of any version.
fn decode(version: u32, body: &[u8]) -> Result<v2::File> {
    match version {
        1 => rmp_serde::from_slice::<v1::File>(body).map(v2::File::from).map_err(damaged),
        2 => rmp_serde::from_slice(body).map_err(damaged),
        _ => unreachable!("the header refuses unknown versions"),
    }
}

fn at(path: &Path, error: std::io::Error) -> std::io::Error {
    std::io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

fn damaged(cause: impl Display) -> Error {
    Error::Format(format!("the file is damaged: {cause}"))
}

impl SavedModel {
    /// The content of a saved file.
    pub fn to_bytes(&self) -> Vec<u8> {
        encode(&self.to_file())
    }

    /// Reads and checks the content of a saved file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let header = Header::read(bytes)?;
        let model = match decode(header.version, header.checked_body(bytes)?)? {
            v2::File::Meta(model) => Self::Meta(MetaModel::from_record(*model, None)?),
            v2::File::MultiOutput { outputs } => Self::MultiOutput(Recorded::from_record(outputs)?),
            v2::File::Penalized(fit) => Self::Penalized(Recorded::from_record(*fit)?),
        };
        let is_sound = match &model {
            Self::Meta(model) => model.is_sound(),
            Self::MultiOutput(models) => models.is_sound(),
            Self::Penalized(fit) => fit.is_sound(),
        };
        if is_sound { Ok(model) } else { Err(damaged("its parts do not agree")) }
    }

    /// Writes a file that [`load`] reads. A file that is there is replaced whole or not at all, and keeps its
    /// permissions. Links are followed. A read-only file, or anything but a regular file, is refused.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write(path.as_ref(), &self.to_file())
    }

    fn to_file(&self) -> v2::File {
        match self {
            Self::Meta(model) => model.to_file(),
            Self::MultiOutput(models) => models.to_file(),
            Self::Penalized(fit) => fit.to_file(),
        }
    }

    fn kind(&self) -> &'static str {
        match self {
            Self::Meta(_) => "MetaModel",
            Self::MultiOutput(_) => "MultiOutputModel",
            Self::Penalized(_) => "PenalizedFit",
        }
    }
}

/// A kind of model that a file can hold.
trait Saveable: Sized {
    fn to_file(&self) -> v2::File;
    fn from_saved(saved: SavedModel) -> Result<Self>;
}

macro_rules! saveable {
    ($model:ident, $variant:ident, $to_file:expr) => {
        impl Saveable for $model {
            fn to_file(&self) -> v2::File {
                let to_file: fn(&Self) -> v2::File = $to_file;
                to_file(self)
            }

            fn from_saved(saved: SavedModel) -> Result<Self> {
                match saved {
                    SavedModel::$variant(model) => Ok(model),
                    other => {
                        Err(Error::Format(format!("the file holds a {}, not a {}", other.kind(), stringify!($model))))
                    }
                }
            }
        }

        impl $model {
            /// Writes a file that [`load`] reads, in Rust or Python. A file that is there is replaced whole or not at all.
            pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
                write(path.as_ref(), &self.to_file())
            }

            /// [`load`], for a file that must hold this kind of model.
            pub fn load(path: impl AsRef<Path>) -> Result<Self> {
                Self::from_saved(load(path)?)
            }
        }
    };
}
saveable!(MetaModel, Meta, |model| v2::File::Meta(Box::new(model.to_record(None))));
saveable!(MultiOutputModel, MultiOutput, |models| v2::File::MultiOutput { outputs: models.to_record() });
saveable!(PenalizedFit, Penalized, |fit| v2::File::Penalized(Box::new(fit.to_record())));
