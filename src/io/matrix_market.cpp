// Moves a file's matrix between host memory and the instance.
#include <spadix/io/matrix_file.hpp>
#include <spadix/io/matrix_market.hpp>

namespace spadix::detail {
namespace {

template <class T>
Offset bytes_of(const std::vector<T>& items) {
  return static_cast<Offset>(items.size() * sizeof(T));
}

Buffer<Index> uploaded(const Context& ctx, const std::vector<Index>& indices) {
  auto buffer =
      ctx.allocate<Index>("spadix::pattern::indices", static_cast<Offset>(indices.size()));
  ctx.upload(buffer.get(), indices.data(), bytes_of(indices));
  return buffer;
}

template <class T>
std::vector<T> downloaded(const Context& ctx, const T* source, Offset count) {
  std::vector<T> items(static_cast<std::size_t>(count));
  ctx.download(items.data(), source, bytes_of(items));
  return items;
}

template <class Scalar>
Operand load(const Context& ctx, const std::string& path, Format format) {
  MatrixFile<Scalar> file = parse_matrix_file<Scalar>(path);
  const auto count = static_cast<Offset>(file.values.size());
  const Array values =
      scratch_array(ctx, "spadix::read::values", scalar_type_of<Scalar>(), 1, count);
  ctx.upload(values.data, file.values.data(), values.bytes());
  if (file.is_array) {
    if (format == Format::dense) return {{}, values.reshaped(file.cols, file.rows).transposed()};
    for (Offset k = 0; k < count; ++k) {
      file.row_indices.push_back(static_cast<Index>(k % file.rows));
      file.columns.push_back(static_cast<Index>(k / file.rows));
    }
  }
  return {{Structure::coordinates(ctx, file.rows, file.cols, count, uploaded(ctx, file.row_indices),
                                  uploaded(ctx, file.columns))},
          values};
}

template <class Scalar>
void save(const Context& ctx, const std::string& path, const Operand& matrix) {
  MatrixFile<Scalar> file{!matrix.support, matrix.rows(), matrix.cols(), {}, {}, {}};
  const Array values = contiguous(ctx, file.is_array ? matrix.values.transposed() : matrix.values);
  file.values = downloaded(ctx, values.as<const Scalar>(), values.size());
  if (matrix.support) {
    const StructurePtr entries = as_coordinates(ctx, matrix.support);
    file.row_indices = downloaded(ctx, entries->row_indices.get(), entries->nnz);
    file.columns = downloaded(ctx, entries->columns.get(), entries->nnz);
  }
  save_matrix_file(path, file);
}

}  // namespace

Operand load_operand(const Context& ctx, const std::string& path, ScalarType type, Format format,
                     int rank) {
  const Region region("spadix::read::call");
  Operand file = type == ScalarType::float32 ? load<float>(ctx, path, format)
                                             : load<double>(ctx, path, format);
  if (rank == 2 || file.rows() == 1) return file;
  if (file.cols() != 1) {
    throw Error(join(path, ": the matrix is ", to_string(file.shape()), ", which is not a vector"));
  }
  return file.transposed();
}

void save_operand(const Context& ctx, const std::string& path, const Operand& operand) {
  const Region region("spadix::write::call");
  check_operands(ctx, "write_matrix_market", {{"the matrix", operand}});
  const Operand matrix = operand.rank == 1 ? operand.transposed() : operand;
  (matrix.values.type == ScalarType::float32 ? save<float> : save<double>)(ctx, path, matrix);
}

}  // namespace spadix::detail
