#pragma once

#include <Kokkos_Macros.hpp>
#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <spadix/backends/primitives/row_groups.hpp>
#include <spadix/backends/runtime/context.hpp>
#include <typeindex>
#include <vector>

namespace spadix::detail {

class Structure;
using StructurePtr = std::shared_ptr<const Structure>;

/// Where each stored entry lies, for use in kernels.
struct Positions {
  const Index* rows;
  const Index* columns;
  Offset width;  // positive if `rows` lists whole rows of this many entries

  KOKKOS_FUNCTION Index row(Offset p) const { return rows[width > 0 ? p / width : p]; }
  KOKKOS_FUNCTION Index column(Offset p) const {
    return width > 0 ? static_cast<Index>(p % width) : columns[p];
  }
  /// Orders entries by row, then by column.
  KOKKOS_FUNCTION Offset key(Offset p, bool transposed = false) const {
    return transposed ? Offset{column(p)} << 32 | row(p) : Offset{row(p)} << 32 | column(p);
  }
};

/// The positions of a sparse matrix's entries in the caller's order, already validated: what a
/// Pattern shares. It never changes, and keeps what has been derived from it.
class Structure : public std::enable_shared_from_this<Structure> {
 public:
  Structure() = default;
  ~Structure();
  Structure(const Structure&) = delete;
  Structure& operator=(const Structure&) = delete;

  enum class Kind { compressed, coordinates, whole_rows };
  /// What its builder knew of the entries, which spares `coalesced` a search.
  enum class Order { unknown, canonical, mixed };

  static StructurePtr compressed(const Context& ctx, Offset rows, Offset cols, Offset nnz,
                                 Buffer<Offset> offsets, Buffer<Index> columns,
                                 Order order = Order::unknown);
  static StructurePtr coordinates(const Context& ctx, Offset rows, Offset cols, Offset nnz,
                                  Buffer<Index> row_indices, Buffer<Index> columns,
                                  Order order = Order::unknown);
  /// Every column of the rows that `row_list`, a structure of one column, has entries in.
  static StructurePtr whole_rows(const Context& ctx, StructurePtr row_list, Offset cols);
  static StructurePtr row_list_of(const Context& ctx, Offset rows, Offset count,
                                  Buffer<Index> row_indices, Order order = Order::unknown);

  Kind kind = Kind::coordinates;
  Order order = Order::unknown;
  Offset rows = 0;
  Offset cols = 0;
  Offset nnz = 0;
  Access access;
  Buffer<Offset> offsets;     // compressed
  Buffer<Index> row_indices;  // coordinates
  Buffer<Index> columns;      // compressed and coordinates
  StructurePtr row_list;      // whole_rows
  /// BufferPool::privacy at its birth, or null.
  std::shared_ptr<const void> privacy;

  using Variant = std::array<Offset, 3>;
  /// Of one kind, such as slices. Past this many, the oldest goes.
  static constexpr int most_variants = 64;

  /// What `build` returns, computed once for each `Build` type, `partner` and `variant`, and kept
  /// while this structure and the partner live. The result must own neither of them.
  template <class Build>
  auto cached(const Context& ctx, const Build& build, const StructurePtr& partner = nullptr,
              const Variant& variant = {}) const {
    using Result = const decltype(build());
    const Key key{typeid(Build), variant};
    auto found = find(key, partner.get());
    if (!found) {
      found = std::make_shared<Result>(build());
      publish(ctx, partner.get());
      found = insert(key, partner.get(), found);
    }
    return std::static_pointer_cast<Result>(found);
  }

 private:
  struct Key {
    std::type_index what;
    Variant variant;

    bool operator==(const Key& other) const {
      return what == other.what && variant == other.variant;
    }
  };
  struct Derived {
    Key key;
    std::shared_ptr<const void> value;
  };

  using ByPartner =
      std::multimap<const Structure*, Derived>;  // each partner's from oldest to newest
  class Garbage;

  // In cache.cpp.
  /// Fences if another instance may be the next to use what was just derived.
  void publish(const Context& ctx, const Structure* partner) const;
  std::shared_ptr<const void> find(const Key& key, const Structure* partner) const;
  std::shared_ptr<const void> insert(const Key& key, const Structure* partner,
                                     std::shared_ptr<const void> value) const;
  bool keeps(const Structure* partner) const;
  void add_keeper(const Structure& keeper) const;
  void forget(const Structure* partner) const;

  mutable std::mutex mutex_;
  mutable ByPartner derived_;
  /// The structures that keep something derived with this one as the partner.
  mutable std::vector<std::weak_ptr<const Structure>> keepers_;
};

/// A structure, or its transpose with the entries in the same order. Null stands for dense.
struct Support {
  // Not an aggregate: given `Operand{{structure}, f()}`, GCC destroys a nested aggregate's members
  // twice if f throws.
  Support() = default;
  Support(StructurePtr its_structure, bool is_transposed = false)
      : structure(std::move(its_structure)), transposed(is_transposed) {}

  StructurePtr structure;
  bool transposed = false;

  explicit operator bool() const { return structure != nullptr; }
  bool operator==(const Support& other) const {
    return structure == other.structure && transposed == other.transposed;
  }
  Offset rows() const { return transposed ? structure->cols : structure->rows; }
  Offset cols() const { return transposed ? structure->rows : structure->cols; }
  Offset nnz() const { return structure->nnz; }
  bool is_whole_rows() const { return structure->kind == Structure::Kind::whole_rows; }
  Support flipped() const { return {structure, structure && !transposed}; }
};

/// 0, step, 2 step, ...
Buffer<Index> ramp(const Context& ctx, Offset count, Index step);

/// The same entries in the same order, as coordinates. It costs what the entries do, however many
/// rows and columns there are.
StructurePtr as_coordinates(const Context& ctx, const Support& support);

/// Valid for as long as the structure is.
Positions positions_of(const Context& ctx, const StructurePtr& structure);

/// The entries of each row, in stored order.
std::shared_ptr<const RowGroups> row_groups(const Context& ctx, const Support& support);

/// For whole rows: the rows x listed-rows matrix of ones that puts each listed row in its place.
StructurePtr row_placement(const Context& ctx, const StructurePtr& structure);

}  // namespace spadix::detail
