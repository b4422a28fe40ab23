// The systems of systems.hpp as spadix's containers.
#pragma once

#include "containers.hpp"
#include "systems.hpp"

namespace test {

template <class Scalar = double>
Csr<Scalar> matrix_of(const systems::System& s) {
  return {exec(),
          s.rows,
          s.rows,
          view_of<std::int64_t>(s.offsets),
          view_of<int>(s.columns),
          view_of<Scalar>(s.values)};
}

}  // namespace test
