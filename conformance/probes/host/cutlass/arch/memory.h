// Stands in for CUTLASS's header of this name, whose accesses are PTX.
#pragma once

#include <cstring>

#include "cutlass/arch/cache_operation.h"
#include "cutlass/cutlass.h"

namespace cutlass::arch {

template <class Access, int kBytes, CacheOperation::Kind = CacheOperation::Always>
struct global_load {
  global_load(Access& to, void const* from, bool happens) {
    if (happens) std::memcpy(&to, from, kBytes);
  }
};

template <class Access, int kBytes>
struct global_store {
  global_store(Access const& from, void* to, bool happens) {
    if (happens) std::memcpy(to, &from, kBytes);
  }
};

// Declared so that other headers parse. No class of 2.0 uses them.
int LaneId();
template <int kBytes>
void shared_load(void* to, uint32_t from);
template <int kBytes>
void shared_store(uint32_t to, void const* from);

}  // namespace cutlass::arch

// Other headers count on this one to bring these.
#include "cutlass/arch/memory_sm75.h"
#include "cutlass/arch/memory_sm80.h"
