#include <spadix/backends/runtime/tuning.hpp>
#include <spadix/error.hpp>
#include <sstream>

namespace spadix::detail {
namespace {

using Texts = std::vector<std::string>;

using Member = int Tuning::*;

struct Parameter {
  const char* name;
  Member member;
  std::vector<int> values;
};

std::vector<Parameter> parameters() {
  return {{"threads", &Tuning::threads, {64, 128, 256}},
          {"load", &Tuning::load, {96, 192, 384, 768, 1536}},
          {"share", &Tuning::share, {2, 4, 8, 16}},
          {"lanes", &Tuning::lanes, {2, 4, 8, 16, 32}},
          {"packs", &Tuning::packs, {1, 2}},
          {"unroll", &Tuning::unroll, {4, 8}},
          {"narrow", &Tuning::narrow, {1}},
          {"direct", &Tuning::direct, {1, 2}}};
}

void set_parameter(Tuning& tuning, const std::string& item) {
  std::string known;
  for (const Parameter& parameter : parameters()) {
    for (const int value : parameter.values) {
      const std::string text = join(parameter.name, "=", value);
      if (text == item) return void(tuning.*parameter.member = value);
      known += " " + text;
    }
  }
  fail("tuning", "'", item, "' is none of", known);
}

Texts combined(const Texts& firsts, const Texts& seconds) {
  Texts all;
  for (const std::string& first : firsts) {
    for (const std::string& second : seconds) all.push_back(join(first, ",", second));
  }
  return all;
}

}  // namespace

Tuning parse_tuning(const std::string& text) {
  Tuning tuning;
  std::istringstream items(text);
  for (std::string item; std::getline(items, item, ',');) set_parameter(tuning, item);
  return tuning;
}

std::vector<std::string> tuning_variants(Tuned kernel, bool by_columns) {
  if (kernel == Tuned::spmv) {
    return combined({"threads=64", "threads=128", "threads=256"},
                    {"load=384", "load=768", "load=1536"});
  }
  if (by_columns) return kernel == Tuned::spmm ? Texts{"direct=1", "direct=2"} : Texts{"direct=2"};
  const Texts threads{"threads=128", "threads=256"};
  if (kernel == Tuned::sddmm) {
    Texts all = combined(combined(threads, {"share=4", "share=8", "share=16"}),
                         {"lanes=4", "lanes=8", "lanes=16"});
    all.insert(all.end(), {"share=2", "lanes=2", "lanes=32", "narrow=1"});
    return all;
  }
  Texts all = combined(combined(threads, {"load=192", "load=384", "load=768"}),
                       {"packs=1,unroll=4", "packs=1,unroll=8", "packs=2"});
  all.insert(all.end(), {"threads=64,load=96", "lanes=8", "lanes=16", "narrow=1"});
  return all;
}

}  // namespace spadix::detail
