// MUMPS solves for one column with dgemm and dtrsm, which copy the factors into blocks first and
// take twice as long as dgemv and dtrsv. cmake/mumps.cmake sends its calls of those two here.
#ifdef SPADIX_HAS_MUMPS

#include <cstddef>

// Each std::size_t is the length of a Fortran string.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
void dgemm_(const char*, const char*, const int*, const int*, const int*, const double*,
            const double*, const int*, const double*, const int*, const double*, double*,
            const int*, std::size_t, std::size_t);
void dgemv_(const char*, const int*, const int*, const double*, const double*, const int*,
            const double*, const int*, const double*, double*, const int*, std::size_t);
void dtrsm_(const char*, const char*, const char*, const char*, const int*, const int*,
            const double*, const double*, const int*, double*, const int*, std::size_t, std::size_t,
            std::size_t, std::size_t);
void dtrsv_(const char*, const char*, const char*, const int*, const double*, const int*, double*,
            const int*, std::size_t, std::size_t, std::size_t);

void spadix_mumps_dgemm(const char* op_a, const char* op_b, const int* m, const int* n,
                        const int* k, const double* alpha, const double* a, const int* lda,
                        const double* b, const int* ldb, const double* beta, double* c,
                        const int* ldc) {
  if (*n != 1 || *k == 0 || *op_b != 'N') {  // for k = 0, dgemv would not apply beta
    return dgemm_(op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, 1, 1);
  }
  const bool is_plain = *op_a == 'N' || *op_a == 'n';
  const int step = 1;
  dgemv_(op_a, is_plain ? m : k, is_plain ? k : m, alpha, a, lda, b, &step, beta, c, &step, 1);
}

void spadix_mumps_dtrsm(const char* side, const char* triangle, const char* op_a,
                        const char* diagonal, const int* m, const int* n, const double* alpha,
                        const double* a, const int* lda, double* b, const int* ldb) {
  if (*n != 1 || *side != 'L' || *alpha != 1) {
    return dtrsm_(side, triangle, op_a, diagonal, m, n, alpha, a, lda, b, ldb, 1, 1, 1, 1);
  }
  const int step = 1;
  dtrsv_(triangle, op_a, diagonal, m, a, lda, b, &step, 1, 1, 1);
}
}
// NOLINTEND(readability-identifier-naming)

#endif
