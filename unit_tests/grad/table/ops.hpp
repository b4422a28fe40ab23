// Every op, as one row of a table that several suites walk.
#pragma once

#include "support/check.hpp"

namespace test {

/// An operand's shape, in terms of a test's m, n and k.
enum class Role {
  m_by_n,
  n_by_k,
  m_by_k,
  k_by_m,
  m_by_1,
  n_by_n,
  vector_of_n,
  vector_of_m,
  scalar
};

struct Extents {
  int m;
  int n;
  int k;
};

enum Traits : unsigned {
  none = 0,
  fills_in = 1,       // with sparse operands, the result or a step is a dense m x n
  positive = 2,       // the stored values must be positive
  is_product = 4,     // at most one of the last two operands is sparse
  needs_columns = 8,  // it has no meaning if n is 0 and m is not
  invertible = 16,    // the first operand gets a dominant diagonal
  one_tangent = 32,   // forward over forward mode is an error
  is_small = 64,      // it refuses a large matrix
  by_member = 128,  // its steps depend on the values, or it is the user's: a batch may take longer
  no_batch = 256,   // it works on one vector
  is_heavy = 512    // it holds many vectors or a factor, and its derivatives cost far more
};

struct TableOp {
  const char* name;  // as the manual gives it
  std::vector<Role> roles;
  Function function;
  unsigned traits = none;
};

const std::vector<TableOp>& table_ops();

/// Rows and columns. A vector is one row.
std::pair<int, int> shape_of(Role role, Extents extents);
bool is_matrix(Role role);

/// The kinds of format that the table has a column for. `right` stands for every dense layout.
inline const std::vector<Form> table_forms{Form::right, Form::csr, Form::coo, Form::hybrid};

/// Arguments whose first matrix has `form`, with the others in every format. Among them are empty
/// rows, stored zeros, repeats, unsorted entries, no entries, zero extents and every dense layout.
std::vector<std::vector<Sample>> table_inputs(const TableOp& op, Form form);

}  // namespace test
