// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The guest's half of `cpsim torture`. It runs until it is killed or finds a
 * fault, and prints its totals as a line of JSON twice a second.
 *
 * usage: torture SEED READ_ONLY_DIRECTORY WRITABLE_DIRECTORY
 */
#include "torture.h"

#include <err.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define REPORT_US	500000
#define KERNEL_COUNTS	"/sys/kernel/debug/page_discard"

struct ledger *ledger;
char *buffer;

/* Keeps our own text stable, so that each discard that is met belongs to a path under test. */
static void lock_own_text(void)
{
	extern char __executable_start[], edata[];

	check(mlock(__executable_start, edata - __executable_start), "mlock");
}

static void print_discards_met(void)
{
	FILE *counts = fopen(KERNEL_COUNTS, "r");
	unsigned long count;
	char path[64];

	/* The file exists only while the page cache is volatile. */
	if (!counts)
		return;
	for (int i = 0; fscanf(counts, "%63s %lu", path, &count) == 2; i++)
		printf("%s\"%s\": %lu", i ? ", " : "", path, count);
	fclose(counts);
}

static void print_list(const char *name, const atomic_ulong *numbers, int count)
{
	printf("\"%s\": [", name);
	for (int i = 0; i < count; i++)
		printf("%s%lu", i ? ", " : "", numbers[i]);
	printf("], ");
}

static void report(void)
{
	printf("{\"bytes_verified\": %lu, \"corruptions\": %lu, \"witness_checks\": %lu, ",
	       ledger->bytes_verified, ledger->corruptions, ledger->witness_checks);
	print_list("witness_frames", ledger->witness_frames, WITNESS_PAGES);
	print_list("progress", ledger->progress, WORKERS);
	print_durable_files();
	printf("\"operations\": {");
	print_operations();
	printf("}, \"discards_met\": {");
	print_discards_met();
	printf("}}\n");
	fflush(stdout);
}

/* True in the child, which ends when we do. */
static bool fork_child(void)
{
	if (check(fork(), "fork"))
		return false;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	return true;
}

int main(int argc, char **argv)
{
	char name[256];
	int status;

	if (argc != 4)
		errx(2, "usage: torture SEED READ_ONLY_DIRECTORY WRITABLE_DIRECTORY");
	lock_own_text();
	ledger = map_anonymous(sizeof(*ledger), MAP_SHARED);
	buffer = map_anonymous(MAX_RANGE, MAP_PRIVATE);
	for (int file = READ_ONLY_FILES; file < FILES; file++) {
		name_file(name, sizeof(name), argv[3], file);
		create_file(name, file);
		locate_durable_file(name, file);
	}
	create_twins();
	if (fork_child())
		watch_witness();
	for (int worker = 0; worker < WORKERS; worker++) {
		if (fork_child())
			work(worker, strtoull(argv[1], NULL, 10), argv[2], argv[3]);
	}
	while (!check(waitpid(-1, &status, WNOHANG), "waitpid")) {
		report();
		usleep(REPORT_US);
	}
	report();
	if (WIFSIGNALED(status))
		errx(1, "a worker was killed: %s", strsignal(WTERMSIG(status)));
	return 1;
}
