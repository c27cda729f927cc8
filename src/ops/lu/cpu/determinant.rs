//! The product of the pivots, as a mantissa near 1 and an exponent, so that it never overflows on the way.
//! `determinant.cuh` is the kernels' counterpart.

use num_traits::{Float, One};

use crate::cpu::{Real, Scalar};

#[derive(Clone, Copy)]
pub struct Determinant<T> {
    mantissa: T,
    exponent: i64,
}

impl<T: Scalar> Determinant<T> {
    pub fn one() -> Self {
        Self { mantissa: T::one(), exponent: 0 }
    }

    /// Rows in the outer half of the range are scaled towards its middle first, so that elimination has
    /// room. The others keep every bit. Takes the row's weighted sum, and gives its factor.
    #[inline(always)]
    pub fn scale_row(&mut self, sum: T::Part) -> T::Part {
        let far = T::Part::power_of_two(T::Part::MAX_EXPONENT / 2);
        let scale = if sum > far {
            far.recip()
        } else if sum < far.recip() {
            far
        } else {
            T::Part::one()
        };
        self.exponent -= i64::from(scale.exponent());
        scale
    }

    #[inline(always)]
    pub fn multiply(&mut self, pivot: T, swapped: bool) {
        let product = self.mantissa * self.normalised(if swapped { -pivot } else { pivot });
        self.mantissa = self.normalised(product);
    }

    #[inline(always)]
    fn normalised(&mut self, x: T) -> T {
        let (up, down) = x.size().scales();
        self.exponent += i64::from(up.exponent());
        x.scaled(down)
    }

    pub fn value(self) -> T {
        // Two normal factors reach past both ends of the range, and only the second can round.
        let limit = T::Part::MAX_EXPONENT - 2;
        let exponent = self.exponent.clamp(i64::from(-3 * limit / 2), i64::from(3 * limit / 2)) as i32;
        let half = T::Part::power_of_two(exponent / 2);
        self.mantissa.scaled(half).scaled(T::Part::power_of_two(exponent - exponent / 2))
    }

    pub fn sign_and_logarithm(self) -> (T, T::Part) {
        let modulus = self.mantissa.weighted_modulus(T::Part::one());
        let power = T::Part::from_f64(self.exponent as f64 * std::f64::consts::LN_2);
        (self.mantissa.divided(modulus), modulus.ln() + power)
    }
}
