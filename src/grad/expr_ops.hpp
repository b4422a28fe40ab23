// The ops that build expressions.
#pragma once

#include <spadix/grad/rules/expr_ops.hpp>
