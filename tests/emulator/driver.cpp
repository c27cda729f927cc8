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
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "contexts.h"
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
  INVALID_HANDLE = 400,
  NOT_READY = 600,
  CONTEXT_IS_DESTROYED = 709,
  FAILED = 719,
  NOT_SUPPORTED = 801
};

constexpr int MULTIPROCESSORS = 2, DEFAULT_SHARED_BYTES = 48 << 10;

struct Kernel;

// A kernel in one context.
struct Function {
  const Kernel* kernel;
  uint64_t context;
  int shared_bytes = DEFAULT_SHARED_BYTES;
};

struct Kernel {
  void (*entry)(const void*);
  const unsigned* argument_bytes;
  std::map<uint64_t, Function> functions;
};

struct Event {
  uint64_t context;
  Stream* recorded_on;
};

struct Pinned {
  Context* context;
  size_t bytes;
};

Streams streams;
std::atomic<pid_t> started_in;
// Guards the two below, and each kernel's functions.
std::mutex tables;
std::map<void*, Pinned> pinned;
std::vector<Context*> destroyed;

int fp64_ratio(int device) {
  const int architecture = devices[device].architecture;
  return architecture == 90 ? 2 : architecture == 75 ? 32 : 64;
}

Result outcome(bool succeeded) { return succeeded ? SUCCESS : FAILED; }

}  // namespace

extern "C" {

// For tests to read and set.
std::atomic<int> emulator_launches, emulator_allocations, emulator_out_of_memory, emulator_libraries,
    emulator_context_errors;
std::atomic<int> emulator_version = 13000, emulator_has_memory_pools = 1, emulator_capturing,
                 emulator_launch_result;
// Zero gives each device its own. The library asks once for each device.
std::atomic<int> emulator_fp64_ratio, emulator_stated_shared_bytes;

// For the stand-ins of other libraries too.
int emulator_enqueue(Stream* stream, const Streams::Work& work) {
  if (!current()) return INVALID_CONTEXT;
  if (resolve(stream)->context->owner() != current()->owner()) return INVALID_HANDLE;
  return outcome(streams.enqueue(resolve(stream), work));
}

int cuInit(unsigned) {
  if (!started_in && emulator_out_of_memory) return OUT_OF_MEMORY;
  if (!started_in) started_in = getpid();
  return started_in == getpid() ? SUCCESS : NOT_INITIALIZED;
}

int cuDriverGetVersion(int* version) { return *version = emulator_version, SUCCESS; }
int cuGetErrorString(int, const char** text) { return *text = "emulated error", SUCCESS; }
// The real NVRTC asks any driver that it finds, and does without.
int cuGetExportTable(const void** table, const void*) { return *table = nullptr, NOT_SUPPORTED; }
int cuDeviceGetCount(int* count) { return *count = std::size(devices), SUCCESS; }
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, SUCCESS; }
int cuDeviceGetName(char* name, int, int) { return std::strcpy(name, "Emulated"), SUCCESS; }

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  switch (attribute) {
    case 16: return *value = MULTIPROCESSORS, SUCCESS;
    case 75: return *value = devices[device].architecture / 10, SUCCESS;
    case 76: return *value = devices[device].architecture % 10, SUCCESS;
    case 87: return *value = emulator_fp64_ratio ? +emulator_fp64_ratio : fp64_ratio(device), SUCCESS;
    case 97:
      return *value =
                 emulator_stated_shared_bytes ? +emulator_stated_shared_bytes : devices[device].shared_bytes,
             SUCCESS;
    case 115: return *value = emulator_has_memory_pools, SUCCESS;
    default: return INVALID_VALUE;
  }
}

int cuDevicePrimaryCtxRetain(Context** context, int device) {
  return (*context = &devices[device].primary)->activate(), SUCCESS;
}

int cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* active) {
  return *flags = 0, *active = devices[device].primary.id != 0, SUCCESS;
}

// Its pinned memory can no longer be touched, and it stays current where it was.
int cuDevicePrimaryCtxReset_v2(int device) {
  streams.wait_for_all();
  const std::lock_guard lock(tables);
  for (const auto& [memory, block] : pinned) {
    if (block.context == &devices[device].primary) mprotect(memory, block.bytes, PROT_NONE);
  }
  return devices[device].primary.id = 0, SUCCESS;
}

int cuCtxCreate_v2(Context** context, unsigned, int device) {
  const std::lock_guard lock(tables);
  if (destroyed.empty()) destroyed.push_back(new Context);
  *context = destroyed.back();
  destroyed.pop_back();
  (*context)->device = device;
  (*context)->activate();
  return context_stack.push_back(*context), SUCCESS;
}

int cuCtxDestroy_v2(Context* context) {
  const std::lock_guard lock(tables);
  if (top_context() == context) context_stack.pop_back();
  return context->id = 0, destroyed.push_back(context), SUCCESS;
}

// A green context gets the whole device, whatever it asks for.
int cuDeviceGetDevResource(int, void*, int) { return SUCCESS; }
int cuDevSmResourceSplitByCount(void*, unsigned*, void*, void*, unsigned, unsigned) { return SUCCESS; }
int cuDevResourceGenerateDesc(void**, void*, unsigned) { return SUCCESS; }
int cuGreenCtxCreate(Context** green, void*, int device, unsigned) {
  devices[device].primary.activate();
  return (*green = new Context{device, &devices[device].primary})->activate(), SUCCESS;
}
int cuCtxFromGreenCtx(Context** context, Context* green) { return *context = green, SUCCESS; }

int cuCtxGetCurrent(Context** context) { return *context = top_context(), SUCCESS; }
int cuCtxGetDevice(int* device) {
  return current() ? (*device = current()->device, SUCCESS) : (++emulator_context_errors, INVALID_CONTEXT);
}
int cuCtxGetId(Context* context, uint64_t* id) {
  if (!context && !(context = top_context())) return INVALID_CONTEXT;
  return (*id = context->id) ? SUCCESS : CONTEXT_IS_DESTROYED;
}
int cuCtxPushCurrent_v2(Context* context) { return context_stack.push_back(context), SUCCESS; }
int cuCtxPopCurrent_v2(Context** context) {
  return *context = top_context(), context_stack.pop_back(), SUCCESS;
}
int cuCtxSynchronize() { return outcome(streams.wait_for_all()); }
int cuThreadExchangeStreamCaptureMode(int*) { return SUCCESS; }

int cuStreamCreate(Stream** stream, unsigned) {
  return current() ? (*stream = new Stream{current()}, SUCCESS) : INVALID_CONTEXT;
}
int cuStreamGetCtx(Stream* stream, Context** context) { return *context = resolve(stream)->context, SUCCESS; }
int cuStreamGetCtx_v2(Stream* stream, Context** context, Context** green) {
  Context* own = resolve(stream)->context;
  return *context = own->owner(), *green = own->parent ? own : nullptr, SUCCESS;
}
int cuStreamSynchronize(Stream* stream) { return outcome(streams.wait_for(resolve(stream))); }
int cuStreamQuery(Stream* stream) {
  return streams.is_held(resolve(stream)) ? NOT_READY : cuStreamSynchronize(stream);
}
int cuStreamWaitValue32_v2(Stream* stream, const unsigned* word, unsigned value, unsigned) {
  return streams.hold(resolve(stream), word, value), SUCCESS;
}
int cuStreamWaitEvent(Stream* stream, Event* event, unsigned) {
  return streams.order(event->recorded_on, resolve(stream)), SUCCESS;
}
int cuStreamIsCapturing(Stream*, int* status) { return *status = emulator_capturing, SUCCESS; }
int cuStreamGetId(Stream* stream, Stream** id) { return *id = resolve(stream), SUCCESS; }
int cuStreamDestroy_v2(Stream*) { return SUCCESS; }

int cuEventCreate(Event** event, unsigned) {
  return current() ? (*event = new Event{current()->owner()->id, nullptr}, SUCCESS) : INVALID_CONTEXT;
}
int cuEventRecord(Event* event, Stream* stream) {
  if (event->context != resolve(stream)->context->owner()->id) return INVALID_HANDLE;
  return event->recorded_on = resolve(stream), SUCCESS;
}
int cuEventQuery(Event* event) { return streams.is_held(event->recorded_on) ? NOT_READY : SUCCESS; }

int cuMemAlloc_v2(void** memory, size_t bytes) {
  if (!current()) return INVALID_CONTEXT;
  if (emulator_out_of_memory || posix_memalign(memory, 256, bytes) != 0) return OUT_OF_MEMORY;
  std::memset(*memory, 0xff, bytes);
  return ++emulator_allocations, SUCCESS;
}

int cuMemFreeAsync(void* memory, Stream* stream) {
  const auto work = [=] { return emulator_allocations -= memory != nullptr, std::free(memory), true; };
  return emulator_enqueue(stream, work);
}

int cuMemFree_v2(void* memory) { return cuCtxSynchronize(), cuMemFreeAsync(memory, nullptr); }
int cuMemAllocAsync(void** memory, size_t bytes, Stream*) {
  return emulator_has_memory_pools ? cuMemAlloc_v2(memory, bytes) : NOT_SUPPORTED;
}

// As with the real driver, a forked child does not get pinned memory.
int cuMemHostAlloc(void** memory, size_t bytes, unsigned) {
  if (!current()) return INVALID_CONTEXT;
  if (emulator_out_of_memory) return OUT_OF_MEMORY;
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return OUT_OF_MEMORY;
  madvise(pages, bytes, MADV_DONTFORK);
  const std::lock_guard lock(tables);
  pinned[*memory = std::memset(pages, 0xff, bytes)] = {current()->owner(), bytes};
  return ++emulator_allocations, SUCCESS;
}

int cuMemFreeHost(void* memory) {
  if (!memory) return SUCCESS;
  cuCtxSynchronize();
  const std::lock_guard lock(tables);
  return --emulator_allocations, munmap(memory, pinned.extract(memory).mapped().bytes), SUCCESS;
}

int cuMemHostGetDevicePointer_v2(void** mapped, void* memory, unsigned) { return *mapped = memory, SUCCESS; }
int cuMemsetD8Async(void* to, unsigned char byte, size_t bytes, Stream* stream) {
  return emulator_enqueue(stream, [=] { return std::memset(to, byte, bytes), true; });
}
int cuMemcpy(void* to, const void* from, size_t bytes) { return std::memcpy(to, from, bytes), SUCCESS; }
int cuMemcpyAsync(void* to, const void* from, size_t bytes, Stream* stream) {
  return emulator_enqueue(stream, [=] { return std::memcpy(to, from, bytes), true; });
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
  *library = new Kernel{reinterpret_cast<void (*)(const void*)>(entry), static_cast<unsigned*>(bytes), {}};
  return ++emulator_libraries, SUCCESS;
}

int cuLibraryUnload(Kernel* library) { return --emulator_libraries, delete library, SUCCESS; }
int cuLibraryGetKernel(Kernel** kernel, Kernel* library, const char*) { return *kernel = library, SUCCESS; }
int cuKernelGetFunction(Function** function, Kernel* kernel) {
  if (!current()) return INVALID_CONTEXT;
  const uint64_t context = current()->owner()->id;
  const std::lock_guard lock(tables);
  return *function = &kernel->functions.emplace(context, Function{kernel, context}).first->second, SUCCESS;
}

int cuFuncSetAttribute(Function* function, int, int shared_bytes) {
  if (shared_bytes > devices[current()->device].shared_bytes) return INVALID_VALUE;
  return function->shared_bytes = shared_bytes, SUCCESS;
}

struct LaunchConfig {
  unsigned grid[3], block[3];
  int shared_bytes;
  Stream* stream;
  const void* attributes;
  unsigned attribute_count;
};

int cuLaunchKernelEx(const LaunchConfig* config, Function* function, void** parameters, void**) {
  const Kernel* kernel = function->kernel;
  const unsigned blocks = config->grid[0], threads = config->block[0];
  const int shared_bytes = config->shared_bytes;
  if (emulator_launch_result) return emulator_launch_result;
  if (!current() || function->context != current()->owner()->id) return INVALID_CONTEXT;
  if (config->attribute_count && devices[current()->device].architecture < 90) return NOT_SUPPORTED;
  if (!kernel->entry) return INVALID_IMAGE;
  if (blocks == 0 || threads == 0 || threads > 1024 || shared_bytes > function->shared_bytes)
    return INVALID_VALUE;
  ++emulator_launches;
  const char* given = static_cast<const char*>(parameters[0]);
  const auto work = [=, arguments = std::vector<char>(given, given + *kernel->argument_bytes)] {
    return emulator_launch(kernel->entry, arguments.data(), blocks, threads, shared_bytes);
  };
  return emulator_enqueue(config->stream, work);
}
}
