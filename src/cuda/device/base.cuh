// What every kernel needs. NVRTC alone has no standard headers, so there are none here or anywhere.
// Functions are device functions by default, and BLOCK, SHARED_BYTES and ARGUMENT_BYTES come from the plan.
#pragma once

using i64 = long long;
using u64 = unsigned long long;
using u32 = unsigned;

#define INLINE __forceinline__
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

// NVRTC has no `offsetof`. This is what it stands for in NVIDIA's front end.
#ifdef __CUDACC_RTC__
#define OFFSET_OF(Struct, member) __INTADDR__(&((Struct*)0)->member)
#else
#define OFFSET_OF(Struct, member) __builtin_offsetof(Struct, member)
#endif

// The entry point. The register budget is set so that `resident` blocks fit one multiprocessor.
#define ENTRY_POINT(Arguments, resident)                                                           \
  static_assert(sizeof(Arguments) == ARGUMENT_BYTES, "this is not the struct that launches pass"); \
  extern "C" __global__ void __launch_bounds__(BLOCK, resident) run(const __grid_constant__ Arguments args)

#if defined(DEPENDENT_LAUNCH) && __CUDA_ARCH__ >= 900
// Its blocks may start early. So each first waits until the kernel before it has ended.
#define BATCHLA_KERNEL(Arguments, resident)            \
  INLINE void body(const Arguments& args);             \
  ENTRY_POINT(Arguments, resident) {                   \
    asm volatile("griddepcontrol.wait;" ::: "memory"); \
    body(args);                                        \
  }                                                    \
  INLINE void body(const Arguments& args)
#else
#define BATCHLA_KERNEL ENTRY_POINT
#endif

constexpr int WARP = 32;
constexpr int PACK_BYTES = 16;

constexpr int ceil_div(int a, int b) { return (a + b - 1) / b; }
constexpr int round_up(int a, int b) { return ceil_div(a, b) * b; }

template <class T>
constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

template <class To, class From>
INLINE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// COUNT elements that move in one instruction.
template <class T, int COUNT>
struct alignas(COUNT * sizeof(T)) Pack {
  T at[COUNT];
};

// The most elements, up to 16 bytes, that packs of one size can cover `count` of them with.
template <class T>
constexpr int pack_width(int count) {
  return lesser<int>(count & -count, PACK_BYTES / sizeof(T));
}

// Registers from memory and back, in packs of WIDTH. `memory` is aligned to a pack.
template <int WIDTH, int COUNT, class T>
INLINE void read_packed(T (&values)[COUNT], const T* memory) {
  UNROLL for (int j = 0; j < COUNT; j += WIDTH) {
    const auto pack = *reinterpret_cast<const Pack<T, WIDTH>*>(memory + j);
    UNROLL for (int v = 0; v < WIDTH && j + v < COUNT; ++v) values[j + v] = pack.at[v];
  }
}

template <int WIDTH, int COUNT, class T>
INLINE void write_packed(T* memory, const T (&values)[COUNT]) {
  UNROLL for (int j = 0; j < COUNT; j += WIDTH) {
    if (j + WIDTH <= COUNT) {
      Pack<T, WIDTH> pack;
      UNROLL for (int v = 0; v < WIDTH; ++v) pack.at[v] = values[j + v];
      *reinterpret_cast<Pack<T, WIDTH>*>(memory + j) = pack;
    } else {
      UNROLL for (int v = j; v < COUNT; ++v) memory[v] = values[v];
    }
  }
}

// values[index], by selects: a run-time index would move the array out of registers.
template <int COUNT, class T>
INLINE T pick(const T (&values)[COUNT], int index) {
  T value = values[0];
  UNROLL for (int i = 1; i < COUNT; ++i) value = index == i ? values[i] : value;
  return value;
}

// Calls body(index) in a branch of its own for each of COUNT values, so that the index is a constant there.
template <int COUNT, int FIRST = 0, class Body>
INLINE void branch_on(u32 index, Body body) {
  if constexpr (COUNT == 1) {
    body(FIRST);
#ifdef __CUDA_ARCH__
    // Or the compiler would merge the branches, by a run-time index.
    asm volatile("// branch %0" ::"n"(FIRST));
#endif
  } else if (index < FIRST + COUNT / 2) {
    branch_on<COUNT / 2, FIRST>(index, body);
  } else {
    branch_on<COUNT - COUNT / 2, FIRST + COUNT / 2>(index, body);
  }
}

extern __shared__ __align__(16) unsigned char shared_memory[];

// A kernel keeps all its shared memory in one struct.
template <class Storage>
INLINE Storage& shared() {
  static_assert(sizeof(Storage) <= SHARED_BYTES, "the plan gave this kernel too little shared memory");
  return *reinterpret_cast<Storage*>(shared_memory);
}
