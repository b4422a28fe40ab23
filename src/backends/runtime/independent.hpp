// SPADIX_INDEPENDENT says that no iteration of the next loop reads what another writes.
#pragma once

#if defined(__CUDACC__)
#define SPADIX_INDEPENDENT
#elif defined(__clang__)
#define SPADIX_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#pragma clang diagnostic ignored "-Wpass-failed"  // a loop that calls the C library stays scalar
#elif defined(__GNUC__)
#define SPADIX_INDEPENDENT _Pragma("GCC ivdep")
#else
#define SPADIX_INDEPENDENT
#endif
