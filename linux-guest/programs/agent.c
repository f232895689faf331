// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The guest end of `cpsim exec`: runs one command for each connection to TCP
 * port 1023. It serves only the host's address, which stands for a private
 * socket of the system's owner, so there is no other authentication.
 *
 * Both directions carry frames: a type byte, a 32-bit big-endian length of at
 * most 65536, and that many bytes.
 *
 *   to the agent    'A'  one argument; the first is looked up in PATH
 *                   'R'  empty: run the command, without a shell
 *                   'I'  standard input; an empty frame ends it
 *                   'N'  instead of a command, for a guest that starts from a
 *                        saved system: struct identity. 'X' gives an errno.
 *   to the client   'O'  standard output
 *                   'E'  standard error
 *                   'X'  last, one byte: the exit status as a shell gives it
 *
 * 'X' follows the command's own end, even if its background children still
 * hold the pipes. Closing the connection earlier kills its process group.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/random.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PORT		1023
#define HOST_ADDRESS	0x0a000202
#define MAX_PAYLOAD	65536
#define HEADER_BYTES	5
#define NS_PER_S	1000000000

struct frame {
	char type;
	uint32_t length;
	char payload[MAX_PAYLOAD];
};

struct identity {
	uint64_t time_ns;		/* since 1970, big-endian like the guest */
	uint8_t entropy[32];
	char host_name[HOST_NAME_MAX];	/* the rest of the frame */
};

struct command {
	pid_t pid;
	int ended;			/* signalfd for SIGCHLD */
	int input, output, error;	/* our ends of its pipes; -1 once closed */
};

/* Each connection is served by a process of its own. */
static int client;
static struct frame received;
static uint32_t input_written;		/* how much of `received` the command has taken */

static bool receive_all(void *buffer, size_t length)
{
	return !length || recv(client, buffer, length, MSG_WAITALL) == (ssize_t)length;
}

static bool receive_frame(void)
{
	if (!receive_all(&received.type, 1) || !receive_all(&received.length, 4))
		return false;
	received.length = ntohl(received.length);
	return received.length <= MAX_PAYLOAD && receive_all(received.payload, received.length);
}

/* A failure needs no handling here: the relay loop sees the connection close. */
static void send_frame(char type, const void *payload, uint32_t length)
{
	uint32_t wire_length = htonl(length);
	struct iovec parts[] = { { &type, 1 }, { &wire_length, 4 }, { (void *)payload, length } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = 3 };

	sendmsg(client, &message, MSG_NOSIGNAL);
}

static char **receive_arguments(void)
{
	char **argv = NULL;
	size_t count = 0;

	while (receive_frame()) {
		if (received.type != 'A')
			return received.type == 'R' ? argv : NULL;
		argv = reallocarray(argv, count + 2, sizeof(*argv));
		if (!argv || !(argv[count] = strndup(received.payload, received.length)))
			err(1, "arguments");
		argv[++count] = NULL;
	}
	return NULL;
}

static void set_oom_adjustment(const char *value)
{
	int fd = open("/proc/self/oom_score_adj", O_WRONLY);

	if (fd < 0 || write(fd, value, strlen(value)) < 0)
		warn("oom_score_adj");
	close(fd);
}

static void become_command(char **argv, int input, int output, int error)
{
	sigset_t none;

	dup2(input, STDIN_FILENO);
	dup2(output, STDOUT_FILENO);
	dup2(error, STDERR_FILENO);
	setsid();
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPIPE, SIG_DFL);
	set_oom_adjustment("0");
	execvp(argv[0], argv);
	err(errno == ENOENT ? 127 : 126, "%s", argv[0]);
}

static struct command start_command(char **argv)
{
	int input[2], output[2], error[2], ended;
	sigset_t child_signal;
	pid_t pid;

	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&child_signal);
	sigaddset(&child_signal, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child_signal, NULL);
	ended = signalfd(-1, &child_signal, SFD_CLOEXEC);
	if (ended < 0 || pipe2(input, O_CLOEXEC) || pipe2(output, O_CLOEXEC) ||
	    pipe2(error, O_CLOEXEC) || (pid = fork()) < 0)
		err(1, "cannot start %s", argv[0]);
	if (!pid)
		become_command(argv, input[0], output[1], error[1]);
	close(input[0]);
	close(output[1]);
	close(error[1]);
	/* The command may write before it reads, so feeding it must never block. */
	fcntl(input[1], F_SETFL, O_NONBLOCK);
	return (struct command){ pid, ended, input[1], output[0], error[0] };
}

static void close_pipe(int *fd)
{
	close(*fd);
	*fd = -1;
}

/* Returns how many bytes were passed on. */
static ssize_t forward_output(int *fd, char type)
{
	static char buffer[MAX_PAYLOAD];
	ssize_t length = read(*fd, buffer, sizeof(buffer));

	if (length > 0)
		send_frame(type, buffer, length);
	else
		close_pipe(fd);
	return length;
}

/* Forwards what is in the pipe now; a background child could refill it for ever. */
static void drain_output(int *fd, char type)
{
	int left = 0;

	ioctl(*fd, FIONREAD, &left);
	while (left > 0 && *fd >= 0)
		left -= forward_output(fd, type);
}

static bool receive_input(struct command *command)
{
	if (!receive_frame() || received.type != 'I')
		return false;
	input_written = 0;
	if (!received.length)
		close_pipe(&command->input);
	return true;
}

static void feed_input(struct command *command)
{
	ssize_t length = write(command->input, received.payload + input_written,
			       received.length - input_written);

	if (length >= 0)
		input_written += length;
	else if (errno != EAGAIN)
		close_pipe(&command->input);
}

/* Returns true when the command has ended, false when the client has gone. */
static bool relay(struct command *command, int *status)
{
	enum { CLIENT, INPUT, OUTPUT, ERROR, ENDED, COUNT };

	for (;;) {
		bool feeding = command->input >= 0 && input_written < received.length;
		struct pollfd fds[COUNT] = {
			[CLIENT] = { .fd = client, .events = POLLRDHUP | (feeding ? 0 : POLLIN) },
			[INPUT]  = { .fd = feeding ? command->input : -1, .events = POLLOUT },
			[OUTPUT] = { .fd = command->output, .events = POLLIN },
			[ERROR]  = { .fd = command->error, .events = POLLIN },
			[ENDED]  = { .fd = command->ended, .events = POLLIN },
		};
		struct signalfd_siginfo info;

		if (poll(fds, COUNT, -1) < 0 || fds[CLIENT].revents & ~POLLIN)
			return false;
		if (fds[CLIENT].revents && !receive_input(command))
			return false;
		if (fds[INPUT].revents)
			feed_input(command);
		if (fds[OUTPUT].revents)
			forward_output(&command->output, 'O');
		if (fds[ERROR].revents)
			forward_output(&command->error, 'E');
		if (fds[ENDED].revents && read(command->ended, &info, sizeof(info)) > 0 &&
		    waitpid(command->pid, status, WNOHANG) > 0)
			return true;
	}
}

static void serve(void)
{
	char **argv = receive_arguments();
	struct command command;
	uint8_t exit_status;
	int status;

	if (!argv)
		return;
	command = start_command(argv);
	if (!relay(&command, &status)) {
		kill(command.pid, SIGKILL);	/* it may not have made its group yet */
		kill(-command.pid, SIGKILL);
		return;
	}
	drain_output(&command.output, 'O');
	drain_output(&command.error, 'E');
	exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	send_frame('X', &exit_status, 1);

	/* Closing with input unread would reset the connection and lose the last frames. */
	shutdown(client, SHUT_WR);
	while (receive_frame())
		;
}

static bool reseed(const struct identity *identity)
{
	struct {
		int bits, bytes;
		uint8_t entropy[sizeof(identity->entropy)];
	} pool = { .bits = 8 * sizeof(pool.entropy), .bytes = sizeof(pool.entropy) };
	int fd = open("/dev/urandom", O_WRONLY);
	bool done;

	memcpy(pool.entropy, identity->entropy, sizeof(pool.entropy));
	done = fd >= 0 && !ioctl(fd, RNDADDENTROPY, &pool) && !ioctl(fd, RNDRESEEDCRNG);
	close(fd);
	return done;
}

static uint8_t take_identity(void)
{
	const size_t fixed_bytes = offsetof(struct identity, host_name);
	struct identity identity;
	struct timespec now;

	if (!receive_frame() || received.length <= fixed_bytes || received.length > sizeof(identity))
		return EINVAL;
	memcpy(&identity, received.payload, received.length);
	now = (struct timespec){ identity.time_ns / NS_PER_S, identity.time_ns % NS_PER_S };
	if (sethostname(identity.host_name, received.length - fixed_bytes) ||
	    clock_settime(CLOCK_REALTIME, &now) || !reseed(&identity))
		return errno;
	return 0;
}

/*
 * Answers 'N' without a new process, whose code the emulator would have to
 * translate in every guest. It never waits: the frame must have arrived whole.
 */
static bool serve_identity(void)
{
	uint8_t start[HEADER_BYTES + sizeof(struct identity)], status;
	ssize_t arrived = recv(client, start, sizeof(start), MSG_PEEK | MSG_DONTWAIT);
	uint32_t length;

	if (arrived < HEADER_BYTES || start[0] != 'N')
		return false;
	memcpy(&length, start + 1, sizeof(length));
	status = ntohl(length) == arrived - HEADER_BYTES ? take_identity() : EINVAL;
	send_frame('X', &status, 1);
	return true;
}

static int listen_on_port(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(PORT) };
	int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	int on = 1, patience_s = 60;

	setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	/* So that serve_identity() finds the first frame waiting. */
	setsockopt(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, &patience_s, sizeof(patience_s));
	if (bind(listener, (struct sockaddr *)&address, sizeof(address)) || listen(listener, 64))
		err(1, "port %d", PORT);
	return listener;
}

int main(void)
{
	int listener = listen_on_port();

	/* A guest squeezed by its balloon must stay reachable. */
	set_oom_adjustment("-1000");
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_IGN);
	for (;;) {
		struct sockaddr_in peer;
		socklen_t length = sizeof(peer);

		client = accept4(listener, (struct sockaddr *)&peer, &length, SOCK_CLOEXEC);
		if (client < 0)
			continue;
		if (peer.sin_addr.s_addr == htonl(HOST_ADDRESS) && !serve_identity() && !fork()) {
			close(listener);
			serve();
			return 0;
		}
		close(client);
	}
}
