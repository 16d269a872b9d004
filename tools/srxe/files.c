// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <dirent.h>
#include <fnmatch.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "files.h"
#include "output.h"

const char *matching_line(const char *path, const char *pattern)
{
	FILE *file = fopen(path, "re");
	const char *match = NULL;
	char *line = NULL;
	size_t size;

	if (!file)
		return NULL;
	while (!match && getline(&line, &size, file) > 0) {
		line[strcspn(line, "\n")] = '\0';
		if (!fnmatch(pattern, line, 0))
			match = text("%s", line);
	}
	free(line);
	fclose(file);
	return match;
}

const char *first_line(const char *folder, const char *name)
{
	return matching_line(text("%s/%s", folder, name), "*") ?: "";
}

const char *link_target(const char *folder, const char *name)
{
	char target[PATH_MAX] = "";

	if (readlink(text("%s/%s", folder, name), target, sizeof(target) - 1) < 0)
		return NULL;
	return text("%s", basename(target));
}

bool exists(const char *path)
{
	return !access(path, F_OK);
}

const char *first_match(const char *pattern)
{
	const char *match;
	glob_t matches;

	if (glob(pattern, 0, NULL, &matches))
		return NULL;
	match = text("%s", matches.gl_pathv[0]);
	globfree(&matches);
	return match;
}

static int is_member(const struct dirent *entry)
{
	return strcmp(entry->d_name, ".") && strcmp(entry->d_name, "..");
}

const char **names_in(const char *folder)
{
	struct dirent **entries = NULL;
	int count = scandir(folder, &entries, is_member, versionsort);
	const char **names = must(calloc(count < 0 ? 1 : count + 1, sizeof(*names)));

	for (int i = 0; i < count; i++) {
		names[i] = text("%s", entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	return names;
}
