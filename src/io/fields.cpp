#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <spadix/io/fields.hpp>
#include <utility>

namespace spadix::detail {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_separator(char c) {
  constexpr char dos_end_of_file = '\x1A';
  return c == ' ' || c == '\t' || c == ';' || c == '"' || c == '\f' || c == '\v' ||
         c == dos_end_of_file;
}

/// What word processors and web pages put in place of a space or a minus sign.
void replace_typography(std::string& text) {
  constexpr std::array<std::pair<std::string_view, char>, 4> table{
      {{"\xC2\xA0", ' '}, {"\xE2\x80\xAF", ' '}, {"\xE2\x88\x92", '-'}, {"\xE2\x80\x93", '-'}}};
  std::size_t kept = 0;
  for (std::size_t k = 0; k < text.size(); ++kept) {
    const auto match = std::find_if(table.begin(), table.end(), [&](const auto& row) {
      return text[k] == row.first[0] && text.compare(k, row.first.size(), row.first) == 0;
    });
    text[kept] = match == table.end() ? text[k] : match->second;
    k += match == table.end() ? 1 : match->first.size();
  }
  text.resize(kept);
}

template <class T>
std::errc parse(std::string_view text, T& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return end == text.data() + text.size() ? error : std::errc::invalid_argument;
}

/// Whether a comma could as well separate thousands, as in 1,234.
bool could_group_thousands(std::string_view number) {
  if (number.front() == '-') number.remove_prefix(1);
  const std::size_t comma = number.find(',');
  return comma >= 1 && comma <= 3 && number.front() != '0' && number.size() == comma + 4 &&
         std::all_of(number.begin() + comma + 1, number.end(), is_digit);
}

}  // namespace

bool FieldReader::next(std::size_t expected) {
  std::string_view line;
  while (lines_.next(line)) {
    split(line.substr(0, line.find('%')), expected);
    if (fields_.empty()) {
      count_skipped(line);
      continue;
    }
    skipped_ = std::exchange(carried_, {});
    if (expected > 0 && line_.find('*') != std::string_view::npos) expand_repeats(expected);
    return true;
  }
  skipped_ = carried_;
  return false;
}

void FieldReader::count_skipped(std::string_view line) {
  carried_ = carried_ + SkippedText{1, line.size()};
  if (carried_.is_endless()) {
    lines_.fail("comments and blank lines go on for more than ", SkippedText::most_lines,
                " lines or ", LineReader::longest_line >> 20, " MiB");
  }
}

void FieldReader::split(std::string_view line, std::size_t expected) {
  line_ = line;
  if (std::any_of(line.begin(), line.end(), [](char c) { return (c & 0x80) != 0; })) {
    plain_ = line;
    replace_typography(plain_);
    line_ = plain_;
  }
  split_at(false);
  if (has_pairs_ && split_pairs(expected)) return;
  if (line_.find(',') != std::string_view::npos) {
    // "1,5 2,25" is two numbers, but "1,2,5" and "1.5,2" are lists.
    const auto is_list = [](std::string_view field) {
      const auto commas = std::count(field.begin(), field.end(), ',');
      return commas > 1 || (commas == 1 && field.find('.') != std::string_view::npos);
    };
    if (expected == 0 ? std::any_of(fields_.begin(), fields_.end(), is_list)
                      : fields_.size() != expected) {
      split_at(true);
    }
  }
}

// A spreadsheet may write -2 as (2), which must not pass for 2.
void FieldReader::check_parentheses() const {
  constexpr std::size_t none = std::string_view::npos;
  const auto fields_before = [&](std::size_t k) {
    const auto is_before = [&](std::string_view field) { return field.data() < &line_[k]; };
    return std::partition_point(fields_.begin(), fields_.end(), is_before) - fields_.begin();
  };
  for (std::size_t open = line_.find_first_of("()"); open != none;) {
    const std::size_t close = line_.find_first_of("()", open + 1);
    if (close == none || line_[open] != '(' || line_[close] != ')' ||
        fields_before(close) - fields_before(open) != 2) {
      lines_.fail("parentheses must hold a real and an imaginary part, as in (1.5,-2), but found ",
                  quoted_text(line_));
    }
    open = line_.find_first_of("()", close + 1);
  }
}

// True if that has settled what the line's commas are.
bool FieldReader::split_pairs(std::size_t expected) {
  const auto has = [](std::string_view text, const char* any) {
    return text.find_first_of(any) != std::string_view::npos;
  };
  if (fields_.empty()) return true;
  const bool has_semicolon = has(line_, ";");
  if (has(line_, "()") || (fields_.size() == 1 && !has_semicolon)) {
    if (!has_semicolon) split_at(true);  // with decimal commas, Fortran writes (1,5;2)
    check_parentheses();
    return true;
  }
  // "1 1 2,5" may lack its imaginary part, so it is left a field short.
  return fields_.size() + 1 == expected && !has(fields_.back(), ".") &&
         std::none_of(fields_.begin(), fields_.end() - 1,
                      [&](std::string_view field) { return has(field, ","); });
}

void FieldReader::split_at(bool commas) {
  fields_.clear();
  const auto ends_field = [&](char c) {
    return is_separator(c) || (commas && c == ',') || (has_pairs_ && (c == '(' || c == ')'));
  };
  for (std::size_t k = 0; k < line_.size(); ++k) {
    const std::size_t begin = k;
    while (k < line_.size() && !ends_field(line_[k])) ++k;
    std::string_view field = line_.substr(begin, k - begin);
    while (!field.empty() && field.back() == ',') field.remove_suffix(1);
    if (field.empty()) continue;
    if (fields_.size() == most_fields) {
      lines_.fail("the line has more than ", most_fields, " fields");
    }
    fields_.push_back(field);
  }
}

Offset FieldReader::take_repeat_count(std::size_t k) {
  std::string_view& field = fields_[k];
  const std::size_t star = field.find('*');
  Offset copies = 0;
  if (star >= field.size() - 1 || parse(field.substr(0, star), copies) != std::errc() ||
      copies < 1) {
    return 1;
  }
  field.remove_prefix(star + 1);
  return copies;
}

// One field more than expected is enough to refuse the line.
void FieldReader::expand_repeats(std::size_t expected) {
  std::vector<std::string_view> expanded;
  for (std::size_t k = 0; k < fields_.size() && expanded.size() <= expected; ++k) {
    const auto copies = static_cast<std::size_t>(take_repeat_count(k));
    expanded.insert(expanded.end(), std::min(copies, expected + 1), fields_[k]);
  }
  fields_ = std::move(expanded);
}

std::string FieldReader::in_c_syntax(std::string_view field, const char* what) const {
  if (field.find_first_not_of('*') == std::string_view::npos) {
    lines_.fail(what, " is ", quoted_text(field),
                ": it did not fit the Fortran format that wrote it");
  }
  std::string_view rest = field;
  if (rest.size() > 1 && rest[0] == '+' && rest[1] != '-') rest.remove_prefix(1);
  if (could_group_thousands(rest)) {
    lines_.fail(what, " ", quoted_text(field),
                " is ambiguous: write it with a decimal point and no thousands separator");
  }

  // Microsoft's C library writes 1.#INF, -1.#IND and 1.#QNAN.
  if (const std::size_t hash = rest.find("1.#"); hash == (rest[0] == '-' ? 1 : 0)) {
    const std::string_view name = rest.substr(hash + 3, 3);
    if (name == "INF") return std::string(rest.substr(0, hash)) + "inf";
    if (name == "IND" || name == "QNA" || name == "SNA") return "nan";
  }

  // Fortran writes 1.5D+10 or 1.5Q+10, and drops the letter for a long exponent: 0.15+101.
  std::string text;
  for (std::size_t k = 0; k < rest.size(); ++k) {
    const char c = rest[k];
    const bool after_mantissa = k > 0 && (is_digit(rest[k - 1]) || rest[k - 1] == '.');
    if (after_mantissa && (c == '+' || c == '-') && rest.size() == k + 4 && rest.find('.') < k) {
      text += 'e';
    }
    const bool is_exponent = after_mantissa && (c == 'D' || c == 'd' || c == 'Q' || c == 'q');
    text += is_exponent ? 'e' : c == ',' ? '.' : c;
  }
  return text;
}

template <class Scalar>
Scalar FieldReader::real_number(std::size_t k, const char* what) const {
  Scalar value = 0;
  if (parse(fields_[k], value) == std::errc()) return value;
  const std::string text = in_c_syntax(fields_[k], what);
  const std::errc error = parse(text, value);
  if (error == std::errc()) return value;
  if (error != std::errc::result_out_of_range) {
    lines_.fail(what, " ", quoted_text(fields_[k]), " is not a number");
  }
  long double wide = 0;
  if (parse(text, wide) != std::errc() || std::abs(wide) > 1) {
    lines_.fail(what, " ", quoted_text(fields_[k]), " is outside the range of ",
                name_of(scalar_type_of<Scalar>()));
  }
  return static_cast<Scalar>(wide);  // too small, and so rounds towards zero
}
template float FieldReader::real_number(std::size_t, const char*) const;
template double FieldReader::real_number(std::size_t, const char*) const;

Offset FieldReader::whole_number(std::size_t k, const char* what) const {
  Offset value = 0;
  if (parse(fields_[k], value) == std::errc()) return value;
  // MATLAB and NumPy write indices like any other number. "1.000" may mean a thousand, though.
  const auto real = real_number<double>(k, what);
  std::string grouped(fields_[k]);
  std::replace(grouped.begin(), grouped.end(), '.', ',');
  if (real != std::floor(real) || could_group_thousands(grouped)) {
    lines_.fail(what, " ", quoted_text(fields_[k]), " is not written as a whole number");
  }
  if (std::abs(real) > 0x1p62) lines_.fail(what, " ", quoted_text(fields_[k]), " is too large");
  return static_cast<Offset>(real);
}

}  // namespace spadix::detail
