//! Orthonormal functions φ_k on [0, 1] in which a centred kernel's space is nearly diagonal.
//!
//! A function f = Σ θ_i k0(x_i, ·) has coefficients Σ θ_i ⟨k0(x_i, ·), φ_k⟩, and the modes past
//! the k-th hold at most `variances[k]` · ‖f‖²_H of its variance.

use std::{
    f64::consts::{PI, SQRT_2},
    num::NonZeroUsize,
    sync::OnceLock,
};

use gauss_quad::GaussLegendre;
use ndarray::{Array1, Array2, ArrayView1, Axis, s};

use super::{Kernel, Points};
use crate::linalg::{eigh, product};

const NODES: NonZeroUsize = NonZeroUsize::new(256).unwrap();
const COSINES: usize = 8192;

pub(crate) struct Modes {
    kernel: Kernel,
    /// Decreasing.
    pub(crate) variances: Vec<f64>,
    /// The quadrature nodes, and each eigenfunction's values there times the weights. Brownian
    /// paths are too rough for quadrature, and have closed forms in the cosine basis instead.
    quadrature: Option<(Points, Array2<f64>)>,
}

impl Modes {
    pub(crate) fn of(kernel: Kernel) -> &'static Self {
        static MODES: [OnceLock<Modes>; Kernel::ALL.len()] = [const { OnceLock::new() }; Kernel::ALL.len()];
        // Built outside the lock, which a fork could otherwise inherit in its closed state.
        let slot = &MODES[kernel as usize];
        slot.get().unwrap_or_else(|| {
            let modes = Self::new(kernel);
            slot.get_or_init(|| modes)
        })
    }

    fn new(kernel: Kernel) -> Self {
        if kernel == Kernel::Brownian {
            let variances = (1..=COSINES).map(|k| (PI * k as f64).powi(-2)).collect();
            return Self { kernel, variances, quadrature: None };
        }
        let rule = GaussLegendre::new(NODES);
        let nodes: Array1<f64> = rule.nodes().map(|node| (node + 1.0) / 2.0).collect();
        let roots: Array1<f64> = rule.weights().map(|weight| (weight / 2.0).sqrt()).collect();
        let nodes = Points::new(kernel, nodes.view().insert_axis(Axis(1)));
        let operator = nodes.matrix(&nodes, &[0]) * &roots * roots.view().insert_axis(Axis(1));
        let (values, vectors) = eigh(operator.view()).expect("a fixed, symmetric matrix");
        let variances: Vec<f64> = values.iter().rev().copied().take_while(|&value| value > f64::EPSILON).collect();
        let weighted = Array2::from_shape_fn((variances.len(), roots.len()), |(k, q)| {
            vectors[[roots.len() - 1 - k, q]] * roots[q]
        });
        Self { kernel, variances, quadrature: Some((nodes, weighted)) }
    }

    /// ⟨k0(x_i, ·), φ_k⟩ for the first `count` modes: one row a mode, one column a point.
    pub(crate) fn project(&self, x: ArrayView1<f64>, count: usize) -> Array2<f64> {
        match &self.quadrature {
            Some((nodes, weighted)) => {
                let sections = nodes.matrix(&Points::new(self.kernel, x.insert_axis(Axis(1))), &[0]);
                product(weighted.slice(s![..count, ..]), sections.view())
            }
            None => Array2::from_shape_fn((count, x.len()), |(k, i)| {
                let centring = self.kernel.mean(x[i]) / self.kernel.total_mean();
                SQRT_2 * ((PI * (k + 1) as f64 * x[i]).cos() - 1.0 + centring) * self.variances[k]
            }),
        }
    }
}
