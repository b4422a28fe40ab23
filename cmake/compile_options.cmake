# The flags of spadix's own targets. None of them reaches a program that links to it.

if(SPADIX_NATIVE)
  # On Arm and POWER, -mcpu is the flag that selects both instructions and tuning.
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ppc)")
    set(spadix_native_flag -mcpu=native)
  else()
    set(spadix_native_flag -march=native)
  endif()
endif()

function(spadix_compile_options target)
  target_compile_options(${target} PRIVATE ${spadix_native_flag})
  if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
    # Fused multiply-adds, vector square roots and vector selects; none changes a NaN or an infinity.
    target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -ffp-contract=fast
                                             -fno-math-errno -fno-trapping-math)
    # Wide vectors are passed only between functions that are inlined, so their ABI does not matter.
    target_compile_options(${target} PRIVATE -Wno-psabi)
  endif()
  foreach(setting SPADIX_EMULATE_AVX512 SPADIX_ONLY_AVX2) # for the project's own checks
    if(${setting})
      target_compile_definitions(${target} PRIVATE ${setting})
    endif()
  endforeach()

  # A unity build compiles each folder as one file, so only neighbours' private names must differ.
  # The products that .ci/cuda inspects by file stay apart.
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source OUTPUT_VARIABLE path)
    cmake_path(GET path PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${PROJECT_SOURCE_DIR}")
    string(MAKE_C_IDENTIFIER "${folder}" group)
    if(NOT path MATCHES "/src/ops/products/(spmm|sddmm|masked_spmm|max_product|spgemm|complex_spmm)")
      set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${group}")
    endif()
  endforeach()
endfunction()
