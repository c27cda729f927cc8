//! A kernel's register budget.

use crate::tensor::Float;

const REGISTERS_PER_MULTIPROCESSOR: usize = 65536;

/// The 32-bit registers that one entry takes.
pub fn words(float: Float) -> usize {
    float.computed().size() / 4
}

/// The next limit worth asking for. A scheduler shares its registers among whole warps, so past 128 there are only two.
pub fn limit(wanted: usize) -> usize {
    [64, 96, 128, 168].into_iter().find(|&limit| wanted <= limit).unwrap_or(255)
}

/// The blocks that fit a multiprocessor if each thread takes so many registers.
pub fn resident(threads: usize, registers: usize) -> usize {
    (REGISTERS_PER_MULTIPROCESSOR / (threads * registers.next_multiple_of(8))).clamp(1, 16)
}
