//! A kernel as a plan names it: a `.cu` file and the constants that it is compiled for.

use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::ops::Deref;

use arrayvec::ArrayVec;

use super::program::Program;
use super::source::{Files, Source};

pub const WARP: usize = 32;
/// The widest load or store.
pub const PACK_BYTES: usize = 16;
/// The size of `BlockScratch` in `warp.cuh`.
pub const SCRATCH_BYTES: usize = WARP * size_of::<u64>();

/// A kernel that takes an `A`.
pub struct Kernel<A> {
    variant: Variant,
    arguments: PhantomData<fn(&A)>,
}

/// A kernel of any argument type: all that tells one compiled image from another.
#[derive(Clone)]
pub struct Variant {
    files: &'static Files,
    types: ArrayVec<(&'static str, &'static str), 4>,
    constants: ArrayVec<Constant, 12>,
    /// Threads in a block: `BLOCK` in the text.
    pub threads: usize,
    /// Shared memory of a block. The text checks at compile time that its storage fits.
    pub shared_bytes: usize,
    pub(super) is_dependent: bool,
}

#[derive(Clone, PartialEq, Eq)]
struct Constant {
    /// The struct that it is a member of.
    policy: Option<&'static str>,
    name: &'static str,
    value: usize,
}

impl<A> Kernel<A> {
    pub fn new(source: &'static Source<A>, threads: usize, shared_bytes: usize) -> Self {
        let (types, constants) = (ArrayVec::new(), ArrayVec::new());
        let variant =
            Variant { files: &source.files, types, constants, threads, shared_bytes, is_dependent: false };
        Self { variant, arguments: PhantomData }
    }

    /// For a link in a long chain of short kernels. Where the GPU has programmatic dependent launch, it starts
    /// while the writes of the kernel before it are still on their way, and `BATCHLA_KERNEL` waits for those.
    pub fn dependent(mut self) -> Self {
        self.variant.is_dependent = true;
        self
    }

    /// Defines `using name = cuda_type` ahead of the text.
    pub fn with_type(mut self, name: &'static str, cuda_type: &'static str) -> Self {
        self.variant.types.push((name, cuda_type));
        self
    }

    /// Defines `constexpr int name = value` ahead of the text. Each distinct value costs a compile, so
    /// pass only what shapes the registers.
    pub fn with(mut self, name: &'static str, value: usize) -> Self {
        self.variant.constants.push(Constant { policy: None, name, value });
        self
    }

    /// As [`Self::with`], for the members of a struct. Shared headers take one as a template argument.
    pub fn with_policy<const N: usize>(
        mut self,
        policy: &'static str,
        members: [(&'static str, usize); N],
    ) -> Self {
        self.variant.constants.extend(members.map(|(name, value)| Constant {
            policy: Some(policy),
            name,
            value,
        }));
        self
    }
}

impl<A> Deref for Kernel<A> {
    type Target = Variant;

    fn deref(&self) -> &Variant {
        &self.variant
    }
}

impl PartialEq for Variant {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.files, other.files)
            && (self.threads, self.shared_bytes) == (other.threads, other.shared_bytes)
            && self.is_dependent == other.is_dependent
            && (&self.types, &self.constants) == (&other.types, &other.constants)
    }
}

impl Eq for Variant {}

/// Every launch pays for this, so it leaves out the names, which the source all but settles.
impl Hash for Variant {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (std::ptr::from_ref(self.files), self.threads, self.shared_bytes).hash(state);
        self.types.iter().for_each(|(_, cuda_type)| cuda_type.hash(state));
        self.constants.iter().for_each(|constant| constant.value.hash(state));
    }
}

impl Variant {
    pub fn name(&self) -> &'static str {
        self.files.main().0
    }

    pub(super) fn program(&self) -> Program {
        let (name, text) = (self.name(), self.files.main().1);
        let enums: String = self.files.enums().map(|one| one.text()).collect();
        let types: String =
            self.types.iter().map(|(name, cuda_type)| format!("using {name} = {cuda_type};\n")).collect();
        let text =
            format!("{}{enums}#include \"scalar.cuh\"\n{types}#line 1 \"{name}\"\n{text}", self.constants());
        let written = self.files.headers().map(|(name, text)| (name, text.into()));
        let headers = written.chain([("arguments.cuh", (self.files.arguments)().into())]).collect();
        Program { name, text, headers }
    }

    fn constants(&self) -> String {
        let define = |name, value| format!("constexpr int {name} = {value};");
        let mut lines = vec![
            define("BLOCK", self.threads),
            define("SHARED_BYTES", self.shared_bytes),
            define("ARGUMENT_BYTES", self.files.argument_bytes),
        ];
        lines.extend(self.is_dependent.then(|| "#define DEPENDENT_LAUNCH".to_owned()));
        for group in self.constants.chunk_by(|one, next| one.policy == next.policy) {
            let definitions = group.iter().map(|constant| define(constant.name, constant.value));
            let Some(policy) = group[0].policy else {
                lines.extend(definitions);
                continue;
            };
            lines.push(format!("struct {policy} {{"));
            lines.extend(definitions.map(|definition| format!("  static {definition}")));
            lines.push("};".to_owned());
        }
        lines.join("\n") + "\n"
    }
}

/// The size of a struct whose members have these sizes, each aligned to a pack.
pub fn members(sizes: &[usize]) -> usize {
    sizes.iter().map(|bytes| bytes.next_multiple_of(PACK_BYTES)).sum()
}

/// A value from a tuning table. A build with the `tuning` feature lets `BATCHLA_TUNE="name=value,..."`
/// replace it, call by call.
pub fn tuned(name: &str, value: usize) -> usize {
    if !cfg!(feature = "tuning") {
        return value;
    }
    let settings = std::env::var("BATCHLA_TUNE").unwrap_or_default();
    let setting =
        settings.split(',').find_map(|setting| setting.strip_prefix(name)?.strip_prefix('=')?.parse().ok());
    setting.unwrap_or(value)
}
