/*
 * limits.c
 *	  Finds how much memory this process may use; linked into both the engine and the extension.
 *
 * /proc/self/cgroup names the process's group in each hierarchy, and /proc/self/mountinfo says
 * where a hierarchy is mounted and which of its groups is at the top there. See cgroups(7).
 */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/limits.h"

typedef struct Hierarchy
{
	const char *file_system;
	const char *controller; /* version 2 lists none */
	const char *limit_file;
} Hierarchy;

static const Hierarchy hierarchies[] = {{"cgroup2", "", "memory.max"},
										{"cgroup", "memory", "memory.limit_in_bytes"}};

static FILE *
open_file(const char *folder, const char *name)
{
	char path[PATH_MAX];

	if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int) sizeof path)
		return NULL;
	return fopen(path, "re");
}

/* Whether a list with commas, which this cuts up, has an item. */
static bool
lists(char *list, const char *item)
{
	while (list != NULL)
		if (strcmp(strsep(&list, ","), item) == 0)
			return true;
	return false;
}

/* Looks for a line such as "4:memory:/docker/3f2a", and copies its path. */
static bool
find_group(const char *root, const Hierarchy *hierarchy, char group[PATH_MAX])
{
	FILE *file = open_file(root, "proc/self/cgroup");
	char line[PATH_MAX];
	bool found = false;

	while (file != NULL && !found && fgets(line, sizeof line, file) != NULL)
	{
		char *rest = line;
		char *controllers = (strsep(&rest, ":"), strsep(&rest, ":"));

		found = rest != NULL && lists(controllers, hierarchy->controller);
		if (found)
			snprintf(group, PATH_MAX, "%s", strsep(&rest, "\n"));
	}
	if (file != NULL)
		fclose(file);
	return found;
}

/* A file that is missing, or that says "max", sets no limit. */
static uint64_t
read_limit(const char *folder, const char *name)
{
	FILE *file = open_file(folder, name);
	char text[32] = "";
	uint64_t limit;

	if (file == NULL)
		return UINT64_MAX;
	limit = fgets(text, sizeof text, file) != NULL ? strtoull(text, NULL, 10) : 0;
	fclose(file);
	return limit != 0 ? limit : UINT64_MAX;
}

/* The lowest limit from a group up to the top of a mount. */
static uint64_t
limit_in_mount(const char *root, const char *point, const char *top, const char *group,
			   const Hierarchy *hierarchy)
{
	size_t shared = strcmp(top, "/") == 0 ? 0 : strlen(top);
	bool inside =
		strncmp(group, top, shared) == 0 && group[shared] == '/' && strstr(group, "/..") == NULL;
	char folder[PATH_MAX];
	uint64_t limit = UINT64_MAX;

	/* A container may see its own group at the top, under another name than the host's. */
	if (snprintf(folder, sizeof folder, "%s%s%s", root, point, inside ? group + shared : "") >=
		(int) sizeof folder)
		return limit;
	for (const char *mounted = folder + strlen(root) + strlen(point);;)
	{
		uint64_t own = read_limit(folder, hierarchy->limit_file);
		char *slash = strrchr(mounted, '/');

		limit = GX_MIN(limit, own);
		if (slash == NULL)
			return limit;
		*slash = '\0';
	}
}

/* Goes through lines such as "36 25 0:31 TOP POINT rw shared:9 - cgroup cgroup rw,memory". */
static uint64_t
limit_in_hierarchy(const char *root, const Hierarchy *hierarchy, const char *group)
{
	FILE *file = open_file(root, "proc/self/mountinfo");
	char line[PATH_MAX], top[PATH_MAX], point[PATH_MAX], type[16], options[256];
	uint64_t limit = UINT64_MAX;

	while (file != NULL && limit == UINT64_MAX && fgets(line, sizeof line, file) != NULL)
	{
		const char *tail = strstr(line, " - ");

		if (tail != NULL && sscanf(line, "%*s %*s %*s %s %s", top, point) == 2 &&
			sscanf(tail, " - %15s %*s %255s", type, options) == 2 &&
			strcmp(type, hierarchy->file_system) == 0 &&
			(hierarchy->controller[0] == '\0' || lists(options, hierarchy->controller)))
			limit = limit_in_mount(root, point, top, group, hierarchy);
	}
	if (file != NULL)
		fclose(file);
	return limit;
}

uint64_t
gx_cgroup_limit(const char *root)
{
	uint64_t lowest = UINT64_MAX;

	for (size_t i = 0; i < sizeof hierarchies / sizeof *hierarchies; i++)
	{
		char group[PATH_MAX];
		uint64_t limit = find_group(root, &hierarchies[i], group)
							 ? limit_in_hierarchy(root, &hierarchies[i], group)
							 : UINT64_MAX;

		lowest = GX_MIN(lowest, limit);
	}
	return lowest;
}

uint64_t
gx_memory_size(void)
{
	uint64_t machine = (uint64_t) sysconf(_SC_PHYS_PAGES) * (uint64_t) sysconf(_SC_PAGESIZE);
	uint64_t container = gx_cgroup_limit("");

	return GX_MIN(machine, container);
}

void
gx_fail_work_limit(uint64_t limit)
{
	gx_fail(GX_ERROR_WORK_LIMIT, "the query needs more than %" PRIu64 " MB of working memory",
			limit >> 20);
}
