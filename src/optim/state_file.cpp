// An optimizer's saved state. docs/optimizers.md gives the format.
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <spadix/error.hpp>
#include <spadix/grad/ir/coordinator.hpp>
#include <spadix/io/file_reader.hpp>
#include <spadix/io/file_writer.hpp>
#include <spadix/io/line_reader.hpp>
#include <spadix/io/memory.hpp>
#include <spadix/optim/optimizer.hpp>

namespace spadix::detail {
namespace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the file is little-endian");

constexpr std::string_view magic = "spadix optimizer";
constexpr std::int64_t version = 1;
constexpr std::size_t name_bytes = 16;
constexpr Offset piece_bytes = Offset{1} << 20;  // of an array, on the host at a time

uLong checksum(uLong before, std::string_view bytes) {
  return bytes.empty()
             ? before
             : crc32_z(before, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

/// Calls visit(piece) on the host for each piece of the instance's memory in turn.
template <class Visit>
void download_pieces(const Context& ctx, const void* source, Offset bytes, const Visit& visit) {
  std::string piece;
  for (Offset done = 0; done < bytes; done += piece_bytes) {
    const Offset count = std::min(piece_bytes, bytes - done);
    piece.resize(static_cast<std::size_t>(count));
    ctx.download(piece.data(), static_cast<const char*>(source) + done, count);
    visit(piece);
  }
}

/// What a parameter must match for saved state to be its own.
struct Signature {
  static constexpr std::int64_t batch = -2;

  std::int64_t scalar_bytes;  // for a complex type, minus those of a part
  std::int64_t rows;
  std::int64_t cols;
  std::int64_t entries;  // -1 if dense, or `batch`
  std::int64_t
      positions;  // a checksum of the rows, then the columns, in stored order; a batch's members

  std::string text() const {
    return join(entries == batch ? join(positions, " x ") : "", rows, " x ", cols,
                entries < 0 ? " dense" : join(" with ", entries, " entries"), " in ",
                scalar_bytes == 4    ? "float"
                : scalar_bytes == 8  ? "double"
                : scalar_bytes == -4 ? name_of(ScalarType::complex_float)
                : scalar_bytes == -8 ? name_of(ScalarType::complex_double)
                                     : "an unknown type");
  }
};

Signature signature_of(const Context& ctx, const Operand& parameter) {
  const ScalarType type = parameter.values.type;
  const Offset bytes = is_complex(type) ? -size_of(real_type(type)) : size_of(type);
  Signature signature{bytes, parameter.rows(), parameter.cols(), -1, 0};
  if (parameter.rank == 3) {
    signature.entries = Signature::batch;
    signature.positions = parameter.values.members;
  }
  if (!parameter.support) return signature;
  const StructurePtr entries = as_coordinates(ctx, parameter.support);
  uLong positions = 0;
  for (const Index* indices : {entries->row_indices.get(), entries->columns.get()}) {
    download_pieces(ctx, indices, entries->nnz * Offset{sizeof(Index)},
                    [&](std::string_view piece) { positions = checksum(positions, piece); });
  }
  signature.entries = entries->nnz;
  signature.positions = static_cast<std::int64_t>(positions);
  return signature;
}

class Writer {
 public:
  explicit Writer(const std::string& path) : file_(path) {}

  void bytes(std::string_view data) {
    checksum_ = checksum(checksum_, data);
    file_.write(data);
  }
  template <class T>
  void put(const T& x) {
    bytes({reinterpret_cast<const char*>(&x), sizeof x});
  }
  void finish() {
    put(static_cast<std::int64_t>(checksum_));
    file_.commit();
  }

 private:
  FileWriter file_;
  uLong checksum_ = 0;
};

/// Every size that it is asked for comes from the optimizer, and none from the file.
class Reader {
 public:
  explicit Reader(const std::string& path) : file_(path) {}

  template <class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    throw Error(join(file_.path(), ": ", parts...));
  }

  std::string at_most(std::size_t count) {
    std::string data;
    file_.append_to(data, count);
    checksum_ = checksum(checksum_, data);
    return data;
  }
  std::string bytes(std::size_t count) {
    std::string data = at_most(count);
    if (data.size() < count) fail("the file is truncated");
    return data;
  }
  template <class T>
  T get() {
    T x{};
    std::memcpy(&x, bytes(sizeof x).data(), sizeof x);
    return x;
  }
  void upload(const Context& ctx, const Array& target) {
    for (Offset done = 0; done < target.bytes(); done += piece_bytes) {
      const Offset count = std::min(piece_bytes, target.bytes() - done);
      ctx.upload(target.as<char>() + done, bytes(static_cast<std::size_t>(count)).data(), count);
    }
  }
  void finish() {
    const auto expected = static_cast<std::int64_t>(checksum_);
    if (get<std::int64_t>() != expected) fail("the file is damaged: its checksum does not match");
    if (!at_most(1).empty()) fail("the file is damaged: it goes on after its end");
  }

 private:
  FileReader file_;
  uLong checksum_ = 0;
};

std::string padded(const char* name) {
  std::string text = name;
  text.resize(name_bytes, ' ');
  return text;
}

void read_header(Reader& file, const char* name) {
  if (file.at_most(magic.size()) != magic)
    file.fail("the file is not the saved state of a spadix optimizer");
  if (const auto found = file.get<std::int64_t>(); found != version) {
    file.fail("the file has format version ", found, ", but this spadix reads up to ", version);
  }
  if (const std::string found = file.bytes(name_bytes); found != padded(name)) {
    file.fail("the state is for ", quoted_text(found.substr(0, found.find(' '))), ", not for ",
              name);
  }
}

}  // namespace

void Optimizer::save(const std::string& path) const {
  if (Coordinator* coordinator = ctx_.coordinator()) coordinator->claim("save", path);
  coordinated(ctx_, [&] { with_memory_errors(path, [&] { write_state(path); }); });
}

void Optimizer::load(const std::string& path) {
  State state;
  coordinated(ctx_, [&] { state = with_memory_errors(path, [&] { return read_state(path); }); });
  method_ = std::move(state.method);
  steps_ = state.steps;
  parameters_ = std::move(state.parameters);
}

void Optimizer::write_state(const std::string& path) const {
  const std::string name = padded(method().name);
  Writer file(path);
  file.bytes(magic);
  file.put(version);
  file.bytes(name);
  for (const Method::Option& option : method_.options) file.put(option.value);
  file.put(std::int64_t{method_.lazy});
  file.put(steps_);
  file.put(static_cast<std::int64_t>(parameters_.size()));
  for (const Parameter& parameter : parameters_) {
    file.put(signature_of(ctx_, parameter.operand));
    file.put(static_cast<std::int64_t>(parameter.state.size()));
    for (const Array& state : parameter.state) {
      const Array by_rows = contiguous(ctx_, state);
      download_pieces(ctx_, by_rows.data, by_rows.bytes(),
                      [&](std::string_view piece) { file.bytes(piece); });
    }
  }
  file.finish();
}

Optimizer::State Optimizer::read_state(const std::string& path) const {
  Method method = this->method();
  Reader file(path);
  read_header(file, method.name);
  for (Method::Option& option : method.options) option.value = file.get<double>();
  const auto lazy = file.get<std::int64_t>();
  method.lazy = lazy != 0;
  const auto steps = file.get<std::int64_t>();
  if (const auto count = file.get<std::int64_t>();
      count != static_cast<Offset>(parameters_.size())) {
    file.fail("the state is for ", count, " parameters, but the optimizer has ",
              parameters_.size());
  }

  std::vector<Parameter> loaded;
  for (const Parameter& parameter : parameters_) {
    const Operand& p = parameter.operand;
    const Signature own = signature_of(ctx_, p);
    const auto found = file.get<Signature>();
    if (std::memcmp(&found, &own, sizeof own) != 0) {
      file.fail(
          "parameter ", loaded.size(), " is ", own.text(), ", but the state is for ",
          found.text() == own.text() ? "other entries, or another order of them" : found.text());
    }
    const auto count = file.get<std::int64_t>();
    if (count < static_cast<Offset>(method.state_count(method)) || count > 2) {
      file.fail("the file is damaged: it gives a parameter ", count, " arrays of state");
    }
    loaded.push_back({p, {}});
    for (std::int64_t k = 0; k < count; ++k) {
      const Array by_rows = scratch_array(ctx_, "spadix::optimizer::state", p.values.type,
                                          p.values.rows, p.values.cols, p.values.members);
      file.upload(ctx_, by_rows);
      const bool is_laid_out = p.values.members == 1 && p.values.has_unit_col_stride();
      loaded.back().state.push_back(is_laid_out ? by_rows : new_state(p));
      if (!is_laid_out) copy(ctx_, by_rows, loaded.back().state.back());
    }
  }
  file.finish();
  if (lazy != 0 && lazy != 1) file.fail("the file is damaged: it gives lazy as ", lazy);
  if (steps < 0 || steps > Offset{1} << 62)
    file.fail("the file is damaged: it counts ", steps, " steps");
  check_options(join(method.name, ": ", path).c_str(), method);

  ctx_.fence();
  return {method, steps, std::move(loaded)};
}

}  // namespace spadix::detail
