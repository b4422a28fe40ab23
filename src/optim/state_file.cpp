// An optimizer's saved state. docs/optimizers.md gives the format.
#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <spadix/error.hpp>
#include <spadix/grad/peers.hpp>
#include <spadix/io/file_writer.hpp>
#include <spadix/io/line_reader.hpp>
#include <spadix/optim/optimizer.hpp>
#include <system_error>

namespace spadix::detail {
namespace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the file is little-endian");

constexpr std::string_view magic = "spadix optimizer";
constexpr std::int64_t version = 1;
constexpr std::size_t name_bytes = 16;

uLong checksum(uLong before, std::string_view bytes) {
  return bytes.empty()
             ? before
             : crc32_z(before, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

std::string downloaded(const Context& ctx, const void* source, Offset bytes) {
  std::string host(static_cast<std::size_t>(bytes), '\0');
  ctx.download(host.data(), source, bytes);
  return host;
}

/// What a parameter must match for saved state to be its own.
struct Signature {
  std::int64_t scalar_bytes;
  std::int64_t rows;
  std::int64_t cols;
  std::int64_t entries;    // -1 if dense
  std::int64_t positions;  // a checksum of the rows, then the columns, in stored order

  std::string text() const {
    return join(rows, " x ", cols, entries < 0 ? " dense" : join(" with ", entries, " entries"),
                " in ", scalar_bytes == 4 ? "float" : "double");
  }
};

Signature signature_of(const Context& ctx, const Operand& parameter) {
  Signature signature{size_of(parameter.values.type), parameter.rows(), parameter.cols(), -1, 0};
  if (!parameter.support) return signature;
  const StructurePtr entries = as_coordinates(ctx, parameter.support);
  const Offset bytes = entries->nnz * Offset{sizeof(Index)};
  signature.entries = entries->nnz;
  signature.positions = static_cast<std::int64_t>(
      checksum(checksum(0, downloaded(ctx, entries->row_indices.get(), bytes)),
               downloaded(ctx, entries->columns.get(), bytes)));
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
  explicit Reader(std::string path)
      : path_(std::move(path)), file_(gzopen(path_.c_str(), "rb"), gzclose) {
    if (!file_) fail("cannot open the file: ", std::generic_category().message(errno));
  }

  template <class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    throw Error(join(path_, ": ", parts...));
  }

  std::string at_most(std::size_t count) {
    std::string data(count, '\0');
    data.resize(gzfread(data.data(), 1, count, file_.get()));
    int code = Z_OK;
    gzerror(file_.get(), &code);
    if (code == Z_ERRNO) fail("cannot read the file: ", std::generic_category().message(errno));
    if (code != Z_OK) fail("the gzip data is truncated or damaged");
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
  void finish() {
    const auto expected = static_cast<std::int64_t>(checksum_);
    if (get<std::int64_t>() != expected) fail("the file is damaged: its checksum does not match");
    if (!at_most(1).empty()) fail("the file is damaged: it goes on after its end");
  }

 private:
  std::string path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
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
  run_together(ctx_, [&] { write_state(path); });
}

void Optimizer::load(const std::string& path) {
  State state;
  run_together(ctx_, [&] { state = read_state(path); });
  method_ = state.method;
  steps_ = state.steps;
  parameters_ = std::move(state.parameters);
}

void Optimizer::write_state(const std::string& path) const {
  Writer file(path);
  file.bytes(magic);
  file.put(version);
  file.bytes(padded(method_.name));
  for (const Method::Option& option : method_.options) file.put(option.value);
  file.put(std::int64_t{method_.lazy});
  file.put(steps_);
  file.put(static_cast<std::int64_t>(parameters_.size()));
  for (const Parameter& parameter : parameters_) {
    file.put(signature_of(ctx_, parameter.operand));
    file.put(static_cast<std::int64_t>(parameter.state.size()));
    for (const Array& state : parameter.state) {
      const Array by_rows = contiguous(ctx_, state);
      file.bytes(downloaded(ctx_, by_rows.data, by_rows.bytes()));
    }
  }
  file.finish();
}

Optimizer::State Optimizer::read_state(const std::string& path) const {
  Reader file(path);
  read_header(file, method_.name);
  Method method = method_;
  for (Method::Option& option : method.options) option.value = file.get<double>();
  method.lazy = file.get<std::int64_t>() != 0;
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
                                          p.values.rows, p.values.cols);
      ctx_.upload(by_rows.data, file.bytes(static_cast<std::size_t>(by_rows.bytes())).data(),
                  by_rows.bytes());
      const bool is_laid_out = p.values.has_unit_col_stride();
      loaded.back().state.push_back(is_laid_out ? by_rows : new_state(p));
      if (!is_laid_out) copy(ctx_, by_rows, loaded.back().state.back());
    }
  }
  file.finish();
  if (steps < 0 || steps > Offset{1} << 62)
    file.fail("the file is damaged: it counts ", steps, " steps");
  check_options(join(method.name, ": ", path).c_str(), method);

  ctx_.fence();
  return {method, steps, std::move(loaded)};
}

}  // namespace spadix::detail
