//! The state of a Python pickle. A model's is its saved file. Gram matrices and spectra have no lasting form.

use serde::{Serialize, de::DeserializeOwned};

use super::{Saveable, SavedModel, convert::Recorded, damaged, encode, v2};
use crate::{GramMatrices, GramSpectra, Result, Spectrum};

pub(crate) trait Pickled: Sized {
    fn pickle(&self) -> Vec<u8>;
    fn unpickle(state: &[u8]) -> Result<Self>;
}

impl<T: Saveable> Pickled for T {
    fn pickle(&self) -> Vec<u8> {
        encode(&self.to_file())
    }

    fn unpickle(state: &[u8]) -> Result<Self> {
        Self::from_saved(SavedModel::from_bytes(state)?)
    }
}

fn pack(record: impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec(&record).expect("plain data")
}

fn unpack<T: DeserializeOwned>(state: &[u8]) -> Result<T> {
    rmp_serde::from_slice(state).map_err(damaged)
}

impl Pickled for GramMatrices {
    fn pickle(&self) -> Vec<u8> {
        pack(self.to_record())
    }

    fn unpickle(state: &[u8]) -> Result<Self> {
        Self::from_record(unpack(state)?)
    }
}

impl Pickled for GramSpectra {
    fn pickle(&self) -> Vec<u8> {
        pack((self.matrices.to_record(), self.spectra.to_record()))
    }

    fn unpickle(state: &[u8]) -> Result<Self> {
        let (matrices, spectra) = unpack(state)?;
        Ok(Self { matrices: Recorded::from_record(matrices)?, spectra: Recorded::from_record(spectra)? })
    }
}

impl Recorded for Spectrum {
    type Record = (v2::Vector, v2::Matrix, bool);

    fn to_record(&self) -> Self::Record {
        (self.values.to_record(), self.vectors.to_record(), self.corrected)
    }

    fn from_record((values, vectors, corrected): Self::Record) -> Result<Self> {
        Ok(Self { values: Recorded::from_record(values)?, vectors: Recorded::from_record(vectors)?, corrected })
    }
}
