# Gives spadix a private copy of the sequential MUMPS.
#
# That MUMPS defines MPI_Init, mpi_bcast_ and more of MPI as stand-ins, and shares its own names with
# the parallel MUMPS. Linked as a library, it would take a program's calls or lose its own, by the
# order of the link. So its archives are joined into one object, which shows a single, new name
# for each arithmetic.

# Sets `problem` in the caller, unless it writes the object.
function(spadix_join_mumps object complex_archive)
  set(archives ${complex_archive})
  set(entries -u dmumps_c)
  if(complex_archive)
    list(APPEND entries -u zmumps_c)
  endif()
  foreach(part dmumps mumps_common mpiseq pord)
    find_library(SPADIX_MUMPS_${part}_ARCHIVE NAMES lib${part}_seq.a lib${part}.a NAMES_PER_DIR)
    mark_as_advanced(SPADIX_MUMPS_${part}_ARCHIVE)
    if(SPADIX_MUMPS_${part}_ARCHIVE)
      list(APPEND archives "${SPADIX_MUMPS_${part}_ARCHIVE}")
    elseif(NOT part STREQUAL "pord")
      string(CONCAT problem "CMake finds no lib${part}.a of a sequential MUMPS; shared libraries do "
                    "not serve. Install it (libmumps-seq-dev), or add to CMAKE_PREFIX_PATH.")
      set(problem "${problem}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${archives})

  execute_process(
    COMMAND "${CMAKE_LINKER}" -r -d ${entries} -o "${object}.new" --start-group ${archives} --end-group
    RESULT_VARIABLE failure
    ERROR_VARIABLE log)
  if(NOT failure)
    # spadix never asks MUMPS for another library's ordering, so those need not be linked.
    set(unused SCOTCH_* scotchf* esmumps* METIS_* metis_*)
    list(TRANSFORM unused PREPEND --weaken-symbol=)
    execute_process(
      COMMAND "${CMAKE_OBJCOPY}" --wildcard --redefine-sym dmumps_c=spadix_dmumps_c
              --redefine-sym dgemm_=spadix_mumps_dgemm --redefine-sym dtrsm_=spadix_mumps_dtrsm
              --redefine-sym zmumps_c=spadix_zmumps_c --keep-global-symbol=spadix_zmumps_c
              --keep-global-symbol=spadix_dmumps_c ${unused} "${object}.new"
      RESULT_VARIABLE failure
      ERROR_VARIABLE log)
  endif()
  if(failure)
    set(problem "ld and objcopy cannot join its archives: ${failure} ${log}" PARENT_SCOPE)
    return()
  endif()
  file(COPY_FILE "${object}.new" "${object}" ONLY_IF_DIFFERENT)
endfunction()

# Sets `libraries` in the caller to what the object needs or, if it does not link, `problem`.
function(spadix_link_mumps object complex_archive)
  cmake_path(GET SPADIX_MUMPS_dmumps_ARCHIVE PARENT_PATH folder)
  find_path(SPADIX_MUMPS_INCLUDE_DIR dmumps_c.h HINTS "${folder}/../include" PATH_SUFFIXES MUMPS mumps)
  set(SPADIX_MUMPS_RUNTIME gfortran CACHE STRING "The libraries of the compiler that built MUMPS")
  mark_as_advanced(SPADIX_MUMPS_INCLUDE_DIR SPADIX_MUMPS_RUNTIME)
  set(BLA_SIZEOF_INTEGER 4)
  find_package(LAPACK QUIET)
  if(NOT SPADIX_MUMPS_INCLUDE_DIR OR NOT LAPACK_FOUND)
    set(problem "CMake finds no dmumps_c.h, or no LAPACK." PARENT_SCOPE)
    return()
  endif()
  set(libraries ${LAPACK_LIBRARIES} ${SPADIX_MUMPS_RUNTIME} m pthread)
  list(REMOVE_DUPLICATES libraries)
  set(libraries ${libraries} PARENT_SCOPE)

  file(
    CONFIGURE
    OUTPUT "${object}.cpp"
    CONTENT [[#include <dmumps_c.h>
static_assert(sizeof(MUMPS_INT) == 4 && sizeof(DMUMPS_STRUC_C::nnz) == 8, "MUMPS 5.1, with 32-bit indices");
extern "C" void spadix_dmumps_c(DMUMPS_STRUC_C*);
extern "C" void spadix_mumps_dgemm() {}
extern "C" void spadix_mumps_dtrsm() {}
int main() { spadix_dmumps_c(nullptr); }
#ifdef WITH_COMPLEX
#include <zmumps_c.h>
#include <cstddef>
#define ALIKE(field) (offsetof(ZMUMPS_STRUC_C, field) == offsetof(DMUMPS_STRUC_C, field))
static_assert(sizeof(ZMUMPS_STRUC_C) == sizeof(DMUMPS_STRUC_C) && ALIKE(a) && ALIKE(rhs) && ALIKE(rinfog) &&
              ALIKE(wk_user) && ALIKE(lwk_user), "one layout for both arithmetics");
#endif
]])
  set(definitions)
  if(complex_archive)
    set(definitions COMPILE_DEFINITIONS -DWITH_COMPLEX)
  endif()
  try_compile(
    SPADIX_MUMPS_LINKS "${object}.check" "${object}.cpp"
    CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${SPADIX_MUMPS_INCLUDE_DIR}"
    ${definitions}
    LINK_LIBRARIES "${object}" ${libraries}
    OUTPUT_VARIABLE log)
  if(NOT SPADIX_MUMPS_LINKS)
    file(WRITE "${object}.log" "${log}")
    string(CONCAT problem "a program does not build with it: see ${object}.log. Name the libraries "
                  "that it lacks in SPADIX_MUMPS_RUNTIME.")
    set(problem "${problem}" PARENT_SCOPE)
  endif()
endfunction()

spadix_optional(MUMPS "Solve by sparse factorizations, from the sequential MUMPS")
set(mumps_object "${CMAKE_CURRENT_BINARY_DIR}/mumps.o")
set(problem "")
set(complex_mumps "")
if(SPADIX_ENABLE_MUMPS AND SPADIX_ENABLE_COMPLEX)
  # Without it, complex systems are factored in their real form.
  find_library(SPADIX_MUMPS_zmumps_ARCHIVE NAMES libzmumps_seq.a libzmumps.a NAMES_PER_DIR)
  mark_as_advanced(SPADIX_MUMPS_zmumps_ARCHIVE)
  if(SPADIX_MUMPS_zmumps_ARCHIVE)
    set(complex_mumps "${SPADIX_MUMPS_zmumps_ARCHIVE}")
  endif()
endif()
if(SPADIX_ENABLE_MUMPS)
  spadix_join_mumps("${mumps_object}" "${complex_mumps}")
  if(problem STREQUAL "")
    spadix_link_mumps("${mumps_object}" "${complex_mumps}")
  endif()
endif()
spadix_settle(MUMPS "${problem}")

if(spadix_has_MUMPS)
  target_sources(spadix PRIVATE "${mumps_object}")
  target_compile_definitions(spadix PRIVATE SPADIX_HAS_MUMPS)
  if(complex_mumps)
    set_property(SOURCE ops/solvers/mumps.cpp APPEND PROPERTY COMPILE_DEFINITIONS SPADIX_HAS_COMPLEX_MUMPS)
  endif()
  target_include_directories(spadix SYSTEM PRIVATE "${SPADIX_MUMPS_INCLUDE_DIR}")
  target_link_libraries(spadix PRIVATE ${libraries})

  # Its licence asks that its notice go with each copy.
  file(READ "${SPADIX_MUMPS_INCLUDE_DIR}/dmumps_c.h" header)
  string(FIND "${header}" "*/" end)
  string(SUBSTRING "${header}" 0 ${end} notice)
  string(REGEX REPLACE "(^/|\n )\\* *" "\n" notice "${notice}")
  file(CONFIGURE OUTPUT NOTICE.mumps @ONLY CONTENT
       "The spadix library contains MUMPS, unmodified. Its source is at https://mumps-solver.org.@notice@")
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/NOTICE.mumps"
          DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/spadix")
endif()
