#include "traffic.hpp"

#include <mpi.h>

namespace {

template <class Call, class... Arguments>
int timed(const Call& call, Arguments... arguments) {
  const double began = PMPI_Wtime();
  const int status = call(arguments...);
  traffic.seconds += PMPI_Wtime() - began;
  return status;
}

}  // namespace

int MPI_Isend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request* request) {
  int size = 0;
  PMPI_Type_size(datatype, &size);
  ++traffic.messages;
  traffic.bytes += std::int64_t{count} * size;
  return timed(PMPI_Isend, buf, count, datatype, dest, tag, comm, request);
}

int MPI_Irecv(void* buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
              MPI_Request* request) {
  return timed(PMPI_Irecv, buf, count, datatype, source, tag, comm, request);
}

// Each exchange ends in one of these, even on a rank with no neighbour.
int MPI_Waitall(int count, MPI_Request array_of_requests[], MPI_Status* array_of_statuses) {
  ++traffic.exchanges;
  return timed(PMPI_Waitall, count, array_of_requests, array_of_statuses);
}

int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
  ++traffic.all_reduces;
  return timed(PMPI_Allreduce, sendbuf, recvbuf, count, datatype, op, comm);
}
