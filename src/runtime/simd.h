// Compiles loops for several instruction sets, of which one is chosen at run time. Include it first.
#pragma once

// R's -O2 leaves most loops scalar, and gcc turns no branch into a select while it could trap. Neither changes a value.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("O3", "no-trapping-math")
#endif

#include "runtime/device.h"

// Before a loop whose iterations do not depend on each other.
#if defined(__clang__)
#define EB_INDEPENDENT
#else
#define EB_INDEPENDENT _Pragma("GCC ivdep")
#endif

typedef enum { EB_ISA_BASE, EB_ISA_AVX2, EB_ISA_AVX512 } eb_isa;

// The widest set that this processor has, unless EMBERBOOST_CPU_ISA ("base" or "avx2") asks for less.
eb_isa eb_cpu_isa(void);

// Compiles `name`, an inline function that returns nothing, once for each eb_isa, into the table name_for[].
// On Windows gcc misaligns the stack for wide vectors.
#if defined(__x86_64__) && !defined(_WIN32)
#define EB_HAS_ISAS 1
#define EB_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#ifdef __clang__
#define EB_AVX512 __attribute__((target("avx512f,avx512dq,avx512bw,avx512vl,bmi,bmi2,popcnt"), min_vector_width(512)))
#else
#define EB_AVX512 __attribute__((target("avx512f,avx512dq,avx512bw,avx512vl,bmi,bmi2,popcnt,prefer-vector-width=512")))
#endif
#define EB_FOR_EACH_ISA(name, parameters, arguments)                 \
  static void name##_base parameters { name arguments; }             \
  EB_AVX2 static void name##_avx2 parameters { name arguments; }     \
  EB_AVX512 static void name##_avx512 parameters { name arguments; } \
  static __typeof__(name##_base) *const name##_for[] = {name##_base, name##_avx2, name##_avx512};
#else
#define EB_FOR_EACH_ISA(name, parameters, arguments)     \
  static void name##_base parameters { name arguments; } \
  static __typeof__(name##_base) *const name##_for[] = {name##_base};
#endif
