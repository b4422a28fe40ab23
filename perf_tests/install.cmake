# The benchmarks are installed in a folder of their own, with links named spadix-* in bin.

set(benchmark_dir "${CMAKE_INSTALL_LIBEXECDIR}/spadix")

function(spadix_install_benchmark target)
  spadix_install_rpath(${target} "${benchmark_dir}")
  install(TARGETS ${target} DESTINATION "${benchmark_dir}")
endfunction()

function(spadix_install_command command program)
  spadix_installed_path(folder "${CMAKE_INSTALL_BINDIR}" "${benchmark_dir}")
  set(link "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${command}")
  file(CREATE_LINK "${folder}/${program}" "${link}" SYMBOLIC)
  install(FILES "${link}" TYPE BIN)
endfunction()

# Installs a Slurm script with `command` in place of `built`, its program in a checkout. Slurm runs a
# copy of a script, so the script cannot find the program beside itself.
function(spadix_install_job script built command arguments)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
  file(READ ${script} text)
  string(REPLACE "${built}" ${command} text "${text}")
  string(REGEX REPLACE "\n#\n(#[^\n]*\n)+"
                       "\n#\n# With ${command} on PATH: sbatch ${script} ${arguments}\n" text "${text}")
  set(copy "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${script}")
  file(CONFIGURE OUTPUT "${copy}" CONTENT "@text@" @ONLY)
  install(FILES "${copy}" DESTINATION "${CMAKE_INSTALL_DATADIR}/spadix")
endfunction()
