//! The five base kernels k of the penalised estimator, and their centring under the uniform law:
//! k0(x, x') = k(x, x') − m(x) m(x') / M, where m(x) = ∫k(x, u) du and M = ∫m.

mod modes;
mod points;

use std::{f64::consts::PI, fmt, str::FromStr};

use crate::{Error, error::invalid};
pub(crate) use modes::Modes;
pub(crate) use points::{BLOCK, Lanes, Points, STRIP, Tile};

/// B(x) and A(x), padded to four, of a centred kernel that is A(x) · B(x′) where x ≥ x′.
pub(crate) type Halves = [[f64; 4]; 2];

/// A base kernel on \[0, 1\], with t = |x − x'|.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kernel {
    /// (1 + 2t) e^(−2t)
    #[default]
    Matern,
    /// 1 + min(x, x')
    Brownian,
    /// e^(−t²)
    Gaussian,
    /// 1 + x x'
    Linear,
    /// (1 + x x')²
    Quad,
}

impl Kernel {
    /// Every kernel.
    pub const ALL: [Self; 5] = [Self::Matern, Self::Brownian, Self::Gaussian, Self::Linear, Self::Quad];

    /// The lower-case name that [`str::parse`] accepts.
    pub fn name(self) -> &'static str {
        match self {
            Self::Matern => "matern",
            Self::Brownian => "brownian",
            Self::Gaussian => "gaussian",
            Self::Linear => "linear",
            Self::Quad => "quad",
        }
    }

    /// k0(x, x)
    pub(crate) fn diagonal(self, x: f64) -> f64 {
        let base = match self {
            Self::Matern | Self::Gaussian => 1.0,
            Self::Brownian => 1.0 + x,
            Self::Linear => 1.0 + x * x,
            Self::Quad => (1.0 + x * x).powi(2),
        };
        base - self.mean(x).powi(2) / self.total_mean()
    }

    /// `None` for the kernels that are smooth across the diagonal, which have low rank instead.
    pub(crate) fn halves(self, x: f64) -> Option<Halves> {
        let centring = self.mean(x) / self.total_mean().sqrt();
        let rising = (2.0 * x).exp();
        match self {
            Self::Matern => Some([
                [rising, -2.0 * x * rising, -centring, 0.0],
                [(1.0 + 2.0 * x) / rising, 1.0 / rising, centring, 0.0],
            ]),
            Self::Brownian => Some([[1.0 + x, 0.0, -centring, 0.0], [1.0, 0.0, centring, 0.0]]),
            Self::Gaussian | Self::Linear | Self::Quad => None,
        }
    }

    /// m(x)
    fn mean(self, x: f64) -> f64 {
        match self {
            Self::Matern => 2.0 - (1.0 + x) * (-2.0 * x).exp() - (2.0 - x) * (2.0 * x - 2.0).exp(),
            Self::Brownian => 1.0 + x - x * x / 2.0,
            Self::Gaussian => PI.sqrt() / 2.0 * (libm::erf(x) + libm::erf(1.0 - x)),
            Self::Linear => 1.0 + x / 2.0,
            Self::Quad => 1.0 + x + x * x / 3.0,
        }
    }

    /// M, to full precision: seven digits are few enough to make a Gram matrix indefinite.
    fn total_mean(self) -> f64 {
        match self {
            Self::Matern => 0.5 + 2.5 * (-2.0_f64).exp(),
            Self::Brownian => 4.0 / 3.0,
            Self::Gaussian => PI.sqrt() * libm::erf(1.0) + (-1.0_f64).exp_m1(),
            Self::Linear => 5.0 / 4.0,
            Self::Quad => 29.0 / 18.0,
        }
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl FromStr for Kernel {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let known = Self::ALL.into_iter().find(|kernel| kernel.name() == name);
        known.ok_or_else(|| {
            invalid!("kernel", "{name:?} is unknown; choose from {}", Self::ALL.map(Self::name).join(", "))
        })
    }
}
