#include "judge.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <limits>
#include <numeric>
#include <sstream>

namespace perf {
namespace {

std::vector<double> take_numbers(const std::filesystem::path& path) {
  if (!std::filesystem::exists(path)) return {};
  std::vector<double> numbers(std::filesystem::file_size(path) / sizeof(double));
  std::ifstream(path, std::ios::binary)
      .read(reinterpret_cast<char*>(numbers.data()),
            static_cast<std::streamsize>(numbers.size() * sizeof(double)));
  std::filesystem::remove(path);
  return numbers;
}

double inner(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// JSON has no NaN.
double at_most_one(double error) { return error < 1 ? error : 1; }

}  // namespace

Answer take_answer(const std::string& folder) {
  return {take_numbers(folder + "/found.x"), take_numbers(folder + "/found.gradient")};
}

std::string Judge::fields(const Answer& answer) {
  const int rows = system_.rows();
  if (answer.x.size() != static_cast<std::size_t>(rows))
    return R"("residual": 1, "rounding": 0, "error": 1)";
  double residuals = 0;
  double magnitudes = 0;
  for (int i = 0; i < rows; ++i) {
    long double residual = 1;
    double magnitude = 0;
    for (auto k = system_.offsets[i]; k < system_.offsets[i + 1]; ++k) {
      const auto term = static_cast<long double>(system_.values[k]) * answer.x[system_.columns[k]];
      residual -= term;
      magnitude += std::abs(static_cast<double>(term));
    }
    residuals += static_cast<double>(residual * residual);
    magnitudes += magnitude * magnitude;
  }
  const double rounding = std::numeric_limits<double>::epsilon() * std::sqrt(magnitudes / rows);
  std::ostringstream text;
  text << R"("residual": )" << at_most_one(std::sqrt(residuals / rows)) << R"(, "rounding": )"
       << at_most_one(rounding) << R"(, "error": )" << at_most_one(gradient_error(answer));
  return text.str();
}

double Judge::gradient_error(const Answer& answer) {
  const std::vector<double>& gradient = answer.gradient;
  if (gradient.empty()) return 0;
  if (gradient.size() != parameters_.size()) return 1;
  if (first_gradient_.empty()) first_gradient_ = gradient;
  double gap = 0;
  for (std::size_t k = 0; k < gradient.size(); ++k)
    gap += std::pow(gradient[k] - first_gradient_[k], 2);
  // c times the parameters gives x / c, so the derivative along them is -2 |x|^2.
  const double along = inner(gradient, parameters_) / (-2 * inner(answer.x, answer.x));
  return std::abs(along - 1) + std::sqrt(gap / inner(first_gradient_, first_gradient_));
}

}  // namespace perf
