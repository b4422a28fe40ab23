#include <spadix/dist/mail.hpp>

namespace spadix::detail {

Route::Route(const Context& ctx, const std::vector<Offset>& counts) {
  coordinated(ctx, [&] { sent = received = counts; });
  MPI_Alltoall(sent.data(), 1, MPI_INT64_T, received.data(), 1, MPI_INT64_T,
               group_of(ctx, "dist").comm());
}

void Route::carry(const Context& ctx, const void* items, Offset item_bytes,
                  const std::function<void(Offset, const void*, Offset)>& take) const {
  constexpr Offset most = Offset{1} << 14;  // items in a message
  const Group& group = group_of(ctx, "dist");
  const int ranks = group.size();
  std::vector<Offset> sent_before;
  std::vector<Offset> received_before;
  std::vector<char> arrived;
  coordinated(ctx, [&] {
    sent_before = received_before = std::vector<Offset>(ranks + 1);
    std::partial_sum(sent.begin(), sent.end(), sent_before.begin() + 1);
    std::partial_sum(received.begin(), received.end(), received_before.begin() + 1);
    arrived.resize(std::min(most, incoming()) * item_bytes);
  });

  for (int step = 0; step < ranks; ++step) {
    const int to = (group.rank() + step) % ranks;
    const int from = (group.rank() + ranks - step) % ranks;
    for (Offset done = 0; done < std::max(sent[to], received[from]); done += most) {
      const Offset out = std::clamp<Offset>(sent[to] - done, 0, most);
      const Offset in = std::clamp<Offset>(received[from] - done, 0, most);
      const Offset first = out > 0 ? sent_before[to] + done : 0;
      MPI_Sendrecv(static_cast<const char*>(items) + first * item_bytes,
                   static_cast<int>(out * item_bytes), MPI_BYTE, out > 0 ? to : MPI_PROC_NULL,
                   mail_tag, arrived.data(), static_cast<int>(in * item_bytes), MPI_BYTE,
                   in > 0 ? from : MPI_PROC_NULL, mail_tag, group.comm(), MPI_STATUS_IGNORE);
      take(received_before[from] + done, arrived.data(), in);
    }
  }
}

}  // namespace spadix::detail
