# Libraries that spadix can do without.

# Declares SPADIX_ENABLE_<name>. It is true, as AUTO or ON, if the library is to be looked for.
function(spadix_optional name help)
  if(NOT DEFINED SPADIX_ENABLE_${name} OR DEFINED CACHE{SPADIX_ENABLE_${name}})
    set(SPADIX_ENABLE_${name} AUTO CACHE STRING "${help}: AUTO, ON or OFF")
    set_property(CACHE SPADIX_ENABLE_${name} PROPERTY STRINGS AUTO ON OFF)
  endif()
endfunction()

# Sets spadix_has_<name>, given what stands against the library, or an empty string.
function(spadix_settle name problem)
  string(TOUPPER "${SPADIX_ENABLE_${name}}" wish)
  set(spadix_has_${name} FALSE PARENT_SCOPE)
  if(NOT wish)
    return()
  elseif(problem STREQUAL "")
    set(spadix_has_${name} TRUE PARENT_SCOPE)
    message(STATUS "spadix: with ${name}")
  elseif(wish STREQUAL "AUTO")
    message(STATUS "spadix: without ${name}: ${problem}")
  else()
    message(FATAL_ERROR "SPADIX_ENABLE_${name} is ${wish}, but ${problem}")
  endif()
endfunction()
