//! Integer and real element types, and the CPU's access to elements by address.

use crate::error::{Result, bail};
use crate::tensor::{
    BATCHLA_DTYPE_BFLOAT, BATCHLA_DTYPE_FLOAT, BATCHLA_DTYPE_INT, BATCHLA_DTYPE_UINT, DType, View,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    BF16,
    F32,
    F64,
}

/// Each type's code, bits and name in the kernels, in the order of the enum.
const NUMBERS: [(Number, u8, u8, &str); 12] = [
    (Number::I8, BATCHLA_DTYPE_INT, 8, "signed char"),
    (Number::I16, BATCHLA_DTYPE_INT, 16, "short"),
    (Number::I32, BATCHLA_DTYPE_INT, 32, "int"),
    (Number::I64, BATCHLA_DTYPE_INT, 64, "i64"),
    (Number::U8, BATCHLA_DTYPE_UINT, 8, "unsigned char"),
    (Number::U16, BATCHLA_DTYPE_UINT, 16, "unsigned short"),
    (Number::U32, BATCHLA_DTYPE_UINT, 32, "u32"),
    (Number::U64, BATCHLA_DTYPE_UINT, 64, "u64"),
    (Number::F16, BATCHLA_DTYPE_FLOAT, 16, "Half"),
    (Number::BF16, BATCHLA_DTYPE_BFLOAT, 16, "BFloat"),
    (Number::F32, BATCHLA_DTYPE_FLOAT, 32, "float"),
    (Number::F64, BATCHLA_DTYPE_FLOAT, 64, "double"),
];

impl Number {
    pub fn from_dtype(dtype: DType) -> Option<Self> {
        NUMBERS.iter().find(|&&(_, code, bits, _)| dtype == DType { code, bits }).map(|row| row.0)
    }

    pub fn of(view: &View) -> Result<Self> {
        match Self::from_dtype(view.dtype) {
            Some(number) => Ok(number),
            None => {
                bail!(DType, "{} has dtype {}; expected an integer or a real float", view.name, view.dtype)
            }
        }
    }

    pub fn dtype(self) -> DType {
        let (_, code, bits, _) = NUMBERS[self as usize];
        DType { code, bits }
    }

    pub fn size(self) -> usize {
        self.dtype().size()
    }

    pub fn cuda_name(self) -> &'static str {
        NUMBERS[self as usize].3
    }

    pub fn is_integer(self) -> bool {
        matches!(self.dtype().code, BATCHLA_DTYPE_INT | BATCHLA_DTYPE_UINT)
    }

    pub fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::BF16)
    }

    /// The type that arithmetic is done in.
    pub fn computed(self) -> Self {
        if self.is_half() { Self::F32 } else { self }
    }

    /// # Safety
    /// `address` holds a value of this type, which is an integer.
    #[inline(always)]
    pub unsafe fn read_integer(self, address: usize) -> i128 {
        // SAFETY: passed on from the caller.
        unsafe {
            match self {
                Self::I8 => read::<i8>(address).into(),
                Self::I16 => read::<i16>(address).into(),
                Self::I32 => read::<i32>(address).into(),
                Self::I64 => read::<i64>(address).into(),
                Self::U8 => read::<u8>(address).into(),
                Self::U16 => read::<u16>(address).into(),
                Self::U32 => read::<u32>(address).into(),
                _ => read::<u64>(address).into(),
            }
        }
    }

    /// # Safety
    /// `address` holds a value of this type, which is a float.
    #[inline(always)]
    pub unsafe fn read_float(self, address: usize) -> f64 {
        // SAFETY: passed on from the caller.
        unsafe {
            match self {
                Self::F16 => read::<half::f16>(address).to_f64_const(),
                Self::BF16 => read::<half::bf16>(address).to_f32().into(),
                Self::F32 => read::<f32>(address).into(),
                _ => read::<f64>(address),
            }
        }
    }
}

#[inline(always)]
pub fn at(address: usize, offset: isize) -> usize {
    address.wrapping_add_signed(offset)
}

#[inline(always)]
pub fn pointer<T>(address: usize) -> *mut T {
    std::ptr::with_exposed_provenance_mut(address)
}

/// # Safety
/// `address` holds a `T` that no other thread is writing.
#[inline(always)]
pub unsafe fn read<T>(address: usize) -> T {
    // SAFETY: passed on from the caller.
    unsafe { pointer::<T>(address).read_unaligned() }
}

/// # Safety
/// `address` has room for a `T` that no other thread touches.
#[inline(always)]
pub unsafe fn write<T>(address: usize, value: T) {
    // SAFETY: passed on from the caller.
    unsafe { pointer::<T>(address).write_unaligned(value) }
}

/// Copies `bytes`, which is `FIXED` unless that is 0.
///
/// # Safety
/// Both addresses have that many bytes, which are distinct, and no other thread touches those of `to`.
#[inline(always)]
pub unsafe fn copy<const FIXED: usize>(from: usize, to: usize, bytes: usize) {
    // SAFETY: passed on from the caller.
    unsafe {
        pointer::<u8>(to).copy_from_nonoverlapping(pointer(from), if FIXED > 0 { FIXED } else { bytes })
    }
}

/// Calls a function that is generic over the `FIXED` of [`copy`], so that common sizes move inline.
macro_rules! with_fixed_size {
    ($bytes:expr, $function:ident($($argument:expr),*)) => {
        match $bytes {
            1 => $function::<1>($($argument),*),
            2 => $function::<2>($($argument),*),
            4 => $function::<4>($($argument),*),
            8 => $function::<8>($($argument),*),
            16 => $function::<16>($($argument),*),
            _ => $function::<0>($($argument),*),
        }
    };
}
pub(super) use with_fixed_size;

/// The cost of moving one run of bytes to or from a scattered place, in the pool's multiply-adds.
pub fn work_to_move(bytes: usize) -> usize {
    2 + bytes / 8
}
