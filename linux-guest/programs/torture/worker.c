// SPDX-License-Identifier: GPL-2.0-or-later
/* A worker process: it takes one access path after another, on files that all workers share. */
#include "torture.h"

/* The bytes of a file whose locks stand for its size and for the right to write. */
enum { SIZE_LOCK, WRITER_LOCK };

static const struct path {
	const char *name;
	void (*take)(const struct range *range);
	enum needs needs;
	/* Costly paths are taken less often. */
	unsigned int weight;
} paths[] = {
	{ "read", by_read, ANY_FILE, 10 },
	{ "splice", by_splice, ANY_FILE, 10 },
	{ "sendfile", by_sendfile, ANY_FILE, 10 },
	{ "program", by_program, ANY_FILE, 1 },
	{ "migration", by_migration, ANY_FILE, 1 },
	{ "mapping", by_mapping, ANY_FILE, 10 },
	{ "page_fault", by_page_fault, ANY_FILE, 5 },
	{ "copy_on_write", by_copy_on_write, ANY_FILE, 5 },
	{ "fork", by_fork, ANY_FILE, 3 },
	{ "mlock", by_mlock, ANY_FILE, 5 },
	{ "split", by_split, READ_ONLY_FILE, 5 },
	{ "system_call", by_system_call, ANY_FILE, 5 },
	{ "futex", by_futex, ANY_FILE, 5 },
	{ "get_user_pages", by_get_user_pages, ANY_FILE, 5 },
	{ "vmsplice", by_vmsplice, ANY_FILE, 5 },
	{ "direct_io", by_direct_io, ANY_FILE, 5 },
	{ "write", by_write, WRITER, 5 },
	{ "shared_mapping", by_shared_mapping, WRITER, 5 },
	{ "truncation", by_truncation, ALONE, 4 },
	{ "pinned_mapping", by_pinned_mapping, WRITER, 4 },
	{ "direct_io_into_mapping", by_direct_io_into_mapping, WRITER, 3 },
	{ "random_calls", by_random_calls, READ_ONLY_FILE, 6 },
	{ "cuts_during_io", by_cuts_during_io, READ_ONLY_FILE, 3 },
	{ "anonymous_memory", by_anonymous_memory, READ_ONLY_FILE, 20 },
	{ "twin_pages", by_twin_pages, READ_ONLY_FILE, 10 },
};
_Static_assert(ARRAY_SIZE(paths) <= MAX_PATHS, "the ledger counts each path");

char scratch_name[256];

void name_file(char *name, size_t size, const char *directory, int file)
{
	snprintf(name, size, "%s/%d", directory, file);
}

void print_operations(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		printf("%s\"%s\": %lu", i ? ", " : "", paths[i].name, ledger->operations[i]);
}

static const struct path *choose_path(void)
{
	const struct path *path;
	unsigned int ticket = 0;

	for (path = paths; path < paths + ARRAY_SIZE(paths); path++)
		ticket += path->weight;
	ticket = random_below(ticket);
	for (path = paths; ticket >= path->weight; path++)
		ticket -= path->weight;
	return path;
}

static int choose_file(enum needs needs)
{
	if (needs == ALONE)
		return FILES - 1 - random_below(WRITABLE_FILES - DURABLE_FILES);
	if (needs == WRITER)
		return READ_ONLY_FILES + random_below(WRITABLE_FILES);
	return random_below(needs == ANY_FILE ? FILES : READ_ONLY_FILES);
}

/* Held until the file is closed. */
static void lock_byte(int fd, off_t byte, short type)
{
	struct flock lock = { .l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1 };

	check(fcntl(fd, F_OFD_SETLKW, &lock), "F_OFD_SETLKW");
}

static void take(const struct path *path, const char *read_only, const char *writable)
{
	struct range range = { .path_name = path->name, .file = choose_file(path->needs) };
	char name[256];

	name_file(name, sizeof(name), range.file < READ_ONLY_FILES ? read_only : writable,
		  range.file);
	range.fd = check(open(name, path->needs >= WRITER ? O_RDWR : O_RDONLY), name);
	lock_byte(range.fd, SIZE_LOCK, path->needs == ALONE ? F_WRLCK : F_RDLCK);
	if (path->needs == WRITER)
		lock_byte(range.fd, WRITER_LOCK, F_WRLCK);
	range.length = (1 + random_below(MAX_RANGE / PAGE)) * PAGE;
	range.offset = random_below((FILE_BYTES - range.length) / PAGE + 1) * PAGE;
	for (size_t block = 0; block < FILE_BLOCKS; block++)
		range.oldest[block] = ledger->finished[range.file][block];
	path->take(&range);
	close(range.fd);
}

void work(int worker, uint64_t seed, const char *read_only, const char *writable)
{
	char name[256];

	seed_random(seed * WORKERS + worker);
	name_file(name, sizeof(name), writable, FILES + WORKERS + worker);
	create_modelled_file(name, FILES + WORKERS + worker);
	name_file(scratch_name, sizeof(scratch_name), writable, FILES + worker);
	create_arena(worker);
	for (;;) {
		const struct path *path = choose_path();

		take(path, read_only, writable);
		ledger->operations[path - paths]++;
		ledger->progress[worker]++;
	}
}
