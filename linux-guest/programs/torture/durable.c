// SPDX-License-Identifier: GPL-2.0-or-later
/* What the host needs in order to look for synced data on the disk itself, after an IPL. */
#include "torture.h"

#include <linux/fs.h>
#include <sys/ioctl.h>

#define FILE_PAGES	(FILE_BYTES / PAGE)

/* The file system's blocks are pages. */
static int places[DURABLE_FILES][FILE_PAGES];

static bool is_durable(int file)
{
	return file >= READ_ONLY_FILES && file < READ_ONLY_FILES + DURABLE_FILES;
}

void locate_durable_file(const char *name, int file)
{
	int fd = check(open(name, O_RDONLY), name);

	for (size_t page = 0; is_durable(file) && page < FILE_PAGES; page++) {
		int *place = &places[file - READ_ONLY_FILES][page];

		*place = page;
		check(ioctl(fd, FIBMAP, place), "FIBMAP");
	}
	close(fd);
}

/* For the file's one writer. */
void sync_file(const struct range *range)
{
	int file = range->file;

	check(fdatasync(range->fd), "fdatasync");
	for (size_t block = 0; is_durable(file) && block < FILE_BLOCKS; block++)
		ledger->synced[file - READ_ONLY_FILES][block] = ledger->finished[file][block];
}

static void print_hex(const char *name, const void *data, size_t length)
{
	const volatile uint8_t *bytes = data;

	printf("\"%s\": \"", name);
	for (size_t i = 0; i < length; i++) {
		uint8_t byte = bytes[i];

		putchar_unlocked("0123456789abcdef"[byte >> 4]);
		putchar_unlocked("0123456789abcdef"[byte & 15]);
	}
	printf("\", ");
}

void print_durable_files(void)
{
	print_hex("places", places, sizeof(places));
	print_hex("synced", ledger->synced, sizeof(ledger->synced));
}
