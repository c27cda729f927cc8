//! The numerical pieces that operations share. Operations use these, and never each other.
//!
//! A piece's `.cuh` files are templates. They take their sizes from a policy struct, which its Rust chooses.

pub mod chain;
pub mod condensed;
pub mod elimination;
pub mod householder;
pub mod jacobi;
pub mod number;
pub mod product;
pub mod registers;
pub mod rows;
pub mod singular;
pub mod substitution;
pub mod tile;
pub mod workspace;

use self::elimination::{SCALE_COLUMNS, SCALE_ROWS};
use crate::cuda::{self, Headers, headers, mirror};

pub static HEADERS: Headers = headers!(
    cuda::HEADERS,
    [
        "arithmetic.cuh",
        "chain/chain.cuh",
        "condensed/state.cuh",
        "elimination/cuda/confirm.cuh",
        "elimination/cuda/equilibrate.cuh",
        "elimination/cuda/pivot.cuh",
        "householder/block_cyclic.cuh",
        "householder/reflections.cuh",
        "householder/reflector.cuh",
        "jacobi/cyclic.cuh",
        "jacobi/hermitian.cuh",
        "jacobi/odd_even.cuh",
        "jacobi/partial_sums.cuh",
        "jacobi/rotation.cuh",
        "product/fragments.cuh",
        "product/patch.cuh",
        "product/product.cuh",
        "product/share.cuh",
        "rows/panel.cuh",
        "rows/round.cuh",
        "signs.cuh",
        "substitution/cuda/diagonal.cuh",
        "substitution/cuda/solves.cuh",
        "substitution/cuda/substitute.cuh",
        "substitution/cuda/sweep.cuh",
        "substitution/cuda/triangle.cuh",
        "tile/tile.cuh",
        "tile/traverse.cuh",
        "tridiagonal/bidiagonal_qr.cuh",
        "tridiagonal/bisection.cuh",
        "tridiagonal/ql.cuh",
        "tridiagonal/reduction.cuh",
        "tridiagonal/sturm.cuh",
        "tridiagonal/twist.cuh",
        "workspace/place.cuh",
    ],
    [mirror!(enum Sides = [SCALE_ROWS, SCALE_COLUMNS])]
);
