// A stand-in for the CUDA driver, so that the shipped library runs its whole CUDA path with no GPU. Device
// memory is host memory, and a launch has finished when it returns unless its stream is held. Real cubins
// load, so that NVRTC can be checked too, but cannot be launched.
#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "runtime.h"
#include "streams.h"

namespace {

enum Result {
  SUCCESS = 0,
  INVALID_VALUE = 1,
  OUT_OF_MEMORY = 2,
  NOT_INITIALIZED = 3,
  INVALID_IMAGE = 200,
  INVALID_CONTEXT = 201,
  NOT_READY = 600,
  FAILED = 719
};

struct Device {
  int architecture, shared_bytes;
};

// An H100, a T4, an RTX 5090, and a GPU that is newer than any compiler. A device is its own context.
Device devices[] = {{90, 227 << 10}, {75, 64 << 10}, {120, 99 << 10}, {990, 99 << 10}};
constexpr int MULTIPROCESSORS = 2, DEFAULT_SHARED_BYTES = 48 << 10, PAGE = 4096;

struct Kernel {
  void (*entry)(const void*);
  const unsigned* argument_bytes;
  Device* context;
  int shared_bytes = DEFAULT_SHARED_BYTES;
};

thread_local std::vector<Device*> contexts;

Device* current() { return contexts.empty() ? nullptr : contexts.back(); }

Streams streams;
std::atomic<long> streams_made;
std::atomic<pid_t> started_in;

Result outcome(bool succeeded) { return succeeded ? SUCCESS : FAILED; }

}  // namespace

extern "C" {

// For tests to read and set.
std::atomic<int> emulator_launches, emulator_allocations, emulator_out_of_memory;

int cuInit(unsigned) {
  if (!started_in && emulator_out_of_memory) return OUT_OF_MEMORY;
  if (!started_in) started_in = getpid();
  return started_in == getpid() ? SUCCESS : NOT_INITIALIZED;
}

int cuDriverGetVersion(int* version) { return *version = 13000, SUCCESS; }
int cuGetErrorString(int, const char** text) { return *text = "emulated error", SUCCESS; }
int cuDeviceGetCount(int* count) { return *count = std::size(devices), SUCCESS; }
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, SUCCESS; }

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  switch (attribute) {
    case 16: return *value = MULTIPROCESSORS, SUCCESS;
    case 75: return *value = devices[device].architecture / 10, SUCCESS;
    case 76: return *value = devices[device].architecture % 10, SUCCESS;
    case 97: return *value = devices[device].shared_bytes, SUCCESS;
    default: return INVALID_VALUE;
  }
}

int cuDevicePrimaryCtxRetain(Device** context, int device) { return *context = devices + device, SUCCESS; }
int cuCtxGetCurrent(Device** context) { return *context = current(), SUCCESS; }
int cuCtxPushCurrent_v2(Device* context) { return contexts.push_back(context), SUCCESS; }
int cuCtxPopCurrent_v2(Device** context) { return *context = current(), contexts.pop_back(), SUCCESS; }
int cuCtxSynchronize() { return outcome(streams.wait_for_all()); }
int cuThreadExchangeStreamCaptureMode(int*) { return SUCCESS; }
int cuStreamCreate(long* stream, unsigned) { return *stream = ++streams_made << 4, SUCCESS; }
int cuStreamSynchronize(void* stream) { return outcome(streams.wait_for(stream)); }
int cuStreamQuery(void* stream) { return streams.is_held(stream) ? NOT_READY : cuStreamSynchronize(stream); }
int cuStreamWaitValue32_v2(void* stream, const unsigned* word, unsigned value, unsigned) {
  return streams.hold(stream, word, value), SUCCESS;
}
int cuStreamIsCapturing(void*, int* status) { return *status = 0, SUCCESS; }
int cuStreamGetId(void* stream, void** id) { return *id = stream, SUCCESS; }
int cuEventCreate(void** event, unsigned) { return *event = devices, SUCCESS; }
int cuEventRecord(void*, void*) { return SUCCESS; }
int cuEventQuery(void*) { return SUCCESS; }
int cuStreamDestroy_v2(void*) { return SUCCESS; }

int cuMemAlloc_v2(void** memory, size_t bytes) {
  if (!current()) return INVALID_CONTEXT;
  if (emulator_out_of_memory || posix_memalign(memory, 256, bytes) != 0) return OUT_OF_MEMORY;
  std::memset(*memory, 0xff, bytes);
  return ++emulator_allocations, SUCCESS;
}

int cuMemFreeAsync(void* memory, void* stream) {
  const auto work = [=] { return emulator_allocations -= memory != nullptr, std::free(memory), true; };
  return outcome(streams.enqueue(stream, work));
}

int cuMemFree_v2(void* memory) { return cuCtxSynchronize(), cuMemFreeAsync(memory, nullptr); }
int cuMemAllocAsync(void** memory, size_t bytes, void*) { return cuMemAlloc_v2(memory, bytes); }

// As with the real driver, a forked child does not get pinned memory. The page before it holds its size.
int cuMemHostAlloc(void** memory, size_t bytes, unsigned) {
  if (!current()) return INVALID_CONTEXT;
  if (emulator_out_of_memory) return OUT_OF_MEMORY;
  void* pages = mmap(nullptr, PAGE + bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return OUT_OF_MEMORY;
  madvise(pages, *static_cast<size_t*>(pages) = PAGE + bytes, MADV_DONTFORK);
  *memory = std::memset(static_cast<char*>(pages) + PAGE, 0xff, bytes);
  return ++emulator_allocations, SUCCESS;
}

int cuMemFreeHost(char* memory) {
  if (!memory) return SUCCESS;
  cuCtxSynchronize();
  return --emulator_allocations, munmap(memory - PAGE, *reinterpret_cast<size_t*>(memory - PAGE)), SUCCESS;
}

int cuMemHostGetDevicePointer_v2(void** mapped, void* memory, unsigned) { return *mapped = memory, SUCCESS; }
int cuMemsetD8Async(void* to, unsigned char byte, size_t bytes, void* stream) {
  return outcome(streams.enqueue(stream, [=] { return std::memset(to, byte, bytes), true; }));
}
int cuMemcpy(void* to, const void* from, size_t bytes) { return std::memcpy(to, from, bytes), SUCCESS; }
int cuMemcpyAsync(void* to, const void* from, size_t bytes, void* stream) {
  return outcome(streams.enqueue(stream, [=] { return std::memcpy(to, from, bytes), true; }));
}

int cuLibraryLoadData(Kernel** library, const char* image, void*, void*, unsigned, void*, void*, unsigned) {
  Elf64_Ehdr header;
  std::memcpy(&header, image, sizeof header);
  if (emulator_out_of_memory) return OUT_OF_MEMORY;
  void *entry = nullptr, *bytes = nullptr;
  if (std::memcmp(image, ELFMAG, SELFMAG) == 0 && header.e_machine != EM_CUDA) {
    std::string path = std::filesystem::temp_directory_path() / "batchla-emulator-XXXXXX";
    close(mkstemp(path.data()));
    std::ofstream(path, std::ios::binary).write(image, header.e_shoff + header.e_shnum * header.e_shentsize);
    void* object = dlopen(path.c_str(), RTLD_NOW);
    unlink(path.c_str());
    if (!object || !(entry = dlsym(object, "emulator_entry"))) return INVALID_IMAGE;
    bytes = dlsym(object, "emulator_argument_bytes");
  }
  *library =
      new Kernel{reinterpret_cast<void (*)(const void*)>(entry), static_cast<unsigned*>(bytes), current()};
  return SUCCESS;
}

int cuLibraryUnload(Kernel* library) { return delete library, SUCCESS; }
int cuLibraryGetKernel(Kernel** kernel, Kernel* library, const char*) { return *kernel = library, SUCCESS; }
int cuKernelGetFunction(Kernel** function, Kernel* kernel) {
  return *function = kernel, current() ? SUCCESS : INVALID_CONTEXT;
}

int cuFuncSetAttribute(Kernel* function, int, int shared_bytes) {
  if (shared_bytes > function->context->shared_bytes) return INVALID_VALUE;
  return function->shared_bytes = shared_bytes, SUCCESS;
}

int cuLaunchKernel(Kernel* function, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned,
                   unsigned, int shared_bytes, void* stream, void** parameters, void**) {
  if (function->context != current()) return INVALID_CONTEXT;
  if (!function->entry) return INVALID_IMAGE;
  if (blocks == 0 || threads == 0 || threads > 1024 || shared_bytes > function->shared_bytes)
    return INVALID_VALUE;
  ++emulator_launches;
  const char* given = static_cast<const char*>(parameters[0]);
  const auto work = [=, arguments = std::vector<char>(given, given + *function->argument_bytes)] {
    return emulator_launch(function->entry, arguments.data(), blocks, threads, shared_bytes);
  };
  return outcome(streams.enqueue(stream, work));
}
}
