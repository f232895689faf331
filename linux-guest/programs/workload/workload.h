/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PAGE_BYTES 4096

/* FAILED leaves its cause in errno. */
enum outcome { INTACT, WRONG, FAILED };

/* The server's data is an array of chunks: the anonymous ones, and then those of a file. */
extern struct data {
	uint64_t seed;
	size_t chunks, file_chunks, chunk_bytes;
	size_t alike;		/* the first so many are the same in every server */
} data;

/* chunks.c: what each chunk must hold. All but the first three need the chunk's lock. */
void chunks_init(void);
void chunk_lock(size_t chunk);
void chunk_unlock(size_t chunk);
bool chunk_exists(size_t chunk);
void chunk_forget(size_t chunk);
enum outcome chunk_check(size_t chunk, const void *bytes);
/* Checks the bytes if the chunk exists, and gives them new contents. */
enum outcome chunk_renew(size_t chunk, void *bytes);

/* anonymous.c */
void anonymous_init(void);
enum outcome anonymous_write(size_t chunk);
enum outcome anonymous_check(size_t chunk);
enum outcome anonymous_keep(size_t chunks);

/* file.c */
void file_init(void);
enum outcome file_read(size_t chunk);
enum outcome file_update(size_t chunk);
enum outcome file_store(size_t chunk);

/* postgres.c: `script` starts the database, and then runs pgbench with so many clients. */
void postgres_init(const char *script, size_t clients);
enum outcome postgres_prewarm(size_t chunk);
enum outcome postgres_transact(void);

/* command.c: `status` gets the exit status as a shell gives it. */
enum outcome command_run(const char *script, const char *expected, int client, int *status);

#endif
