// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* bench_allreduce BYTES SECONDS: prints how many all-reduces run in a second. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define WARM_UP_ROUNDS 10

/* The first element tells every rank when rank 0's time is up. */
static int reduce(int *mine, int *sums, int count, int stop)
{
	mine[0] = stop;
	MPI_Allreduce(mine, sums, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	return sums[0];
}

int main(int argc, char **argv)
{
	int count = argc == 3 ? atoi(argv[1]) / sizeof(int) : 0;
	int *mine, *sums, rank, ranks;
	double began, seconds;
	long rounds = 1;

	if (count < 2) {
		fprintf(stderr, "usage: %s BYTES SECONDS, with at least 8 bytes\n", argv[0]);
		return 2;
	}
	seconds = atof(argv[2]);
	mine = calloc(count, sizeof(int));
	sums = calloc(count, sizeof(int));
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	for (int i = 0; i < count; i++)
		mine[i] = i;
	for (int i = 0; i < WARM_UP_ROUNDS; i++)
		reduce(mine, sums, count, 0);

	began = MPI_Wtime();
	while (!reduce(mine, sums, count, !rank && MPI_Wtime() - began > seconds))
		rounds++;
	seconds = MPI_Wtime() - began;

	for (int i = 1; i < count; i++) {
		if (sums[i] != i * ranks) {
			fprintf(stderr, "sum %d is wrong\n", i);
			MPI_Abort(MPI_COMM_WORLD, 1);
		}
	}
	if (!rank)
		printf("all-reduces a second: %f\n", rounds / seconds);
	MPI_Finalize();
	return 0;
}
