/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Verdicts on the console. Formats know %s, and %x and %u for 64-bit numbers. */
#ifndef REPORT_H
#define REPORT_H

#include "machine.h"

/* Each image defines this. */
void test(void);

/* One rule: passes if the value is the one wanted. */
void expect(u64 value, u64 wanted, const char *rule, ...);
void check(bool holds, const char *rule);

/* Fails and ends the image, when the tests cannot go on. */
void abandon(const char *why, ...) __attribute__((noreturn));
void finish(void) __attribute__((noreturn));

/* The text lasts until the next call. */
const char *format(const char *form, ...);

#endif
