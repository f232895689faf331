// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A gate between pgbench and PostgreSQL. pgbench cannot be told when to start a
 * transaction, so its first statement waits here until a client on the host asks.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

/* As linux-guest/postgres/start.sh names them. */
#define SERVER_SOCKET	"tmp/.s.PGSQL.5432"
#define GATE_SOCKET	"tmp/.s.PGSQL.5433"

/* A message is a type, a length that counts itself, and a body. */
#define HEADER_BYTES	5
#define BUFFER_BYTES	16384

struct session {
	int pgbench, server;
};

struct exchange {
	bool ended;
	enum outcome outcome;
};

/* The sessions that no request is using wait in this pipe. */
static int idle[2];

static bool fill_to(int fd, char *bytes, size_t *filled, size_t wanted)
{
	if (wanted > BUFFER_BYTES)
		return false;
	if (*filled >= wanted)
		return true;
	if (recv(fd, bytes + *filled, wanted - *filled, MSG_WAITALL) != (ssize_t)(wanted - *filled))
		return false;
	*filled = wanted;
	return true;
}

/* Its fields are strings that start with a letter. Class XX is corrupt data. */
static void note_error(const char *field, const char *end, struct exchange *exchange)
{
	exchange->outcome = FAILED;
	for (; field < end && *field; field += strlen(field) + 1) {
		if (!strncmp(field, "CXX", 3))
			exchange->outcome = WRONG;
		else if (*field == 'M')
			warnx("PostgreSQL: %s", field + 1);
	}
}

/* Reads whole messages from the server. Returns their length, or 0 if it has gone. */
static size_t receive_messages(int server, char *bytes, struct exchange *exchange)
{
	ssize_t arrived = recv(server, bytes, BUFFER_BYTES / 2, 0);
	size_t filled = arrived > 0 ? arrived : 0, end;

	for (size_t start = 0; start < filled; start = end) {
		uint32_t length;

		if (!fill_to(server, bytes, &filled, start + HEADER_BYTES))
			return 0;
		memcpy(&length, bytes + start + 1, sizeof(length));
		end = start + 1 + ntohl(length);
		if (!fill_to(server, bytes, &filled, end))
			return 0;
		if (bytes[start] == 'E')
			note_error(bytes + start + HEADER_BYTES, bytes + end, exchange);
		else if (bytes[start] == 'Z')	/* ready, and in a transaction or not */
			exchange->ended = bytes[start + HEADER_BYTES] != 'T';
	}
	return filled;
}

static enum outcome conclude(const struct exchange *exchange)
{
	errno = exchange->ended ? EIO : ECONNRESET;
	return exchange->ended || exchange->outcome == WRONG ? exchange->outcome : FAILED;
}

/* Passes bytes both ways until the server is ready outside a transaction. */
static enum outcome relay(const struct session *session)
{
	struct pollfd fds[] = { { .fd = session->pgbench, .events = POLLIN },
				{ .fd = session->server, .events = POLLIN } };
	struct exchange exchange = { .outcome = INTACT };
	char bytes[BUFFER_BYTES];

	while (!exchange.ended && poll(fds, 2, -1) > 0) {
		bool answers = fds[1].revents;
		ssize_t length = answers ? (ssize_t)receive_messages(session->server, bytes, &exchange) :
					   recv(session->pgbench, bytes, sizeof(bytes), 0);

		if (length <= 0 || send(fds[!answers].fd, bytes, length, MSG_NOSIGNAL) != length)
			break;
	}
	return conclude(&exchange);
}

static struct session take_session(void)
{
	struct session session;

	if (read(idle[0], &session, sizeof(session)) != sizeof(session))
		err(1, "cannot take a session");
	return session;
}

static enum outcome give_back(struct session session, enum outcome outcome)
{
	if (write(idle[1], &session, sizeof(session)) != sizeof(session))
		err(1, "cannot give a session back");
	return outcome;
}

enum outcome postgres_transact(void)
{
	struct session session = take_session();

	return give_back(session, relay(&session));
}

/* A query of our own, between two of pgbench's transactions. */
enum outcome postgres_prewarm(size_t chunk)
{
	struct session session = take_session();
	struct exchange exchange = { .outcome = INTACT };
	char bytes[BUFFER_BYTES] = "Q";
	size_t length = HEADER_BYTES + 1 +
			sprintf(bytes + HEADER_BYTES, "SELECT prewarm(%zu, %zu)", chunk, data.chunks);
	uint32_t counted = htonl(length - 1);

	memcpy(bytes + 1, &counted, sizeof(counted));
	send(session.server, bytes, length, MSG_NOSIGNAL);
	while (!exchange.ended && receive_messages(session.server, bytes, &exchange))
		;
	return give_back(session, conclude(&exchange));
}

static int unix_socket(const char *path, typeof(connect) *attach)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	strcpy(address.sun_path, path);
	if (attach(fd, (struct sockaddr *)&address, sizeof(address)))
		err(1, "%s", path);
	return fd;
}

static struct session admit(int listener, pid_t pgbench)
{
	struct pollfd arrival = { .fd = listener, .events = POLLIN };
	struct session session;

	while (poll(&arrival, 1, 500) <= 0) {
		if (waitpid(pgbench, NULL, WNOHANG))
			errx(1, "PostgreSQL or pgbench has ended; the guest's console says why");
	}
	session.pgbench = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	session.server = unix_socket(SERVER_SOCKET, connect);
	if (relay(&session) != INTACT)
		errx(1, "pgbench cannot log on");
	return session;
}

void postgres_init(const char *script, size_t clients)
{
	int listener = unix_socket(GATE_SOCKET, bind);
	struct session probe;
	pid_t pid;

	if (listen(listener, 1) || pipe2(idle, O_CLOEXEC) || (pid = fork()) < 0)
		err(1, "cannot start pgbench");
	if (!pid) {
		int console = open("/dev/console", O_WRONLY | O_NOCTTY | O_CLOEXEC);

		dup2(console, STDOUT_FILENO);
		dup2(console, STDERR_FILENO);
		execl("/bin/sh", "sh", "-c", script, NULL);
		_exit(127);
	}
	/* pgbench first connects once to ask for the server's version. */
	probe = admit(listener, pid);
	while (clients--)
		give_back(admit(listener, pid), INTACT);
	close(probe.pgbench);
	close(probe.server);
}
