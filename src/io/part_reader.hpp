// Reads one of several parts of a coordinate file, with no knowledge of the others.
//
// A plain file is cut into even runs of bytes, and a line goes with its first byte. Gzipped or
// UTF-16 text cannot be sought: it is cut into even runs of entries, and a reader passes over the
// lines before its own. Only the summaries of all parts tell the lines' numbers and the first
// fault.
#pragma once

#include <exception>
#include <spadix/io/coordinates.hpp>
#include <spadix/io/matrix_file.hpp>

namespace spadix::detail {

/// total * k / shares, without overflow.
inline Offset share_start(Offset total, Offset k, Offset shares) {
  return total / shares * k + total % shares * k / shares;
}

struct PartSummary {
  Offset lines = 0;
  Offset entries = 0;
  SkippedText leading;   // before the first entry, if there is one
  SkippedText trailing;  // after the last, or all the text
  bool has_failed = false;
};

/// In the file's order, and without mirror images.
template <class Scalar>
struct FilePart {
  std::vector<FileEntry<Scalar>> entries;
  std::vector<UpperEntry> upper;  // unless the file is general
};

template <class Scalar>
class PartReader {
 public:
  /// Reads the header. Throws Error if the file is an array, or `check` refuses its size.
  PartReader(const std::string& path, int part, int parts, const SizeCheck& check);
  PartReader(const PartReader&) = delete;
  PartReader& operator=(const PartReader&) = delete;

  const MatrixHeader& header() const { return header_; }
  const LineReader& lines() const { return lines_; }
  /// Before `read`. Readers whose descriptions are equal cut their files alike.
  std::string description() const;

  /// Call it once. A fault in the file is only noted.
  PartSummary read();
  /// From all parts' summaries. If the file's first fault is in this part, it throws the Error that
  /// reading the whole would. What it returns is valid only if no part's reader throws.
  FilePart<Scalar> finish(const std::vector<PartSummary>& all);

 private:
  /// Moves a reader that is at the size line to the start of this part.
  void go_to_part(LineReader& lines, FieldReader& fields) const;
  /// Reads this part again as what follows `before`, and on until it fails.
  [[noreturn]] void report_fault(const PartSummary& before) const;

  std::string path_;
  int part_;
  int parts_;
  LineReader lines_;
  FieldReader fields_;
  MatrixHeader header_;
  std::optional<Offset> size_;  // of a plain file
  Offset first_ = 0;            // its bytes, or another's entries
  Offset end_ = 0;
  FilePart<Scalar> found_;
  std::exception_ptr failure_;
};

}  // namespace spadix::detail
