// Whether factors solve systems accurately, found by solving some whose answers are known: for a fixed,
// irregular t, the probe A t should give t back. That shows a singular matrix whose zero pivot was rounded
// away, pivot growth and a bad choice of pivots alike, and it does not change when rows are scaled.
//
// The verdict rests on PROBES of them. To spare most matrices that work, one more comes first, the screen,
// which has noise added so that ill-conditioning cannot hide by chance. ../cpu/probe.rs is the CPU's
// counterpart.
#pragma once
#include "lu.cuh"

// The probes are numbered from 0, and these follow.
constexpr int PROBES = 4, SCREEN = PROBES, NOISE = PROBES + 1;

// Entry j of a probe's t. Its magnitude is from 1/2 to 1.
INLINE Real probe_entry(u32 probe, u32 j) {
  u32 hash = (8 * j + probe + 1) * 0x9e3779b1;
  hash = (hash ^ hash >> 15) * 0x85ebca6b;
  return bit_cast<float>(((hash ^ hash >> 13) & 0x807fffff) | 0x3f000000);
}

// sum + a t, for the entry `a` in column j.
INLINE T plus_probe(T sum, T a, u32 probe, u32 j) { return plus_multiple(sum, a, probe_entry(probe, j)); }

// What entry i of the screen starts from, given the row's sum and its weight.
INLINE T screen_noise(u32 i, Real sum, Real weight) {
  return from_real<T>(sum * (16 * EPS<Real> / weight) * probe_entry(NOISE, i));
}

// Whether `x`, entry i of a probe's solution, is too far from t's.
INLINE bool misses(T x, u32 probe, u32 i) {
  const T error = plus_multiple(x, from_real<T>(-1), probe_entry(probe, i));
  return !(abs1(error) < (probe == SCREEN ? Real(1) / 64 : Real(1) / 8));
}
