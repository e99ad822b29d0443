/*
 * files.c
 *	  The options of text search dictionaries, and the files that they name.
 */
#include "postgres.h"

#include <sys/stat.h>
#include <time.h>

#include "catalog/namespace.h"
#include "catalog/pg_ts_dict.h"
#include "commands/defrem.h"
#include "common/string.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "tsearch/ts_cache.h"
#include "tsearch/ts_public.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "compat.h"
#include "inverted/analysis/dictionary.h"
#include "inverted/analysis/files.h"
#include "inverted/analysis/fingerprint.h"

/* The options by which PostgreSQL's templates, and those in contrib, name files. */
static const struct
{
	const char *option;
	const char *extension;
	const char *except; /* the lexize function of a template that means another file by it */
} file_options[] = {{"stopwords", "stop"},
					{"synonyms", "syn"},
					{"dictfile", "dict", "thesaurus_lexize"},
					{"dictfile", "ths", "dispell_lexize"},
					{"afffile", "affix"},
					{"rules", "rules"}};

/* No loaded dictionary was read before this time. 0 stands for the start of the process. */
static pg_time_t read_since;

List *
gx_dictionary_options(Oid dictionary)
{
	HeapTuple tuple = SearchSysCache1(TSDICTOID, ObjectIdGetDatum(dictionary));
	List *options = NIL;
	bool isnull;
	Datum text;

	if (!HeapTupleIsValid(tuple))
		return NIL;
	text = SysCacheGetAttr(TSDICTOID, tuple, Anum_pg_ts_dict_dictinitoption, &isnull);
	if (!isnull)
		options = deserialize_deflist(text);
	ReleaseSysCache(tuple);
	return options;
}

Oid
gx_option_dictionary(DefElem *option, bool missing_ok)
{
	if (strcmp(option->defname, "dictionary") != 0)
		return InvalidOid;
	return get_ts_dict_oid(textToQualifiedNameList(cstring_to_text(defGetString(option))),
						   missing_ok);
}

/* The paths of the files that an option names for a lexize function, or if that is "" for any. */
static List *
option_files(DefElem *option, const char *function)
{
	const char *name = defGetString(option);
	List *paths = NIL;

	/* Another template may mean something else by the option, and the server would object. */
	if (name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")] != '\0')
		return NIL;
	for (size_t i = 0; i < lengthof(file_options); i++)
		if (strcmp(option->defname, file_options[i].option) == 0 &&
			(file_options[i].except == NULL || strcmp(function, file_options[i].except) != 0))
		{
			char *path = get_tsearch_config_filename(name, file_options[i].extension);

			if (stat(path, &(struct stat){0}) == 0)
				paths = lappend(paths, path);
		}
	return paths;
}

/*
 * Blank lines never matter, and the order of lines does not in a list of stop words. Lines are not
 * converted to the database's encoding, since unaccent's rules may have characters that it lacks.
 */
static uint64
hash_file(const char *path, bool ordered)
{
	FILE *file = AllocateFile(path, "r");
	uint64 hash = 1;
	char *line;

	if (file == NULL)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not open file \"%s\": %m", path));
	while ((line = pg_get_line(file, NULL)) != NULL)
	{
		size_t size = strcspn(line, "\r\n");

		if (size > 0)
			hash = ordered ? gx_hash_more(hash, line, size) : hash + gx_hash_more(0, line, size);
		pfree(line);
	}
	if (ferror(file))
		ereport(ERROR, errcode_for_file_access(), errmsg("could not read file \"%s\": %m", path));
	FreeFile(file);
	return hash;
}

uint64
gx_option_files_hash(DefElem *option, const char *function)
{
	uint64 hash = 0;
	ListCell *cell;

	foreach(cell, option_files(option, function))
		hash += hash_file(lfirst(cell), strcmp(option->defname, "stopwords") != 0);
	return hash;
}

/* When a file of a dictionary last changed, or 0. */
static pg_time_t
last_change(Oid dictionary)
{
	pg_time_t last = 0;
	ListCell *option, *path;

	check_stack_depth();
	foreach(option, gx_dictionary_options(dictionary))
	{
		Oid inner = gx_option_dictionary(lfirst(option), true);
		pg_time_t changed = OidIsValid(inner) ? last_change(inner) : 0;
		struct stat status;

		foreach(path, option_files(lfirst(option), ""))
			if (stat(lfirst(path), &status) == 0)
				changed = Max(changed, status.st_ctime);
		last = Max(last, changed);
	}
	return last;
}

void
gx_config_reread_files(Oid config)
{
	pg_time_t changed = 0;
	pg_time_t now;
	ListCell *cell;

	foreach(cell, gx_config_dictionaries(config))
	{
		pg_time_t own = last_change(lfirst_oid(cell));

		changed = Max(changed, own);
	}

	/* Files are dated by a clock that lags a little, or on a file server may run far ahead. */
	if (changed + 1 < Max(read_since, MyStartTime))
		return;
	now = time(NULL);
	read_since = changed > now ? changed + 2 : now;
	CallSyscacheCallbacks(TSDICTOID, 0);
}
