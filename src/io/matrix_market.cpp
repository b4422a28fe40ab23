// Moves a file's matrix between host memory and the instance.
#include <algorithm>
#include <spadix/backends/primitives/host_loops.hpp>
#include <spadix/io/file_values.hpp>
#include <spadix/io/matrix_file.hpp>
#include <spadix/io/matrix_market.hpp>

namespace spadix::detail {
namespace {

/// A host's threads share the copy, and so the first touch of its pages.
template <class T>
void send(const Context& ctx, void* target, const std::vector<T>& items) {
  const auto count = static_cast<Offset>(items.size());
  if (ctx.on_device()) return ctx.upload(target, items.data(), count * Offset{sizeof(T)});
  for_ranges(ctx, "spadix::read::copy", count, 1, [&](Offset begin, Offset end) {
    std::copy(items.begin() + begin, items.begin() + end, static_cast<T*>(target) + begin);
  });
  ctx.fence();
}

/// It frees the host's copy.
Buffer<Index> moved_to_instance(const Context& ctx, std::vector<Index>& indices) {
  const auto count = static_cast<Offset>(indices.size());
  auto buffer = ctx.allocate<Index>("spadix::pattern::indices", count);
  send(ctx, buffer.get(), indices);
  indices = std::vector<Index>();
  return buffer;
}

/// The host memory that reading takes at its peak, with a Hybrid's block as small as it can be. A
/// device holds all but the parsed file, and refuses by itself what it cannot hold.
double bytes_to_read(const Context& ctx, const DeclaredSize& size, ScalarType type, Format format) {
  constexpr double index = sizeof(Index);
  constexpr double offset = sizeof(Offset);
  const auto scalar = static_cast<double>(size_of(type));
  const auto rows = static_cast<double>(size.rows);
  const bool stays_array = size.is_array && format == Format::dense;
  const double parsed = size.entries * (scalar + (stays_array ? 0 : 2 * index));
  if (ctx.on_device()) return parsed;

  const double values = size.entries * scalar;
  if (stays_array || format == Format::coo) {
    return parsed + (stays_array ? rows * static_cast<double>(size.cols) * scalar : values);
  }
  // A sort has two buffers of keys and positions, and leaves the order and the sorted indices.
  const double sorting = size.entries * 2 * (index + offset);
  const double sorted = size.is_unsorted ? size.entries * (offset + 2 * index) : 0;
  if (format == Format::hybrid) {  // it sorts the rows of the entries, too
    const double block = values + size.entries * offset;
    return parsed + std::max(sorting + size.entries * index,
                             block + (size.is_unsorted ? sorted + values : 0));
  }
  const double result = format == Format::csr ? values + rows * offset
                                              : rows * static_cast<double>(size.cols) * scalar;
  return parsed + std::max(size.is_unsorted ? sorting : 0, sorted + result);
}

std::string reading_as(const std::string& path, const DeclaredSize& size, Format format) {
  const char* name = format == Format::dense ? "view"
                     : format == Format::csr ? "Csr"
                     : format == Format::coo ? "Coo"
                                             : "Hybrid";
  return join(path, ": the file declares ", size.text(), ", which as a ", name);
}

/// A Hybrid stores the whole of each row that has an entry, so only the entries tell its size.
void require_block(const Context& ctx, const std::string& path, const Operand& file) {
  if (ctx.on_device()) return;
  const Offset values = converted_structure(ctx, file, Format::hybrid)->nnz;
  const auto with_source = static_cast<double>(size_of(file.values.type) + Offset{sizeof(Offset)});
  require_memory(reading_as(path, {false, file.rows(), file.cols()}, Format::hybrid),
                 static_cast<double>(values) * with_source);
}

template <class Scalar>
Operand load(const Context& ctx, const std::string& path, Format format, int rank) {
  constexpr ScalarType type = scalar_type_of<Scalar>();
  const SizeCheck check = [&](const DeclaredSize& size) {
    if (rank == 1 && size.rows != 1 && size.cols != 1) {
      throw Error(join(path, ": the matrix is ", size.text(), ", which is not a vector"));
    }
    require_memory(reading_as(path, size, format), bytes_to_read(ctx, size, type, format));
  };
  MatrixFile<Scalar> file =
      parse_matrix_file<Scalar>(path, check, ctx.on_device() ? nullptr : &ctx);
  const auto count = static_cast<Offset>(file.values.size());
  const Array values = scratch_array(ctx, "spadix::read::values", type, 1, count);
  send(ctx, values.data, file.values);
  file.values = std::vector<Scalar>();
  if (file.is_array) {
    if (format == Format::dense) return {{}, values.reshaped(file.cols, file.rows).transposed()};
    file.row_indices.resize(count);
    file.columns.resize(count);
    for (Offset k = 0; k < count; ++k) {
      file.row_indices[k] = static_cast<Index>(k % file.rows);
      file.columns[k] = static_cast<Index>(k / file.rows);
    }
  }
  return {{Structure::coordinates(ctx, file.rows, file.cols, count,
                                  moved_to_instance(ctx, file.row_indices),
                                  moved_to_instance(ctx, file.columns))},
          values};
}

template <class Scalar>
void save(const Context& ctx, const std::string& path, const Operand& matrix) {
  MatrixFile<Scalar> file{!matrix.support, matrix.rows(), matrix.cols(), {}, {}, {}};
  const Array values = contiguous(ctx, file.is_array ? matrix.values.transposed() : matrix.values);
  file.values = ctx.read(values.as<const Scalar>(), values.size());
  if (matrix.support) {
    const StructurePtr entries = as_coordinates(ctx, matrix.support);
    file.row_indices = ctx.read(entries->row_indices.get(), entries->nnz);
    file.columns = ctx.read(entries->columns.get(), entries->nnz);
  }
  save_matrix_file(path, file);
}

}  // namespace

Operand load_operand(const Context& ctx, const std::string& path, ScalarType type, Format format,
                     int rank) {
  const Region region("spadix::read::call");
  if (rank == 3) {
    fail("read_matrix_market", "a file holds one matrix, but the result has rank 3: read each ",
         "member as a view of rank 2, and copy it into the batch");
  }
  Operand file;
  with_file_scalar(type, [&](auto zero) { file = load<decltype(zero)>(ctx, path, format, rank); });
  if (format == Format::hybrid) require_block(ctx, path, file);
  return rank == 2 || file.rows() == 1 ? file : file.transposed();
}

void save_operand(const Context& ctx, const std::string& path, const Operand& operand) {
  const Region region("spadix::write::call");
  check_operands(ctx, "write_matrix_market", {{"the matrix", operand}});
  if (operand.rank == 3) {
    fail("write_matrix_market", "the view is ", to_string(operand.shape()),
         ", but a file holds one matrix: write each member, as a Kokkos::subview, to its own");
  }
  with_memory_errors(path, [&] {
    const Operand matrix =
        without_conjugation(ctx, operand.rank == 1 ? operand.transposed() : operand);
    with_file_scalar(matrix.values.type,
                     [&](auto zero) { save<decltype(zero)>(ctx, path, matrix); });
  });
}

}  // namespace spadix::detail
