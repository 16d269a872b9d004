// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <ctype.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "command.h"
#include "output.h"

#define PLAIN_IN_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_"
#define LAST_CODE_POINT 0x10ffff

bool json_output;

static char **texts;
static size_t text_count;

void *must(void *memory)
{
	if (!memory) {
		fputs("srxe: out of memory\n", stderr);
		exit(EXIT_NO_VERDICT);
	}
	return memory;
}

char *vtext(const char *format, va_list arguments)
{
	char *result;

	if (vasprintf(&result, format, arguments) < 0)
		result = NULL;
	texts = must(reallocarray(texts, text_count + 1, sizeof(*texts)));
	texts[text_count++] = must(result);
	return result;
}

char *text(const char *format, ...)
{
	va_list arguments;
	char *result;

	va_start(arguments, format);
	result = vtext(format, arguments);
	va_end(arguments);
	return result;
}

void forget_texts(void)
{
	while (text_count)
		free(texts[--text_count]);
}

const char *quoted(const char *word)
{
	const char *result = "", *quote;

	if (*word && !word[strspn(word, PLAIN_IN_SHELL)])
		return word;
	for (; (quote = strchr(word, '\'')); word = quote + 1)
		result = text("%s%.*s'\\''", result, (int)(quote - word), word);
	return text("'%s%s'", result, word);
}

/* Others choose the names of processes and devices, and must not steer our terminal. */
static char *without_controls(char *line)
{
	for (char *at = line; *at; at++)
		if (iscntrl((unsigned char)*at) && *at != '\n')
			*at = '?';
	return line;
}

void say(const char *format, ...)
{
	va_list arguments;

	if (json_output)
		return;
	va_start(arguments, format);
	fputs(without_controls(vtext(format, arguments)), stdout);
	va_end(arguments);
}

void complain(const char *format, ...)
{
	json_object *document = must(json_object_new_object());
	va_list arguments;
	char *message;

	va_start(arguments, format);
	message = without_controls(vtext(format, arguments));
	va_end(arguments);
	fprintf(stderr, "srxe: %s\n", message);
	put_string(document, "error", message);
	emit_json(document);
}

void emit_json(json_object *document)
{
	if (json_output)
		puts(json_object_to_json_string_ext(document, JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(document);
}

static json_object *put(json_object *object, const char *key, json_object *value)
{
	json_object_object_add(object, key, must(value));
	return value;
}

/* Names and arguments can hold any bytes, and JSON must be UTF-8. */
static const char *as_unicode(const char *bytes)
{
	static locale_t utf8;
	char *result = text("%s", bytes);
	locale_t before;
	size_t length;

	if (!utf8)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	before = uselocale(utf8);
	for (char *at = result; *at; at += length) {
		wchar_t code;

		length = mbrtowc(&code, at, strnlen(at, 4), &(mbstate_t){});
		if (length > 4 || code > LAST_CODE_POINT) {
			*at = '?';
			length = 1;
		}
	}
	uselocale(before);
	return result;
}

void put_string(json_object *object, const char *key, const char *value)
{
	if (value)
		put(object, key, json_object_new_string(as_unicode(value)));
	else
		json_object_object_add(object, key, NULL);
}

void put_number(json_object *object, const char *key, uint64_t value)
{
	put(object, key, json_object_new_uint64(value));
}

void put_bool(json_object *object, const char *key, bool value)
{
	put(object, key, json_object_new_boolean(value));
}

json_object *put_object(json_object *object, const char *key)
{
	return put(object, key, json_object_new_object());
}

json_object *put_array(json_object *object, const char *key)
{
	return put(object, key, json_object_new_array());
}

json_object *append_object(json_object *array)
{
	json_object *member = must(json_object_new_object());

	json_object_array_add(array, member);
	return member;
}
