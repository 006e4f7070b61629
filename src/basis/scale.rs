//! The map from an input's value x to its *position* s. For a category, s numbers the level.

#[derive(Clone, Debug)]
pub(crate) enum Scale {
    /// With t = (x − origin) / width, s is t, or ln(1 + bend·t) / ln(1 + bend) where bend > 0.
    Numeric { origin: f64, width: f64, bend: f64 },
    /// Each level's position.
    Levels(Vec<u32>),
}

pub(super) fn is_modest(value: &f64) -> bool {
    value.abs() < 1e250
}

impl Scale {
    /// How many a category has.
    pub(crate) fn levels(&self) -> Option<usize> {
        match self {
            Self::Levels(positions) => Some(positions.len()),
            Self::Numeric { .. } => None,
        }
    }

    #[inline]
    pub(crate) fn position(&self, x: f64) -> f64 {
        match *self {
            Self::Levels(ref positions) => f64::from(positions[x as usize]),
            Self::Numeric { origin, width, bend } => {
                let t = ((x - origin) / width).clamp(-1e100, 1e100);
                if bend == 0.0 {
                    return t;
                }
                // Before the origin, the logarithm goes on as its tangent.
                let bent = if t < 0.0 { bend * t } else { (bend * t).ln_1p() };
                bent / bend.ln_1p()
            }
        }
    }

    /// ds / dx, which is zero for a category.
    pub(crate) fn slope(&self, x: f64) -> f64 {
        let Self::Numeric { origin, width, bend } = *self else { return 0.0 };
        let t = (x - origin) / width;
        let in_t = if bend == 0.0 { 1.0 } else { bend / (1.0 + bend * t.max(0.0)) / bend.ln_1p() };
        in_t / width
    }

    /// The inverse of [`Self::position`].
    pub(crate) fn number(&self, position: f64) -> f64 {
        match *self {
            Self::Levels(ref positions) => {
                positions.iter().position(|&own| f64::from(own) == position).unwrap_or(0) as f64
            }
            Self::Numeric { origin, width, bend: 0.0 } => origin + width * position,
            Self::Numeric { origin, width, bend } => {
                let bent = position * bend.ln_1p();
                origin + width * (if bent < 0.0 { bent } else { bent.exp_m1() } / bend)
            }
        }
    }

    /// Whether a loaded scale can serve an input with this many levels.
    pub(crate) fn is_sound(&self, levels: Option<usize>) -> bool {
        self.levels() == levels
            && match self {
                Self::Levels(positions) => positions.iter().all(|&position| (position as usize) < positions.len()),
                Self::Numeric { origin, width, bend } => {
                    [origin, width, bend].into_iter().all(is_modest) && *width != 0.0 && *bend >= 0.0
                }
            }
    }
}
