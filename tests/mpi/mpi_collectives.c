// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Runs MPI collectives and checks every word that they deliver. The sizes
 * take UCX through its inline, copied and rendezvous (RDMA) protocols.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <mpi.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define WORD MPI_UINT32_T
#define WORLD MPI_COMM_WORLD

static int rank, ranks;
static uint32_t *sent, *received;

/* Word @index of what rank @from has for rank @to. */
static uint32_t word(int from, int to, int index)
{
	return (uint32_t)(index + 1) * 2654435761U + from * 65599U + to * 257U;
}

static void expect(const char *collective, int index, uint32_t wanted)
{
	if (received[index] == wanted)
		return;
	fprintf(stderr, "rank %d: %s: word %d is %#x, not %#x\n", rank, collective, index,
		received[index], wanted);
	MPI_Abort(WORLD, EXIT_FAILURE);
}

static void check_broadcast(int count)
{
	int root = count % ranks;

	if (rank == root)
		memcpy(received, sent, count * sizeof(*sent));
	MPI_Bcast(received, count, WORD, root, WORLD);
	for (int i = 0; i < count; i++)
		expect("broadcast", i, word(root, 0, i));
}

static void check_allreduce(int count)
{
	MPI_Allreduce(sent, received, count, WORD, MPI_SUM, WORLD);
	for (int i = 0; i < count; i++) {
		uint32_t sum = 0;

		for (int from = 0; from < ranks; from++)
			sum += word(from, 0, i);
		expect("allreduce", i, sum);
	}
}

static void check_allgather(int count)
{
	MPI_Allgather(sent, count, WORD, received, count, WORD, WORLD);
	for (int i = 0; i < ranks * count; i++)
		expect("allgather", i, word(i / count, 0, i % count));
}

static void check_alltoall(int count)
{
	MPI_Alltoall(sent, count, WORD, received, count, WORD, WORLD);
	for (int i = 0; i < ranks * count; i++)
		expect("alltoall", i, word(i / count, rank, i % count));
}

static void check_collectives(int count)
{
	static void (*const checks[])(int) = {
		check_broadcast,
		check_allreduce,
		check_allgather,
		check_alltoall,
	};
	size_t bytes = sizeof(*sent) * ranks * count;

	sent = malloc(bytes);
	received = malloc(bytes);
	if (!sent || !received) {
		perror("malloc");
		MPI_Abort(WORLD, EXIT_FAILURE);
	}
	for (int i = 0; i < ranks * count; i++)
		sent[i] = word(rank, i / count, i % count);

	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		memset(received, 0, bytes);
		checks[i](count);
	}
	free(received);
	free(sent);
}

int main(int argc, char **argv)
{
	static const int counts[] = { 1, 1022, 65539 };

	/* MPI's default error handler aborts the job, so no call returns an error. */
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &ranks);

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		check_collectives(counts[i]);
	printf("rank %d of %d: all data correct\n", rank, ranks);

	MPI_Finalize();
	return EXIT_SUCCESS;
}
