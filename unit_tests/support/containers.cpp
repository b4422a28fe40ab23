#include "containers.hpp"

#include <numeric>
#include <optional>

namespace test {
namespace {

template <class To, class From>
void copy_bytes(void* to, const void* from, std::size_t bytes) {
  Kokkos::fence();
  if (bytes == 0) return;
  Kokkos::deep_copy(Kokkos::View<char*, To>(static_cast<char*>(to), bytes),
                    Kokkos::View<const char*, From>(static_cast<const char*>(from), bytes));
}

template <class View>
std::vector<int> integers(const View& view) {
  const auto items = span_of(view);
  return {items.begin(), items.end()};
}

template <class T>
T unfilled(const Sample& s) {
  using Scalar = typename T::value_type;
  constexpr Form form = form_of<T>();
  Vector<Scalar> values("values", s.values.size());
  if constexpr (form == Form::csr) {
    std::vector<int> offsets(s.rows + 1);
    for (const int i : s.row_indices) ++offsets[i + 1];
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    return {exec(), s.rows, s.cols, view_of<int>(offsets), view_of<int>(s.columns), values};
  } else if constexpr (form == Form::coo) {
    return {exec(), s.rows, s.cols, view_of<int>(s.row_indices), view_of<int>(s.columns), values};
  } else if constexpr (form == Form::hybrid) {
    return {exec(), s.rows, view_of<int>(s.listed_rows),
            Dense<Scalar>("block", s.listed_rows.size(), s.cols)};
  } else if constexpr (form == Form::strided) {
    const Kokkos::View<Scalar***, Kokkos::LayoutRight, Memory> whole("whole", s.rows, s.cols + 1,
                                                                     2);
    const std::vector<Scalar> gaps(whole.size(), not_a_number);
    upload(whole.data(), gaps.data(), gaps.size() * sizeof(Scalar));
    return Kokkos::subview(whole, Kokkos::ALL, std::pair(0, s.cols), 0);
  } else if constexpr (form == Form::vector) {
    return values;
  } else {
    return T("dense", s.rows, s.cols);
  }
}

}  // namespace

Exec other_instance() {
#ifdef KOKKOS_ENABLE_CUDA
  static std::optional<Exec> instance;
  if (!instance) {
    cudaStream_t stream = nullptr;
    if (cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) != cudaSuccess)
      throw std::runtime_error("cannot create a stream");
    instance.emplace(stream);
    Kokkos::push_finalize_hook([stream] {
      instance.reset();
      cudaStreamDestroy(stream);
    });
  }
  return *instance;
#else
  return {};
#endif
}

void upload(void* target, const void* host, std::size_t bytes) {
  copy_bytes<Memory, Kokkos::HostSpace>(target, host, bytes);
}

void download(void* host, const void* source, std::size_t bytes) {
  copy_bytes<Kokkos::HostSpace, Memory>(host, source, bytes);
}

template <class T>
T make(const Sample& sample) {
  T x = unfilled<T>(sample);
  set_values(x, sample.values);
  return x;
}

template <class T>
Sample sample_from(const T& x) {
  constexpr Form form = form_of<T>();
  Sample s{form, 0, 0, {}, {}, values_of(x), {}};
  if constexpr (spadix::detail::is_sparse<T>) {
    s.rows = static_cast<int>(x.rows());
    s.cols = static_cast<int>(x.cols());
  } else {
    s.rows = form == Form::vector ? 1 : x.extent_int(0);
    s.cols = x.extent_int(form == Form::vector ? 0 : 1);
  }
  if constexpr (form == Form::csr) {
    const std::vector<int> offsets = integers(x.row_offsets());
    for (int i = 0; i < s.rows; ++i) s.row_indices.resize(offsets.at(i + 1), i);
    s.columns = integers(x.columns());
  } else if constexpr (form == Form::coo) {
    s.row_indices = integers(x.row_indices());
    s.columns = integers(x.columns());
  } else {
    if constexpr (form == Form::hybrid) s.listed_rows = integers(x.row_indices());
    for (int k = 0; k < static_cast<int>(s.values.size()); ++k) {
      s.row_indices.push_back(form == Form::hybrid ? s.listed_rows.at(k / s.cols) : k / s.cols);
      s.columns.push_back(k % s.cols);
    }
  }
  return s;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a template's name
#define INSTANTIATE(T)                          \
  template T<float> make(const Sample&);        \
  template T<double> make(const Sample&);       \
  template Sample sample_from(const T<float>&); \
  template Sample sample_from(const T<double>&);
// NOLINTEND(bugprone-macro-parentheses)
INSTANTIATE(Dense)
INSTANTIATE(Left)
INSTANTIATE(Strided)
INSTANTIATE(Vector)
INSTANTIATE(Csr)
INSTANTIATE(Coo)
INSTANTIATE(Hybrid)

}  // namespace test
