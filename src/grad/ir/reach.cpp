#include <spadix/error.hpp>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/grad/ir/reach.hpp>

namespace spadix::detail {
namespace {

Numbering only_count(Offset count) { return {count, 0, 0, 0}; }

std::vector<Link> through_lines(const TensorType& result, const TensorType& input, Axes axes) {
  return {Link::to_lines(result.rows, result.cols, axes),
          Link::to_lines(input.rows, input.cols, axes).inverse()};
}

Relation plain_relation(const Context& ctx, const Link& link, const EntryCheck& check) {
  const auto& [first, second, third] = link.supports;
  switch (link.kind) {
    case Link::Kind::elements:
      return numbered_elements(ctx, link.rows, link.cols, link.numbers);
    case Link::Kind::entries:
      return numbered_entries(ctx, first, link.numbers);
    case Link::Kind::matrix:
      return relation_of(ctx, first);
    case Link::Kind::map:
      return relation_of(ctx, *link.map);
    case Link::Kind::lookup:
      return relation_of(ctx, *lookup(ctx, second, first));
    default:
      return product_partners(ctx, first, second, third, link.numbers, check);
  }
}

}  // namespace

Link Link::strided(Offset rows, Offset cols, const Numbering& numbers) {
  return {Kind::elements, rows, cols, numbers};
}

Link Link::to_lines(Offset rows, Offset cols, Axes axes) {
  const Offset across = axes.cols ? 1 : cols;
  return strided(
      rows, cols,
      {axes.rows ? across : rows * across, 0, axes.rows ? 0 : across, axes.cols ? 0 : 1});
}

Link Link::to_lines(const Support& support, const TensorType& dense, Axes axes) {
  if (!support || axes.rows == axes.cols) return to_lines(dense.rows, dense.cols, axes);
  return to_rows(axes.cols ? support : support.flipped());
}

Link Link::to_rows(const Support& support) {
  return {Kind::entries, 1, support.nnz(), {support.rows(), 0, 1, 0}, {support}};
}

Link Link::to_elements(const Support& support) {
  const Numbering by_rows{support.rows() * support.cols(), 0, support.cols(), 1};
  return {Kind::entries, 1, support.nnz(), by_rows, {support}};
}

Link Link::to_columns(const Support& support) {
  return {Kind::matrix, 1, support.rows(), only_count(support.cols()), {support}};
}

Link Link::to_sources(const EntryMapPtr& map) {
  return {Kind::map, 1, map->targets, only_count(map->sources), {}, map, false, map->width};
}

Link Link::to_same_positions(const Support& from, const Support& to) {
  return {Kind::lookup, 1, from.nnz(), only_count(to.nnz()), {from, to}};
}

Link Link::to_partners(const Support& from, const Support& via, const Support& to,
                       const Numbering& dense) {
  return {Kind::partners, 1, from.nnz(), to ? only_count(to.nnz()) : dense, {from, via, to}};
}

Link Link::inverse() const {
  // A matrix keeps its transpose, which the adjoints need too.
  if (kind == Kind::matrix) return to_columns(supports[0].flipped()).widened(width);
  Link other = *this;
  other.is_inverse = !is_inverse;
  return other;
}

Link Link::widened(Offset factor) const {
  Link wide = *this;
  wide.width *= factor;
  return wide;
}

bool Link::is_identity() const {
  return kind == Kind::elements && numbers.count == rows * cols && numbers.first == 0 &&
         (rows <= 1 || numbers.row_stride == cols) && (cols <= 1 || numbers.col_stride == 1);
}

void Link::describe(std::vector<std::uint64_t>& words,
                    std::vector<std::weak_ptr<const void>>& named) const {
  for (const Offset number :
       {static_cast<Offset>(kind), rows, cols, numbers.count, numbers.first, numbers.row_stride,
        numbers.col_stride, Offset{is_inverse}, width, members}) {
    words.push_back(static_cast<std::uint64_t>(number));
  }
  for (const Support& support : supports) {
    words.push_back(number_of(support));
    if (support) named.emplace_back(support.structure);
  }
  if (!map) return;
  // Rules copy a map to give it another width, so its arrays stand for it.
  for (const Buffer<Offset>* array : {&map->source, &map->starts}) {
    words.push_back(address_of(array->get()));
    if (*array) named.emplace_back(*array);
  }
}

Relation Link::relation(const Context& ctx, const EntryCheck& check) const {
  const Relation plain = plain_relation(ctx, *this, check);
  return tiled(ctx, is_inverse ? relation_of(ctx, {plain, true}) : plain, members, width, check);
}

void Reach::along(Axes axes) { via(through_lines(result_, input_, axes)); }

void Reach::picked(Offset first, Offset row_stride, Offset col_stride) {
  const Numbering numbers{input_.rows * input_.cols, first, row_stride, col_stride};
  via({Link::strided(result_.rows, result_.cols, numbers)});
}

void Reach::placed(Offset first, Offset row_stride, Offset col_stride) {
  const Numbering numbers{result_.rows * result_.cols, first, row_stride, col_stride};
  via({Link::strided(input_.rows, input_.cols, numbers).inverse()});
}

void Reach::product(const Support& a, std::size_t role_of_result, std::size_t role_of_input) {
  const bool gives_values = role_of_result == 0;
  const TensorType& dense = gives_values ? input_ : result_;
  // It has a row for each of `dense`.
  const Support matrix = (gives_values ? role_of_input : role_of_result) == 2 ? a : a.flipped();
  if (!gives_values && role_of_input != 0)
    return via({Link::to_columns(matrix).widened(dense.cols)});
  const Link of_entries = Link::to_rows(matrix);
  const Link of_elements = Link::to_lines(dense.rows, dense.cols, {false, true});
  if (gives_values) return via({of_entries, of_elements.inverse()});
  via({of_elements, of_entries.inverse()});
}

std::vector<Link> Reach::links() const {
  std::vector<Link> all = links_ ? *links_ : through_lines(result_, input_, {true, true});
  Offset items = result_.rows * result_.cols;
  bool fits = true;
  for (const Link& link : all) {
    fits = fits && link.from() == items;
    items = link.to();
  }
  if (!fits || items != input_.rows * input_.cols) {
    fail(name, "its rule for a Jacobian's pattern does not lead from a result of ", result_.rows,
         " x ", result_.cols, " to an input of ", input_.rows, " x ", input_.cols);
  }
  return all;
}

}  // namespace spadix::detail
