//! The six element types, and arithmetic that reads the same for real and complex values.
//! `cuda/device/scalar.cuh` is the kernels' counterpart.

use std::ops::Neg;

use half::{bf16, f16};
use num_complex::Complex;
use num_traits::{Float, Num};

/// A type that tensors hold.
pub trait Stored: Copy + Send + Sync {
    type Computed: Scalar;

    fn widen(self) -> Self::Computed;
    /// Rounds to nearest, ties to even.
    fn narrow(x: Self::Computed) -> Self;
    /// Whether rounding would turn `x` into an infinity.
    #[inline(always)]
    fn overflows(_x: Self::Computed) -> bool {
        false
    }
}

/// A type that arithmetic is done in.
pub trait Scalar: Copy + Send + Sync + Num + Neg<Output = Self> + faer::traits::ComplexField {
    type Part: Real;
    const NAN: Self;

    /// |re| + |im|, the size by which LAPACK picks pivots.
    fn size(self) -> Self::Part;
    /// |x| weight. With a weight of at most 1/2 it is finite exactly when x is.
    fn weighted_modulus(self, weight: Self::Part) -> Self::Part;
    fn reciprocal(self) -> Self;
    fn finite(self) -> bool;
}

pub trait Real: Float + Send + Sync {
    /// The unit roundoff.
    const EPS: Self;

    fn from_f64(x: f64) -> Self;
    /// Normal powers of two (up, down), inverse to each other, such that |self| down is near 1.
    fn scales(self) -> (Self, Self);

    /// The larger of two values, where NaN beats everything.
    #[inline(always)]
    fn max_or_nan(self, other: Self) -> Self {
        if other > self || other.is_nan() { other } else { self }
    }
}

macro_rules! real_and_complex {
    ($real:ty) => {
        impl Real for $real {
            const EPS: Self = <$real>::EPSILON / 2.0;

            #[inline(always)]
            fn from_f64(x: f64) -> Self {
                x as Self
            }

            #[inline(always)]
            fn scales(self) -> (Self, Self) {
                let (least, both) = (Self::MIN_POSITIVE.to_bits(), 2 * Self::to_bits(1.0));
                let exponent = (self.to_bits() & Self::INFINITY.to_bits()).clamp(least, both - least);
                (Self::from_bits(exponent), Self::from_bits(both - exponent))
            }
        }

        impl Scalar for $real {
            type Part = Self;
            const NAN: Self = <$real>::NAN;

            #[inline(always)]
            fn size(self) -> Self {
                self.abs()
            }

            #[inline(always)]
            fn weighted_modulus(self, weight: Self) -> Self {
                self.abs() * weight
            }

            #[inline(always)]
            fn reciprocal(self) -> Self {
                1.0 / self
            }

            #[inline(always)]
            fn finite(self) -> bool {
                self.abs() <= Self::MAX
            }
        }

        impl Scalar for Complex<$real> {
            type Part = $real;
            const NAN: Self = Self::new(<$real>::NAN, <$real>::NAN);

            #[inline(always)]
            fn size(self) -> $real {
                self.l1_norm()
            }

            #[inline(always)]
            fn weighted_modulus(self, weight: $real) -> $real {
                let (up, down) = self.size().scales();
                (self * down).norm_sqr().sqrt() * (up * weight)
            }

            #[inline(always)]
            fn reciprocal(self) -> Self {
                let (_, down) = self.size().scales();
                let z = self * down;
                z.conj() * (1.0 / z.norm_sqr()) * down
            }

            #[inline(always)]
            fn finite(self) -> bool {
                self.re.finite() & self.im.finite()
            }
        }
    };
}

real_and_complex!(f32);
real_and_complex!(f64);

macro_rules! stored_as_computed {
    ($($type:ty),+) => {$(
        impl Stored for $type {
            type Computed = Self;

            #[inline(always)]
            fn widen(self) -> Self {
                self
            }

            #[inline(always)]
            fn narrow(x: Self) -> Self {
                x
            }
        }
    )+};
}

stored_as_computed!(f32, f64, Complex<f32>, Complex<f64>);

/// `$limit` lies half way from the largest finite value to the next power of two.
macro_rules! stored_as_half {
    ($type:ty, $limit:expr) => {
        impl Stored for $type {
            type Computed = f32;

            #[inline(always)]
            fn widen(self) -> f32 {
                self.to_f32()
            }

            #[inline(always)]
            fn narrow(x: f32) -> Self {
                Self::from_f32(x)
            }

            #[inline(always)]
            fn overflows(x: f32) -> bool {
                x.abs() >= $limit
            }
        }
    };
}

stored_as_half!(f16, 65520.0);
stored_as_half!(bf16, f32::from_bits(0x7f7f_8000));

/// Evaluates the body with `$S` naming the Rust type of a [`crate::tensor::Float`].
macro_rules! dispatch_float {
    ($float:expr, $S:ident => $body:expr) => {
        dispatch_float!($float, $S => $body; F16 half::f16, BF16 half::bf16, F32 f32, F64 f64,
            C64 num_complex::Complex32, C128 num_complex::Complex64)
    };
    ($float:expr, $S:ident => $body:expr; $($variant:ident $type:ty),+) => {
        match $float {
            $($crate::tensor::Float::$variant => {
                type $S = $type;
                $body
            })+
        }
    };
}
pub(crate) use dispatch_float;
