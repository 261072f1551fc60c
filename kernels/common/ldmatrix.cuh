/// @file
/// @brief `ldmatrix`.
#pragma once

#include "common/types.cuh"

namespace cutlass_py {

/// @brief Loads `kCount` blocks of 8 lines by 16 bytes.
/// @param address In shared memory: in lanes `8 * i` to `8 * i + 7`, the lines of block `i`.
/// @tparam kTranspose Whether to transpose each block as 8x8 16-bit values.
template <int kCount, bool kTranspose>
DEVICE void load_blocks(uint32_t* words, uint32_t address) {
#define CUTLASS_PY_LDMATRIX(count, operands, ...)                                    \
  if constexpr (kCount == count && kTranspose)                                       \
    asm volatile("ldmatrix.sync.aligned.m8n8.x" #count ".trans.shared.b16 " operands \
                 : __VA_ARGS__                                                       \
                 : "r"(address)                                                      \
                 : "memory");                                                        \
  if constexpr (kCount == count && !kTranspose)                                      \
    asm volatile("ldmatrix.sync.aligned.m8n8.x" #count ".shared.b16 " operands       \
                 : __VA_ARGS__                                                       \
                 : "r"(address)                                                      \
                 : "memory");
  CUTLASS_PY_LDMATRIX(1, "{%0}, [%1];", "=r"(words[0]))
  CUTLASS_PY_LDMATRIX(2, "{%0, %1}, [%2];", "=r"(words[0]), "=r"(words[1]))
  CUTLASS_PY_LDMATRIX(4, "{%0, %1, %2, %3}, [%4];", "=r"(words[0]), "=r"(words[1]), "=r"(words[2]),
                      "=r"(words[3]))
#undef CUTLASS_PY_LDMATRIX
}

template <int kCount, bool kTranspose>
DEVICE void load_blocks(uint32_t* words, char const* line) {
  load_blocks<kCount, kTranspose>(words, uint32_t(__cvta_generic_to_shared(line)));
}

}  // namespace cutlass_py
