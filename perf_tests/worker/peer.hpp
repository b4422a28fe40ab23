// What a peer library sees of a case: plain pointers into the default memory space.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace perf {

enum class Kernel {
  spmv,        // out = A x
  spmm,        // out = A x
  transposed,  // out = A^T g, with A conjugated if it is complex
  sddmm,       // out = g x^T at the entries of A
};

struct Product {
  Kernel kernel;
  bool is_double;
  bool by_columns;  // the layout of every dense matrix
  int rows;
  int cols;
  int entries;
  int width;
  int* offsets;
  int* columns;  // ascending within a row
  void* values;
  void* x;  // cols x width
  void* g;  // rows x width
  void* out;
  bool is_complex = false;  // pairs of floats

  void* input() const { return kernel == Kernel::transposed ? g : x; }
  int input_rows() const { return kernel == Kernel::transposed ? rows : cols; }
  int output_rows() const { return kernel == Kernel::transposed ? cols : rows; }
};

using Call = std::function<void()>;

/// One way for a library to do the work, named library/way.
struct Route {
  std::string name;
  /// Does the set-up, and returns what is timed. An empty call means that the library declines.
  std::function<Call()> prepare;
};

struct Peer {
  std::string name;
  std::string version;
  std::vector<Route> (*routes)(const Product&);
  bool takes_complex = false;
};

/// The peers that are linked in. Each one's file adds it before `main`.
inline std::vector<Peer>& peers() {
  static std::vector<Peer> all;
  return all;
}

inline bool add_peer(Peer peer) {
  peers().push_back(std::move(peer));
  return true;
}

}  // namespace perf
