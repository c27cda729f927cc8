//! The CUDA back end. Kernels are CUDA C++ text, compiled on first use for one size, dtype and GPU.

mod arguments;
mod cache;
mod context;
mod device;
mod driver;
mod kernel;
mod loader;
mod nvrtc;
mod program;
mod queue;
mod record;
mod source;
mod sys;
mod table;
#[cfg(test)]
mod tests;
mod vendor;

pub(crate) use arguments::mirror;
pub use arguments::{Enum, Header, Member, Mirror};
pub use device::{Device, Limits, Needs};
pub use kernel::{Kernel, PACK_BYTES, SCRATCH_BYTES, WARP, members, tuned};
pub use loader::Loaded;
pub(crate) use loader::functions;
pub use queue::Queue;
pub use record::{Record, Reporter};
pub use source::{HEADERS, Headers, Source};
pub(crate) use source::{headers, source};
pub use vendor::{Lease, Vendor};
