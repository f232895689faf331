// SPDX-License-Identifier: GPL-2.0-or-later
#include "machine.h"

void *memset(void *to, int byte, size_t length)
{
	while (length--)
		((u8 *)to)[length] = byte;
	return to;
}

void *memcpy(void *to, const void *from, size_t length)
{
	while (length--)
		((u8 *)to)[length] = ((const u8 *)from)[length];
	return to;
}

int memcmp(const void *left, const void *right, size_t length)
{
	for (const u8 *l = left, *r = right; length--; l++, r++)
		if (*l != *r)
			return *l - *r;
	return 0;
}

size_t strlen(const char *text)
{
	size_t length = 0;

	while (text[length])
		length++;
	return length;
}
