// spadix::Expr, a handle to a value that has yet to be computed.
#pragma once

#include <spadix/grad/ir/expr.hpp>
