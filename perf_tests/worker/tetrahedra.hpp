// A mesh of linear tetrahedra, and its stiffness matrix for Laplace's equation by hand in Kokkos.
#pragma once

#include <Kokkos_Core.hpp>
#include <vector>

namespace perf {

struct Tetrahedra {
  /// The unit cube, with six elements in each of its cells and each node moved a little.
  explicit Tetrahedra(int cells_a_side);

  Kokkos::View<double**, Kokkos::LayoutRight> coordinates;  // nodes x 3
  Kokkos::View<int**, Kokkos::LayoutRight> elements;        // elements x 4
};

class StiffnessLoop {
 public:
  /// How elements that share a node are kept from adding to it at once.
  enum class Guard { atomics, colours };
  using Values = Kokkos::View<double*>;

  /// The offsets and the sorted columns are those of the assembled matrix.
  StiffnessLoop(const Tetrahedra& mesh, const Kokkos::View<const std::int64_t*>& offsets,
                const Kokkos::View<const int*>& columns, Guard guard);

  void assemble(const Values& stiffness) const;
  /// Returns the sum of the matrix's values times the weights, and writes its gradient for the
  /// coordinates, by rows.
  double differentiate(const Values& weights, const Values& gradient) const;

 private:
  void colour();
  template <class Element>
  double over_elements(const Element& element) const;

  Tetrahedra mesh_;
  Guard guard_;
  Kokkos::View<int*> places_;  // in the matrix's values, of each element's 16 entries
  /// For each colour, the first elements of runs that share no node with one another.
  std::vector<Kokkos::View<int*>> colours_;
  int run_ = 1;
};

}  // namespace perf
