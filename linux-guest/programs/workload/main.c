// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The guest end of every workload but Apache. It does one piece of work for each
 * HTTP request to port 80; the clients on the host decide which, and when.
 *
 *   workload anonymous SEED CHUNKS CHUNK_BYTES ALIKE
 *       /touch/N       write chunk N, after checking it if it exists
 *       /rewrite/N/K   the same, after freeing the chunks from K up
 *       /check/N       check chunk N
 *       /free          free all chunks
 *   workload file SEED CHUNKS CHUNK_BYTES ALIKE
 *       /read/N        check chunk N of a file in the current directory
 *       /update/N      check it if it exists, and write it
 *       /store/N       write it, and wait until it is on the disk
 *   workload profile SEED CHUNKS CHUNK_BYTES FILE_CHUNKS
 *       all of the above; ?cpu=N after a path adds N microseconds of computing
 *   workload postgres SCRIPT CHUNKS CLIENTS
 *       /prewarm/N     read part N of the database into its buffers
 *       /transact      let pgbench run one transaction
 *   workload command SCRIPT EXPECTED
 *       /run           run the script, and compare its output unless EXPECTED is empty
 *
 * The body is "ok", or "wrong" if a check failed. Work that cannot be done gets
 * status 500 and the reason. The program goes into the background once it listens.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "workload.h"

#define PORT 80

struct data data;

static enum { CHUNKS, POSTGRES, COMMAND } kind;
static const char *script, *expected;

static uint64_t thread_cpu_us(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static void compute(const char *request)
{
	const char *query = strstr(request, "?cpu=");
	uint64_t end = query ? thread_cpu_us() + strtoull(query + 5, NULL, 10) : 0;

	while (end && thread_cpu_us() < end)
		;
}

static enum outcome perform(const char *request, int client, int *status)
{
	char verb[16] = "";
	size_t chunk = 0, keep = 0;

	sscanf(request, "GET /%15[a-z]/%zu/%zu", verb, &chunk, &keep);
	compute(request);
	if (kind == CHUNKS && chunk < data.chunks) {
		if (!strcmp(verb, "touch"))
			return anonymous_write(chunk);
		if (!strcmp(verb, "rewrite"))
			return anonymous_keep(keep) == INTACT ? anonymous_write(chunk) : FAILED;
		if (!strcmp(verb, "check"))
			return anonymous_check(chunk);
		if (!strcmp(verb, "free"))
			return anonymous_keep(0);
	}
	if (kind == CHUNKS && chunk < data.file_chunks) {
		if (!strcmp(verb, "read"))
			return file_read(chunk);
		if (!strcmp(verb, "update"))
			return file_update(chunk);
		if (!strcmp(verb, "store"))
			return file_store(chunk);
	} else if (kind == POSTGRES && chunk < data.chunks) {
		if (!strcmp(verb, "prewarm"))
			return postgres_prewarm(chunk);
		if (!strcmp(verb, "transact"))
			return postgres_transact();
	} else if (kind == COMMAND && !strcmp(verb, "run")) {
		return command_run(script, expected, client, status);
	}
	errno = EINVAL;
	return FAILED;
}

static bool answer(int client, const char *request)
{
	char reason[96] = "200 OK", response[256];
	int status = 0, length;
	enum outcome outcome = perform(request, client, &status);
	const char *body = outcome == INTACT ? "ok\n" : outcome == WRONG ? "wrong\n" : "";

	if (status)
		snprintf(reason, sizeof(reason), "500 the command ended with status %d", status);
	else if (outcome == FAILED)
		snprintf(reason, sizeof(reason), "500 %m");
	length = snprintf(response, sizeof(response), "HTTP/1.1 %s\r\nContent-Length: %zu\r\n\r\n%s",
			  reason, strlen(body), body);
	return send(client, response, length, MSG_NOSIGNAL) == length;
}

/* Clients wait for each response, so nothing follows the empty line. */
static bool receive(int client, char *request, size_t room)
{
	size_t filled = 0;

	do {
		ssize_t length = recv(client, request + filled, room - 1 - filled, 0);

		if (length <= 0)
			return false;
		filled += length;
		request[filled] = '\0';
	} while (!strstr(request, "\r\n\r\n"));
	return true;
}

static void *serve(void *argument)
{
	int client = (intptr_t)argument;
	char request[1024];

	while (receive(client, request, sizeof(request)) && answer(client, request))
		;
	close(client);
	return NULL;
}

static int listen_on_port(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(PORT) };
	int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	int on = 1;

	setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	if (bind(listener, (struct sockaddr *)&address, sizeof(address)) || listen(listener, 256))
		err(1, "port %d", PORT);
	return listener;
}

static uint64_t number(const char *text)
{
	char *end;
	uint64_t value = strtoull(text, &end, 10);

	if (end == text || *end)
		errx(2, "%s is not a number", text);
	return value;
}

static void prepare(int argc, char **argv)
{
	if (argc == 4 && !strcmp(argv[1], "command")) {
		kind = COMMAND;
		script = argv[2];
		expected = argv[3];
		return;
	}
	if (argc == 5 && !strcmp(argv[1], "postgres")) {
		kind = POSTGRES;
		data.chunks = number(argv[3]);
		postgres_init(argv[2], number(argv[4]));
		return;
	}
	if (argc != 6)
		errx(2, "usage: anonymous|file|profile SEED CHUNKS CHUNK_BYTES ALIKE|FILE_CHUNKS,\n"
			"postgres SCRIPT CHUNKS CLIENTS, or command SCRIPT EXPECTED");
	data = (struct data){ .seed = number(argv[2]), .chunk_bytes = number(argv[4]) };
	*(strcmp(argv[1], "file") ? &data.chunks : &data.file_chunks) = number(argv[3]);
	*(strcmp(argv[1], "profile") ? &data.alike : &data.file_chunks) = number(argv[5]);
	if (data.chunk_bytes % PAGE_BYTES)
		errx(2, "a chunk must be a whole number of pages");
	chunks_init();
	if (data.chunks)
		anonymous_init();
	if (data.file_chunks)
		file_init();
}

int main(int argc, char **argv)
{
	int listener;

	prepare(argc, argv);
	listener = listen_on_port();
	if (daemon(true, false))
		err(1, "cannot go into the background");
	/* Wrong pages and a command's complaints end up in the console log. */
	dup2(open("/dev/console", O_WRONLY | O_NOCTTY | O_CLOEXEC), STDERR_FILENO);
	for (;;) {
		intptr_t client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
		pthread_t thread;

		if (client < 0)
			continue;
		if (pthread_create(&thread, NULL, serve, (void *)client))
			close(client);
		else
			pthread_detach(thread);
	}
}
