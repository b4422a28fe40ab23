#include <algorithm>
#include <spadix/backends/cpu/few_columns.hpp>
#include <spadix/formats/structure/product.hpp>
#include <spadix/formats/structure/product_words.hpp>
#include <utility>

namespace spadix::detail {
namespace {

using Word = std::uint64_t;

constexpr int word_shift = 6;
constexpr Offset word_list_padding = 8;

Word bit_of(Index column) { return Word{1} << (column & 63); }

int most_union_parts(const Context& ctx) { return 4 * ctx.threads(); }

/// Whether line i is the one before with `shift` added to its columns, each of which passes.
template <class Passes>
bool follows(const RowEntries& rows, Offset i, Index shift, const Passes& passes) {
  const Span own = rows.line(i);
  if (own.size() != rows.line(i - 1).size()) return false;
  for (Offset p = own.begin; p < own.end; ++p) {
    const Index column = rows.columns[p];
    if (column - rows.columns[p - own.size()] != shift || !passes(column)) return false;
  }
  return true;
}

}  // namespace

/// A thread's set of columns. Each use leaves it empty.
class ProductWords::Union {
 public:
  static Offset size(Offset words) { return 2 * words + 2 * word_list_padding; }

  Union(const ProductWords& product, Word* memory)
      : a_(product.a_),
        b_(product.b_),
        masks_(reinterpret_cast<const Word*>(product.masks_.get())),
        used_(product.used_.get()),
        bits_(memory),
        summary_(memory + product.words_),
        touched_(reinterpret_cast<Index*>(summary_ + product.words_ / 64 + 1)) {
    std::fill(bits_, summary_ + product.words_ / 64 + 1, 0);
  }

  Offset count(Offset line) const {
    Offset entries = 0;
    for (Offset k = 0, words = unite(line); k < words; ++k)
      entries += __builtin_popcountll(std::exchange(bits_[touched_[k]], 0));
    return entries;
  }

  /// It may write to any place before `limit`.
  void list(Offset line, Index* columns, const Index* limit) const {
    constexpr int at_once = 4;  // whatever the count, which no branch predictor knows
    const Offset words = unite(line);
    sort_touched(words);
    for (Offset k = 0; k < words; ++k) {
      const Index number = touched_[k];
      const auto first = static_cast<std::uint32_t>(used_ != nullptr ? used_[number] : number)
                         << word_shift;
      Word word = std::exchange(bits_[number], 0);
      const auto take = [&] {
        const std::uint32_t column = first + __builtin_ctzll(word | Word{1} << 63);
        word &= word - 1;
        return static_cast<Index>(column);
      };
      Index* next = columns;
      columns += __builtin_popcountll(word);
      if (limit - columns < at_once) {
        while (next < columns) *next++ = take();
        continue;
      }
      do {
        SPADIX_UNROLL
        for (int n = 0; n < at_once; ++n) *next++ = take();
      } while (next < columns);
    }
  }

 private:
  /// Returns how many words it touched.
  Offset unite(Offset line) const {
    Offset count = 0;
    const auto add = [&](Index number, Word mask) {
      const Word before = bits_[number];
      bits_[number] = before | mask;
      touched_[count] = number;
      count += before == 0 ? 1 : 0;
    };
    const Offset last_ahead = b_.listed == nullptr ? a_.offsets[a_.lines] - 2 * rows_ahead : 0;
    for (Offset p = a_.offsets[line], end = a_.offsets[line + 1]; p < end; ++p) {
      if (p < last_ahead) {
        const Offset later = prefetch_rows(b_, a_.columns + p);
        if (masks_ != nullptr) prefetch(masks_ + later);
      }
      const Span met = b_.row(a_.columns[p]);
      if (masks_ != nullptr) {
        for (Offset q = met.begin; q < met.end; ++q) add(b_.columns[q], masks_[q]);
      } else {
        for (Offset q = met.begin; q < met.end; ++q)
          add(b_.columns[q] >> word_shift, bit_of(b_.columns[q]));
      }
    }
    return count;
  }

  /// A short list is sorted by counting the items below each, which takes vectors and no branches.
  /// A longer one is itself turned into bits, unless they would lie far apart.
  void sort_touched(Offset count) const {
    constexpr int lanes = word_list_padding;
    constexpr int most_counted = 32;
    if (count <= most_counted) {
      Index given[most_counted];
      Index places[most_counted];
      for (Offset first = 0; first < count; first += lanes) {
        Index own[lanes];
        Index below[lanes] = {};
        std::copy_n(touched_ + first, lanes, own);
        for (Offset other = 0; other < count; ++other) {
          SPADIX_ROLLED
          for (int k = 0; k < lanes; ++k) below[k] += touched_[other] < own[k] ? 1 : 0;
        }
        std::copy_n(own, lanes, given + first);
        std::copy_n(below, lanes, places + first);
      }
      for (Offset k = 0; k < count; ++k) touched_[places[k]] = given[k];
      return;
    }
    Index least = touched_[0];
    Index most = least;
    for (Offset k = 1; k < count; ++k) {
      least = std::min(least, touched_[k]);
      most = std::max(most, touched_[k]);
    }
    if ((most - least) >> word_shift > 16 * count) return std::sort(touched_, touched_ + count);
    for (Offset k = 0; k < count; ++k) summary_[touched_[k] >> word_shift] |= bit_of(touched_[k]);
    Index* next = touched_;
    for (Index k = least >> word_shift; k <= most >> word_shift; ++k) {
      for (Word word = std::exchange(summary_[k], 0); word != 0; word &= word - 1)
        *next++ = (k << word_shift) + __builtin_ctzll(word);
    }
  }

  RowEntries a_;
  RowEntries b_;
  const Word* masks_;
  const Index* used_;
  Word* bits_;
  Word* summary_;
  Index* touched_;
};

ProductWords::ProductWords(const Context& ctx, const Support& a, const Support& b,
                           const Offset* starts)
    : ctx_(ctx),
      a_(row_entries(ctx, a)),
      b_(row_entries(ctx, b)),
      plain_b_(b_),
      b_entries_(b.nnz()),
      room_(a.nnz() + b.nnz() + (1 << 14)),
      starts_(starts),
      words_(ceil_div(b.cols(), 64)) {
  const bool is_wide = words_ * most_union_parts(ctx) > room_;
  const Offset terms = ctx.read(starts + a_.lines);
  if (terms > b.nnz() + b_.lines && b_.listed == nullptr) mark_shifted_rows();
  if (is_wide || terms > 4 * (b.nnz() + b_.lines)) pack();
  if (is_wide) rank_words();
}

void ProductWords::mark_shifted_rows() {
  const char* label = "spadix::spgemm::shifted_rows";
  is_shifted_ = ctx_.allocate<char>(label, b_.lines);
  char* marks = is_shifted_.get();
  for_ranges(ctx_, label, b_.lines, 8, [marks, b = b_](Offset begin, Offset end) {
    for (Offset k = begin; k < end; ++k)
      marks[k] = static_cast<char>(k > 0 && follows(b, k, 1, [](Index) { return true; }));
  });
}

inline int ProductWords::shift_of(Offset line) const {
  const Span own = a_.line(line);
  if (own.size() == 0 || own.size() != a_.line(line - 1).size()) return -1;
  const Index shift = a_.columns[own.begin] - a_.columns[own.begin - own.size()];
  const char* marks = is_shifted_.get();
  if (shift != 0 && (shift != 1 || marks == nullptr)) return -1;
  return follows(a_, line, shift, [&](Index k) { return shift == 0 || marks[k] != 0; }) ? shift
                                                                                        : -1;
}

inline bool ProductWords::has_few_terms(Offset line) const {
  return starts_[line + 1] - starts_[line] <= FewColumns::most;
}

inline FewColumns ProductWords::few_terms(Offset line) const {
  FewColumns few;
  for (Offset p = a_.offsets[line], end = a_.offsets[line + 1]; p < end; ++p) {
    const Span met = plain_b_.row(a_.columns[p]);
    few.add(plain_b_.columns + met.begin, met.size(), b_entries_ - met.begin);
  }
  return few;
}

void ProductWords::pack() {
  const char* label = "spadix::spgemm::words";
  const RowEntries b = b_;
  const Offset work = 4 + 2 * ctx_.read(b.offsets + b.lines) / std::max<Offset>(b.lines, 1);
  const auto differs = [&](Offset q) {
    return (b.columns[q] ^ b.columns[q - 1]) >> word_shift != 0;
  };
  offsets_ = ctx_.allocate<Offset>(label, b.lines + 1);
  Offset* offsets = offsets_.get();
  for_ranges(ctx_, label, b.lines, work, [&](Offset begin, Offset end) {
    for (Offset k = begin; k < end; ++k) {
      const Span own = b.line(k);
      Offset count = own.size() > 0 ? 1 : 0;
      for (Offset q = own.begin + 1; q < own.end; ++q) count += differs(q) ? 1 : 0;
      offsets[k] = count;
    }
  });
  exclusive_scan(ctx_, label, offsets, b.lines);
  const Offset count = ctx_.read(offsets + b.lines);
  numbers_ = ctx_.allocate<Index>(label, count);
  masks_ = ctx_.allocate<Offset>(label, count);
  Index* numbers = numbers_.get();
  auto* masks = reinterpret_cast<Word*>(masks_.get());
  for_ranges(ctx_, label, b.lines, work, [&](Offset begin, Offset end) {
    for (Offset k = begin; k < end; ++k) {
      Offset at = offsets[k] - 1;
      Index number = -1;
      Word mask = 0;
      for (Offset q = b.offsets[k], stop = b.offsets[k + 1]; q < stop; ++q) {
        const Index column = b.columns[q];
        const Offset is_new = column >> word_shift != number ? 1 : 0;
        at += is_new;
        numbers[at] = number = column >> word_shift;
        masks[at] = mask = (mask & static_cast<Word>(is_new - 1)) | bit_of(column);
      }
    }
  });
  b_.offsets = offsets;
  b_.columns = numbers;
}

void ProductWords::rank_words() {
  const char* label = "spadix::spgemm::rank_words";
  const Offset count = ctx_.read(b_.offsets + b_.lines);
  used_ = ctx_.allocate<Index>(label, count);
  Index* used = used_.get();
  Index* numbers = numbers_.get();
  for_parts(ctx_, label, 1, [&](int) {
    std::sort(used, std::copy_n(numbers, count, used));
    words_ = std::unique(used, used + count) - used;
  });
  for_ranges(ctx_, label, count, 32, [&](Offset begin, Offset end) {
    for (Offset q = begin; q < end; ++q)
      numbers[q] = static_cast<Index>(std::lower_bound(used, used + words_, numbers[q]) - used);
  });
}

/// Runs body(union, first line, end line) on parts with about the same work.
template <class Body>
void ProductWords::for_unions(const char* label, Offset first, Offset end, const Body& body) const {
  constexpr Offset line_load = 8;
  const Offset* own = starts_ + first;
  const Offset load = ctx_.read(starts_ + end) - ctx_.read(own) + line_load * (end - first);
  // Even the words in use may be as many as the entries. Then few parts can have a set each.
  const Offset affordable = 4 * room_ / std::max<Offset>(words_, 1);
  const auto parts = static_cast<int>(
      std::min<Offset>({count_parts(ctx_, 4 * load), most_union_parts(ctx_), affordable}));
  const auto first_of = [&](int part) {
    const auto is_before = [&](const Offset& start) {
      return start - *own + line_load * (&start - own) < part_start(load, parts, part);
    };
    return std::partition_point(own, starts_ + end, is_before) - starts_;
  };
  const Offset size = Union::size(words_);
  const auto memory = ctx_.allocate<Offset>(label, parts * size);
  for_parts(ctx_, label, parts, [&](int part) {
    vectorised(ctx_, [&] {
      body(Union(*this, reinterpret_cast<Word*>(memory.get()) + part * size), first_of(part),
           first_of(part + 1));
    });
  });
}

void ProductWords::count(Offset first, Offset end, Offset* lengths) const {
  for_unions("spadix::spgemm::lengths", first, end, [&](Union set, Offset begin, Offset stop) {
    for (Offset i = begin; i < stop; ++i) {
      if (i > begin && shift_of(i) >= 0) {
        lengths[i] = lengths[i - 1];
      } else {
        lengths[i] = has_few_terms(i) ? few_terms(i).count() : set.count(i);
      }
    }
  });
}

void ProductWords::list(const Offset* offsets, Index* columns) const {
  for_unions("spadix::spgemm::list", 0, a_.lines, [&](Union set, Offset begin, Offset stop) {
    for (Offset i = begin; i < stop; ++i) {
      if (const int shift = i > begin ? shift_of(i) : -1; shift >= 0) {
        std::transform(columns + offsets[i - 1], columns + offsets[i], columns + offsets[i],
                       [shift](Index column) { return column + shift; });
      } else if (has_few_terms(i) && offsets[i] + FewColumns::most <= offsets[stop]) {
        few_terms(i).list(columns + offsets[i]);
      } else {
        set.list(i, columns + offsets[i], columns + offsets[stop]);
      }
    }
  });
}

}  // namespace spadix::detail
