// Nearly all lines of a Matrix Market file are clean: numbers in C's syntax and in range, between
// blanks. Those are parsed ahead, on all threads. Any other line is left to a FieldReader, which
// alone knows the other forms and reports faults.
#pragma once

#include <array>
#include <spadix/backends/runtime/context.hpp>
#include <spadix/io/file_values.hpp>

namespace spadix::detail {

/// Consecutive lines, with an entry each or, in an array file, a value.
template <class Scalar>
struct CleanRun {
  Offset count = 0;
  const Index* rows = nullptr;
  const Index* columns = nullptr;
  const Scalar* values = nullptr;
};

template <class Scalar>
class CleanLines {
 public:
  /// It uses the threads of `host`, unless that is null.
  CleanLines(LineReader& lines, const MatrixHeader& header, const Context* host);

  /// Call it when the current line has data. It moves past some clean lines that follow, at most
  /// `most`, and returns what they hold. That is valid until the next call.
  CleanRun<Scalar> take(Offset most);

 private:
  static constexpr std::size_t piece_bytes = std::size_t{1} << 15;
  static constexpr std::size_t most_lines = piece_bytes / 2;

  struct Lines {
    std::array<Index, most_lines> rows;
    std::array<Index, most_lines> columns;
    std::array<Scalar, most_lines> values;
  };
  struct Run {
    int begin;  // bytes of the piece's text
    int end;
    int first;  // in the piece's lines
    int count;
  };
  /// What one thread parses at a time.
  struct alignas(128) Piece {
    std::string_view text;
    Offset position = 0;
    std::vector<Run> runs;
    std::unique_ptr<Lines> lines;
  };

  void parse_ahead();
  void parse(Piece& piece) const;

  LineReader& lines_;
  const MatrixHeader& header_;
  const Context* host_;
  std::vector<Piece> pieces_;
  std::size_t piece_ = 0;  // those of the next run
  std::size_t run_ = 0;
  Offset parsed_to_ = 0;
};

}  // namespace spadix::detail
