/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Text for people, or JSON for programs. A command calls for both, and one of them appears. */
#ifndef SRXE_OUTPUT_H
#define SRXE_OUTPUT_H

#include <json.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>

extern bool json_output;

/* printf(), unless JSON was asked for. Control characters but newline come out as '?'. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* One line on stderr, and with --json also {"error": ...} on stdout. */
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Prints @document as one line if JSON was asked for, and frees it. */
void emit_json(json_object *document);

void put_string(json_object *object, const char *key, const char *value);	/* NULL is null */
void put_number(json_object *object, const char *key, uint64_t value);
void put_bool(json_object *object, const char *key, bool value);
json_object *put_object(json_object *object, const char *key);
json_object *put_array(json_object *object, const char *key);
json_object *append_object(json_object *array);

/* A formatted string that lasts until forget_texts() or the program's end. */
char *text(const char *format, ...) __attribute__((format(printf, 1, 2)));
char *vtext(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));
void forget_texts(void);
/* @word as one word of a shell command. */
const char *quoted(const char *word);

/* Ends the program if an allocation has returned NULL. */
void *must(void *memory);

#endif
