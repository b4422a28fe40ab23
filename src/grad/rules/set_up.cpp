#include <spadix/grad/rules/set_up.hpp>

namespace spadix::detail {

SetUpKey key_of(const SolveOptions& options) {
  SetUpKey key{static_cast<std::uint64_t>(options.method),
               static_cast<std::uint64_t>(options.preconditioner)};
  if (options.preconditioner != Preconditioner::amg) return key;
  const Array& vectors = near_null_vectors(options.near_null_space).values;
  key.push_back(address_of(vectors.data));
  for (const Offset number : {Offset{options.block_size}, vectors.rows, vectors.cols,
                              vectors.row_stride, vectors.col_stride}) {
    key.push_back(static_cast<std::uint64_t>(number));
  }
  return key;
}

SetUpSlot& slot_in(const Array& value) { return *value.as<SetUpSlot>(); }

namespace term {

Array SetUp::view(const Node& self, const Arrays& /*in*/) const {
  if (kept) return *kept;
  const auto slot = std::make_shared<SetUpSlot>(empty);
  Array value;
  value.owner = slot;
  value.data = slot.get();
  value.type = self.scalar;
  return value;
}

Term set_up(ScalarType scalar, SetUpKey key, const std::shared_ptr<SolveReport>& report,
            std::uint64_t edition) {
  SetUp op;
  op.edition = edition;
  op.key = std::move(key);
  if (report) op.reports.push_back(report);
  return set_up(scalar, op);
}

Term set_up(ScalarType scalar, const SetUp& op) {
  return make_typed_term<SetUp>({}, scalar, 0, 0, op);
}

Term kept_set_up(const Term& like, const Array& value) {
  SetUp op = *op_as<SetUp>(like);
  op.kept = value;
  return set_up(like->scalar, op);
}

}  // namespace term
}  // namespace spadix::detail
