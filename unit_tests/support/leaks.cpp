// LeakSanitizer calls this for the leaks to pass over: glibc's newlocale loses its copy of LOCPATH.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const char* __lsan_default_suppressions() { return "leak:argz_add_sep\n"; }
