// spadix::Options, the settings of `evaluate` and of the transforms.
#pragma once

#include <spadix/grad/ir/options.hpp>
