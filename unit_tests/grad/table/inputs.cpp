#include <algorithm>
#include <cmath>

#include "ops.hpp"

namespace test {
namespace {

struct Variant {
  Extents extents;
  double density;
  Tidiness tidiness;
};

const std::vector<Variant> variants{
    {{5, 4, 3}, 0.4, Tidiness::messy}, {{4, 5, 2}, 0.5, Tidiness::clean},
    {{3, 4, 2}, 0, Tidiness::clean},   {{0, 4, 2}, 0.5, Tidiness::clean},
    {{3, 0, 0}, 0.5, Tidiness::clean}, {{3, 0, 2}, 0.5, Tidiness::clean}};

void add_diagonal(Sample& s) {
  constexpr double dominant = 12;
  for (int i = 0; i < s.rows; ++i) {
    if (s.form < Form::csr) {
      s.values[static_cast<std::size_t>(i) * (s.cols + 1)] += dominant;
    } else if (s.form == Form::hybrid) {
      s.listed_rows.push_back(i);
      for (int j = 0; j < s.cols; ++j) s.add(i, j, i == j ? dominant : 0);
    } else {  // in front of the first entry of a row as late, which keeps a Csr's rows together
      const auto p = std::find_if(s.row_indices.begin(), s.row_indices.end(),
                                  [&](int row) { return row >= i; }) -
                     s.row_indices.begin();
      s.row_indices.insert(s.row_indices.begin() + p, i);
      s.columns.insert(s.columns.begin() + p, i);
      s.values.insert(s.values.begin() + p, dominant);
    }
  }
}

/// Every choice of a kind of format for each operand.
std::vector<std::vector<Form>> combinations(const TableOp& op, Form first) {
  std::vector<std::vector<Form>> all{{first}};
  for (std::size_t k = 1; k < op.roles.size(); ++k) {
    const Role role = op.roles[k];
    const std::vector<Form> own{role == Role::scalar ? Form::number : Form::vector};
    std::vector<std::vector<Form>> longer;
    for (const std::vector<Form>& forms : all) {
      for (const Form form : is_matrix(role) ? table_forms : own) {
        const bool is_second_factor = (op.traits & is_product) != 0 && k + 1 == op.roles.size();
        if (is_second_factor && form != Form::right && forms.back() != Form::right) continue;
        longer.emplace_back(forms).push_back(form);
      }
    }
    all = longer;
  }
  return all;
}

}  // namespace

std::pair<int, int> shape_of(Role role, Extents e) {
  const std::array<std::pair<int, int>, 9> shapes{{{e.m, e.n},
                                                   {e.n, e.k},
                                                   {e.m, e.k},
                                                   {e.k, e.m},
                                                   {e.m, 1},
                                                   {e.n, e.n},
                                                   {1, e.n},
                                                   {1, e.m},
                                                   {1, 1}}};
  return shapes.at(static_cast<std::size_t>(role));
}

bool is_matrix(Role role) { return role < Role::vector_of_n; }

std::vector<std::vector<Sample>> table_inputs(const TableOp& op, Form form) {
  Generator random(1);
  std::vector<std::vector<Sample>> inputs;
  std::size_t layout = 0;
  for (const std::vector<Form>& forms : combinations(op, form)) {
    for (const auto& [extents, density, tidiness] : variants) {
      if ((op.traits & needs_columns) != 0 && extents.n == 0) continue;
      std::vector<Sample>& arguments = inputs.emplace_back();
      ++layout;
      for (std::size_t k = 0; k < forms.size(); ++k) {
        const auto [rows, cols] = shape_of(op.roles[k], extents);
        const Form own = forms[k] == Form::right
                             ? dense_forms[(layout + layout / variants.size() + k) % 3]
                             : forms[k];
        // Away from zero, where the derivatives of roots are too steep for finite differences.
        for (double& x :
             arguments.emplace_back(random.sample(own, rows, cols, density, tidiness)).values) {
          if ((op.traits & positive) != 0) x = std::abs(x) + 0.25;
          if (x != 0) x += std::copysign(0.25, x);
        }
      }
      if ((op.traits & invertible) != 0) add_diagonal(arguments[0]);
    }
  }
  return inputs;
}

}  // namespace test
