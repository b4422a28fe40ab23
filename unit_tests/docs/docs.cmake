# The manual's C++, as tests. docs/architecture.md says how a block finds its test.

include("${CMAKE_CURRENT_LIST_DIR}/extract.cmake")
file(GLOB manual_pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/docs/*.md")
file(GLOB manual_sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/*_test.cpp"
     "${CMAKE_CURRENT_LIST_DIR}/../dist/manual_test.cpp")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/README.md"
                                       ${manual_pages} ${manual_sources})
set(manual_tests "")
foreach(manual_source IN LISTS manual_sources)
  file(READ "${manual_source}" text)
  string(APPEND manual_tests "${text}")
endforeach()

set(manual_code "${PROJECT_BINARY_DIR}/include") # on the path of whatever links to spadix here
spadix_extract_code("${PROJECT_SOURCE_DIR}/README.md" "${manual_code}" "${manual_tests}" program)
foreach(page IN LISTS manual_pages)
  if(page MATCHES "/mpi.md$") # ../dist tests its program
    spadix_extract_code("${page}" "${manual_code}" "${manual_tests}" mpi_program)
  else()
    spadix_extract_code("${page}" "${manual_code}" "${manual_tests}")
  endif()
endforeach()

add_test(NAME Manual.RefusesUntestedCode COMMAND "${CMAKE_COMMAND}" -P
                                                 "${CMAKE_CURRENT_LIST_DIR}/untested_page.cmake")
set_tests_properties(Manual.RefusesUntestedCode PROPERTIES PASS_REGULAR_EXPRESSION "page/a-title-2.inc")

# The README's program. ../dist runs its own on `matrix` too.
set(source "${CMAKE_CURRENT_BINARY_DIR}/readme.cpp")
file(CONFIGURE OUTPUT "${source}" CONTENT "@program@" @ONLY)
add_executable(readme "${source}")
target_link_libraries(readme PRIVATE spadix::spadix)

# The rows sum to 3 and 4, so the loss is 25 and each entry's gradient twice its row's sum.
set(matrix "${CMAKE_CURRENT_BINARY_DIR}/readme.mtx")
file(WRITE "${matrix}" "%%MatrixMarket matrix coordinate real general\n2 3 3\n1 1 1\n1 3 2\n2 2 4\n")
set(expected "loss 25, sum of dA 20\n")
add_test(NAME Readme.ProgramRuns COMMAND readme "${matrix}")
set_tests_properties(Readme.ProgramRuns PROPERTIES PASS_REGULAR_EXPRESSION "${expected}")
