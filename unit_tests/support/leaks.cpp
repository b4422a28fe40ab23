// LeakSanitizer calls this for the leaks to pass over: glibc's newlocale loses its copy of LOCPATH.
// MUMPS loses four bytes when it finds that a pattern is singular.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const char* __lsan_default_suppressions() {
  return "leak:argz_add_sep\nleak:dmumps_ana_driver_\n";
}
