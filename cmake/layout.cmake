# Where things are installed, and how they find each other there.

if(PROJECT_IS_TOP_LEVEL)
  include(GNUInstallDirs)
else() # that module would write to the parent's cache, and could move the parent's own files
  set(kinds BINDIR LIBDIR LIBEXECDIR INCLUDEDIR DATADIR)
  set(folders bin lib libexec include share)
  foreach(kind folder IN ZIP_LISTS kinds folders)
    if(NOT CMAKE_INSTALL_${kind})
      set(CMAKE_INSTALL_${kind} ${folder})
    endif()
  endforeach()
endif()

# Shared dependencies are found where they were at build time.
if(NOT DEFINED CMAKE_INSTALL_RPATH_USE_LINK_PATH)
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
endif()

# The way between two installed folders, each absolute or relative to the prefix.
function(spadix_installed_path result from to)
  cmake_path(ABSOLUTE_PATH from BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
  cmake_path(ABSOLUTE_PATH to BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
  cmake_path(RELATIVE_PATH to BASE_DIRECTORY "${from}")
  set(${result} "${to}" PARENT_SCOPE)
endfunction()

# Lets a target that is installed in `folder` find spadix's shared libraries, wherever the prefix is.
function(spadix_install_rpath target folder)
  if(BUILD_SHARED_LIBS)
    spadix_installed_path(libraries "${folder}" "${CMAKE_INSTALL_LIBDIR}")
    get_property(given TARGET ${target} PROPERTY INSTALL_RPATH)
    set_property(TARGET ${target} PROPERTY INSTALL_RPATH "$ORIGIN/${libraries}" ${given})
  endif()
endfunction()
