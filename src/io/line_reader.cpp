#include <iconv.h>

#include <algorithm>
#include <spadix/io/line_reader.hpp>
#include <utility>

namespace spadix::detail {
namespace {

constexpr std::size_t read_size = std::size_t{1} << 16;
constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";

}  // namespace

LineReader::LineReader(std::string path) : file_(std::move(path)) {
  file_.append_to(text_, read_size);
  if (text_.rfind("\xFF\xFE", 0) == 0 || text_.rfind("\xFE\xFF", 0) == 0) {
    const iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (reinterpret_cast<std::intptr_t>(converter) == -1) fail_at(1, "cannot convert UTF-16 here");
    utf16_.reset(converter, iconv_close);
    std::swap(raw_, text_);
  } else if (text_.rfind(utf8_mark, 0) == 0) {
    start_ = utf8_mark.size();
  }
}

bool LineReader::read_more() {
  const std::size_t before = text_.size();
  file_.append_to(utf16_ ? raw_ : text_, read_size);
  if (!raw_.empty()) {
    std::size_t in_left = raw_.size();
    std::size_t out_left = 2 * in_left;
    text_.resize(before + out_left);
    char* in = raw_.data();
    char* out = &text_[before];
    iconv(utf16_.get(), &in, &in_left, &out, &out_left);  // it stops before what it cannot convert
    if (in_left == raw_.size()) fail_at(line_number_ + 1, "the text is not valid UTF-16");
    text_.resize(text_.size() - out_left);
    raw_.erase(0, raw_.size() - in_left);
    return true;
  }
  return text_.size() > before;
}

bool LineReader::next(std::string_view& line) {
  std::size_t end = start_;
  while (true) {
    if (after_cr_ && start_ < text_.size()) {
      if (text_[start_] == '\n') end = ++start_;
      after_cr_ = false;
    }
    if (position() >= end_) return false;
    while (end < text_.size() && text_[end] != '\n' && text_[end] != '\r') ++end;
    if (end - start_ > longest_line) {
      fail_at(line_number_ + 1, join("the line is longer than ", longest_line >> 20, " MiB"));
    }
    if (end < text_.size()) break;
    dropped_ = position();
    text_.erase(0, start_);
    end -= start_;
    start_ = 0;
    if (read_more()) continue;
    if (text_.empty()) return false;
    text_ += '\n';
  }
  line = std::string_view(text_).substr(start_, end - start_);
  after_cr_ = text_[end] == '\r';
  start_ = end + 1;
  ++line_number_;
  return true;
}

std::string_view LineReader::peek(std::size_t count) {
  // A fault in UTF-16 is reported by its line, so that is converted only as the lines reach it.
  if (!utf16_ && text_.size() - start_ < count) {
    dropped_ = position();
    text_.erase(0, std::exchange(start_, 0));
    file_.append_to(text_, count - text_.size());
  }
  return std::string_view(text_).substr(start_, count);
}

void LineReader::pass(Offset byte, Offset lines) {
  start_ = static_cast<std::size_t>(byte - dropped_);
  after_cr_ = false;
  line_number_ += lines;
}

void LineReader::seek(Offset byte) {
  file_.seek(dropped_ = byte - 1);
  text_.clear();
  start_ = 0;
  after_cr_ = false;
  std::string_view rest;  // of the line that has the byte before
  next(rest);
}

void LineReader::fail_at(Offset line, const std::string& message) const {
  throw Error(join(file_.path(), ":", std::max<Offset>(line, 1), ": ", message));
}

std::string printable(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string result;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < 0x20 || byte == 0x7F) {
      result += {'\\', 'x', digits[byte / 16], digits[byte % 16]};
    } else {
      result += c;
    }
  }
  return result;
}

std::string quoted_text(std::string_view text) {
  constexpr std::size_t most = 60;
  return "'" + printable(text.substr(0, most)) + (text.size() > most ? "...'" : "'");
}

}  // namespace spadix::detail
