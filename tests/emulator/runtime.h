// What an emulated kernel needs from the emulated driver. One block runs at a time, a fiber per thread.
#pragma once

struct Dim {
  unsigned x;
};

#pragma GCC visibility push(default)
extern "C" {

extern Dim threadIdx, blockIdx, gridDim;

struct Exchanged {
  unsigned long long value;  // what the source lane offered
  unsigned ballot;           // the lanes that offered anything but zero
};

// Waits until every running lane of `mask` has called it.
Exchanged emulator_exchange(unsigned mask, unsigned long long value, int source);

// Waits for every running thread of the block, and counts those that passed true.
int emulator_barrier(bool predicate);

// Runs a grid. Gives false if a block deadlocked or wrote past its shared memory.
bool emulator_launch(void (*kernel)(const void*), const void* arguments, unsigned blocks, unsigned threads,
                     unsigned shared_bytes);
}
#pragma GCC visibility pop
