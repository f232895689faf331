/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef TORTURE_H
#define TORTURE_H

#define _GNU_SOURCE
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE		4096UL
/* The unit of rewriting: less than a page, so that writes need the rest of it. */
#define BLOCK		1024UL
/* cpsim/torture/disks.py makes the read-only files to match. */
#define FILE_BYTES	(1UL << 20)
#define READ_ONLY_FILES	12
#define WRITABLE_FILES	8
#define FILES		(READ_ONLY_FILES + WRITABLE_FILES)
/* The first writable files are never cut, so their blocks stay in one place on the disk. */
#define DURABLE_FILES	4
#define FILE_BLOCKS	(FILE_BYTES / BLOCK)
#define MAX_RANGE	(256UL << 10)
#define WORKERS		6
#define MAX_PATHS	32
#define WITNESS_PAGES	48

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))
#define MIN(a, b) ((a) < (b) ? (a) : (b))

/* What all processes share. */
struct ledger {
	/* For each block, the generation that a writer has begun, and has finished. */
	_Atomic uint8_t begun[FILES][FILE_BLOCKS];
	_Atomic uint8_t finished[FILES][FILE_BLOCKS];
	/* What has been synced, and so must outlast an IPL. */
	_Atomic uint8_t synced[DURABLE_FILES][FILE_BLOCKS];
	atomic_ulong bytes_verified;
	atomic_ulong corruptions;
	atomic_ulong operations[MAX_PATHS];
	atomic_ulong progress[WORKERS];
	atomic_ulong witness_checks;
	atomic_ulong witness_frames[WITNESS_PAGES];
};

/* Whole pages of an open file, which one operation works on. */
struct range {
	const char *path_name;
	int file;
	int fd;
	size_t offset;
	size_t length;
	/* `finished` when the operation began: anything older is stale. */
	uint8_t oldest[FILE_BLOCKS];
};

enum needs {
	ANY_FILE,
	/* Only the read-only file system has large folios. */
	READ_ONLY_FILE,
	/* Opened for writing, with no other writer. */
	WRITER,
	/* Opened for writing, with nobody else at all. */
	ALONE,
};

extern struct ledger *ledger;
/* Page-aligned, MAX_RANGE bytes, one for each process. */
extern char *buffer;
extern char scratch_name[256];

/* support.c */
long check(long result, const char *what);
void check_count(long result, size_t expected, const char *what);
void seed_random(uint64_t seed);
uint64_t random_below(uint64_t limit);
void nap(void);
void *map_anonymous(size_t length, int sharing);
void read_fully(int fd, char *data, size_t length);
void wait_for_child(pid_t child);
int reopen_direct(int fd);
pid_t start_repeating(void (*step)(int fd), int fd);
void stop_repeating(pid_t child);

/* pattern.c */
uint64_t expected_word(int file, size_t offset, uint8_t generation);
void fill_block(void *block, int file, size_t offset, uint8_t generation);
void verify_block(const char *path_name, const void *block, int file, size_t offset,
		  uint8_t oldest, const _Atomic uint8_t *newest);
void verify_part(const struct range *range, const void *data, size_t offset, size_t length);
void verify(const struct range *range, const void *data);
_Noreturn void corrupt(const char *path_name, int file, size_t offset, uint64_t found,
		       uint64_t expected);

/* reads.c */
void read_and_verify(const struct range *range);
void by_read(const struct range *range);
void by_splice(const struct range *range);
void by_sendfile(const struct range *range);
void by_program(const struct range *range);
void by_migration(const struct range *range);

/* mappings.c */
char *map_range(const struct range *range, int protection, int flags);
char *map_and_wait(const struct range *range, int protection, int flags);
void unmap_range(const struct range *range, void *mapping);
void by_mapping(const struct range *range);
void by_page_fault(const struct range *range);
void by_copy_on_write(const struct range *range);
void by_fork(const struct range *range);
void by_mlock(const struct range *range);
void by_split(const struct range *range);

/* on_behalf.c */
void by_system_call(const struct range *range);
void by_futex(const struct range *range);
void by_get_user_pages(const struct range *range);
void by_vmsplice(const struct range *range);
void by_direct_io(const struct range *range);

/* writes.c */
void create_file(const char *name, int file);
void begin_generation(int file, char *data, size_t offset, size_t length);
void finish_generation(int file, size_t offset, size_t length);
void verify_rewritten(const struct range *range);
void by_write(const struct range *range);
void by_shared_mapping(const struct range *range);
void by_truncation(const struct range *range);

/* pins.c */
void by_pinned_mapping(const struct range *range);
void by_direct_io_into_mapping(const struct range *range);

/* durable.c */
void locate_durable_file(const char *name, int file);
void sync_file(const struct range *range);
void print_durable_files(void);

/* modelled_file.c */
void create_modelled_file(const char *name, int file);
void by_random_calls(const struct range *range);
void by_cuts_during_io(const struct range *range);

/* anonymous.c */
void create_arena(int worker);
void by_anonymous_memory(const struct range *range);

/* twins.c */
void create_twins(void);
void by_twin_pages(const struct range *range);

/* witness.c */
_Noreturn void watch_witness(void);

/* worker.c */
void name_file(char *name, size_t size, const char *directory, int file);
void print_operations(void);
_Noreturn void work(int worker, uint64_t seed, const char *read_only, const char *writable);

#endif
