// All of spadix::dist. Link to spadix::dist to use it.
#pragma once

#include <spadix/dist/assembly.hpp>
#include <spadix/dist/communicator.hpp>
#include <spadix/dist/find_root.hpp>
#include <spadix/dist/matrix.hpp>
#include <spadix/dist/ops.hpp>
