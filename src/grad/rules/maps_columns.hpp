#pragma once

namespace spadix::detail {

/// A second base for an op that takes each column of its second input alone, to that column of its
/// result, and is quicker on many columns than on as many members. Where it is applied to a tangent
/// or a cotangent, no other input has those columns.
struct MapsColumns {};

}  // namespace spadix::detail
