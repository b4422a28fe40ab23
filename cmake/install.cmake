include(CMakePackageConfigHelpers)

set(spadix_config_dir "${CMAKE_INSTALL_LIBDIR}/cmake/spadix")

install(TARGETS spadix EXPORT spadix_targets)
if(SPADIX_ENABLE_MPI)
  install(TARGETS spadix_dist EXPORT spadix_dist_targets)
  install(
    EXPORT spadix_dist_targets
    FILE spadixDistTargets.cmake
    NAMESPACE spadix::
    DESTINATION "${spadix_config_dir}")
else()
  set(without_dist REGEX "/src/dist$" EXCLUDE)
endif()
install(
  DIRECTORY "${PROJECT_SOURCE_DIR}/src/"
  DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/spadix"
  FILES_MATCHING
  PATTERN "*.hpp" ${without_dist})
install(
  EXPORT spadix_targets
  FILE spadixTargets.cmake
  NAMESPACE spadix::
  DESTINATION "${spadix_config_dir}")

configure_package_config_file(cmake/spadixConfig.cmake.in spadixConfig.cmake
                              INSTALL_DESTINATION "${spadix_config_dir}")
write_basic_package_version_file(spadixConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/spadixConfig.cmake"
              "${PROJECT_BINARY_DIR}/spadixConfigVersion.cmake" DESTINATION "${spadix_config_dir}")
install(FILES LICENSE TYPE DOC)
