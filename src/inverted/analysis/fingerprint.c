/*
 * fingerprint.c
 *	  Hashes that tell whether text is still analyzed as it was.
 *
 * A configuration's fingerprint covers what it makes of sample texts, and each token type's
 * dictionaries in order. A dictionary counts by its template, its options and what its files say,
 * and a stemmer by its stems of some thousands of words. No name or OID enters it, so a copy of a
 * configuration has the same fingerprint, in any release that treats those words alike.
 *
 * For the extension's own parser and template, it covers all that they use of Unicode's tables.
 *
 * The quick kind leaves out the long samples, and has the versions of the programs instead.
 */
#include "postgres.h"

#ifdef __GLIBC__
#include <gnu/libc-version.h>
#endif

#include "commands/defrem.h"
#include "miscadmin.h"
#include "parser/parse_coerce.h"
#include "tsearch/ts_cache.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "inverted/analysis/files.h"
#include "inverted/analysis/fingerprint.h"
#include "inverted/analysis/lexicon.h"
#include "inverted/analysis/samples.h"
#include "inverted/analysis/template.h"
#include "inverted/analysis/unicode.h"
#include "store/context.h"

/* A stemmer gets so many words of each script, or only the first few if it changes none. */
#define STEMMED_WORDS 4096
#define TRIAL_WORDS 128

/* What this session has worked out for a configuration or a collation. */
typedef struct Known
{
	struct Known *next;
	uint64 object; /* one OID, or two */
	uint64 catalog_version;
	uint64 hashes[2]; /* by GxFingerprintKind; 0 until needed */
} Known;

/* What a dictionary adds to a fingerprint. */
typedef struct Dictionary
{
	Oid oid;
	uint64 hash;
	bool final; /* it knows every word, so no later dictionary is asked */
} Dictionary;

static uint64
hash_string(uint64 hash, const char *string)
{
	return gx_hash_more(hash, string, strlen(string));
}

static uint64
hash_number(uint64 hash, uint64 number)
{
	return gx_hash_more(hash, &number, sizeof(number));
}

static uint64
hash_unicode(uint64 hash, GxFingerprintKind kind)
{
	return hash_number(hash, gx_unicode_fingerprint(kind == GX_FINGERPRINT_QUICK));
}

static const TSLexeme *
lexize(Oid dictionary, const char *word, size_t size)
{
	return gx_dictionary_ask(dictionary, &(GxToken){word, (int) size}, &(DictSubState){0});
}

/* Empty for a stop word. */
static const char *
stem_of(Oid stemmer, const char *word, size_t size)
{
	const TSLexeme *answer = lexize(stemmer, word, size);

	return answer != NULL && answer->lexeme != NULL ? answer->lexeme : "";
}

static uint64
hash_stems(uint64 hash, Oid stemmer)
{
	const char *exceptions = gx_sample_exceptions();
	StringInfoData word;

	for (size_t size; (size = strcspn(exceptions, " ")) > 0;)
	{
		hash = hash_string(hash, stem_of(stemmer, exceptions, size));
		exceptions += size + (exceptions[size] == ' ');
	}
	initStringInfo(&word);
	for (int script = 0; script < gx_sample_scripts(); script++)
		for (uint32 i = 0, count = TRIAL_WORDS; i < count; i++)
		{
			const char *stem;

			gx_sample_word(script, i, &word);
			stem = stem_of(stemmer, word.data, word.len);
			hash = hash_string(hash, stem);
			if (strcmp(stem, word.data) != 0)
				count = STEMMED_WORDS;
		}
	return hash;
}

static Dictionary
examine_dictionary(Oid oid, GxFingerprintKind kind)
{
	const char *function = get_func_name(lookup_ts_dictionary_cache(oid)->lexizeOid);
	bool stems = strcmp(function, "dsnowball_lexize") == 0;
	bool simple = strcmp(function, "dsimple_lexize") == 0;
	Dictionary dictionary = {oid, hash_string(0, function)};
	ListCell *cell;

	check_stack_depth();
	dictionary.final = (stems || simple) && lexize(oid, "qzqzq", 5) != NULL;

	/* A sum, because options have no order. Samples show what those of two templates do. */
	foreach(cell, gx_dictionary_options(oid))
	{
		DefElem *option = lfirst(cell);

		/* A loaded thesaurus keeps its subdictionary when search_path no longer finds that. */
		Oid inner = gx_option_dictionary(option, strcmp(function, "thesaurus_lexize") != 0);
		uint64 value = OidIsValid(inner) ? examine_dictionary(inner, kind).hash
										 : gx_option_files_hash(option, function);

		if (value == 0 && (kind == GX_FINGERPRINT_QUICK || !(stems || simple)))
			value = hash_string(0, defGetString(option));
		if (value != 0)
			dictionary.hash += hash_string(value, option->defname);
	}
	dictionary.hash = hash_number(dictionary.hash, dictionary.final);
	if (gx_folding_dictionary(oid) != NULL)
		dictionary.hash = hash_unicode(dictionary.hash, kind);
	if (stems && kind == GX_FINGERPRINT_FULL)
		dictionary.hash = hash_stems(dictionary.hash, oid);
	return dictionary;
}

static uint64
hash_mapping(Oid config, GxFingerprintKind kind)
{
	List *used = gx_config_dictionaries(config);
	Dictionary *examined = palloc(list_length(used) * sizeof(Dictionary));
	uint64 hash = 0;
	ListCell *cell;

	foreach(cell, used)
		examined[foreach_current_index(cell)] = examine_dictionary(lfirst_oid(cell), kind);

	/* Nothing below reads a catalog, so the entry stays as it is. */
	const TSConfigCacheEntry *entry = lookup_ts_config_cache(config);

	for (int type = 1; type < entry->lenmap; type++)
	{
		bool settled = false;

		for (int i = 0; i < entry->map[type].len && !settled; i++)
			for (const Dictionary *at = examined; at < examined + list_length(used); at++)
				if (at->oid == entry->map[type].dictIds[i])
				{
					hash = hash_number(hash, at->hash + type);
					settled = at->final;
				}
	}
	return hash;
}

static uint64
hash_lexemes(uint64 hash, Oid config, const char *text)
{
	ParsedText parsed = {.words = palloc(sizeof(ParsedWord)), .lenwords = 1};

	parsetext(config, &parsed, pstrdup(text), (int) strlen(text));
	for (const ParsedWord *word = parsed.words; word < parsed.words + parsed.curwords; word++)
		hash = gx_hash_more(hash + word->pos.pos, word->word, word->len);
	return hash;
}

static uint64
work_out_config(Oid config, GxFingerprintKind kind)
{
	uint64 hash = hash_lexemes(hash_mapping(config, kind), config, gx_sample_tokens);

	if (gx_config_parser(config) == GX_PARSER_OWN)
		hash = hash_unicode(hash, kind);
	if (kind == GX_FINGERPRINT_FULL)
		return hash_lexemes(hash, config, gx_sample_letters());
#ifdef __GLIBC__
	hash = hash_string(hash, gnu_get_libc_version());
#endif
	return hash_string(hash, GetConfigOption("server_version_num", false, false));
}

static Known *
find_known(Known **list, uint64 object)
{
	Known *known = *list;

	while (known != NULL && known->object != object)
		known = known->next;
	if (known == NULL)
	{
		known = MemoryContextAlloc(TopMemoryContext, sizeof(Known));
		*known = (Known){.next = *list, .object = object};
		*list = known;
	}
	return known;
}

uint64
gx_config_fingerprint(Oid config, GxFingerprintKind kind)
{
	static Known *configs;
	Known *known = find_known(&configs, config);
	MemoryContext outer;

	if (known->catalog_version == gx_text_catalog_version() && known->hashes[kind] != 0)
		return known->hashes[kind];
	outer = gx_scratch_begin();

	/* The files that are hashed must be those that the dictionaries have read. */
	gx_config_reread_files(config);
	if (known->catalog_version != gx_text_catalog_version())
		*known = (Known){known->next, config, gx_text_catalog_version()};
	known->hashes[kind] = work_out_config(config, kind);
	gx_scratch_end(outer);
	return known->hashes[kind];
}

uint64
gx_case_fingerprint(Oid collation)
{
	static Known *collations;
	uint64 *hash = &find_known(&collations, collation)->hashes[GX_FINGERPRINT_FULL];

	if (*hash == 0)
	{
		MemoryContext outer = gx_scratch_begin();
		const char *letters = gx_sample_letters();

		*hash = hash_string(hash_string(0, str_tolower(letters, strlen(letters), collation)),
							str_toupper(letters, strlen(letters), collation));
		gx_scratch_end(outer);
	}
	return *hash;
}

static uint64
work_out_hashing(Oid type, Oid collation)
{
	Oid function = lookup_type_cache(type, TYPECACHE_HASH_PROC)->hash_proc;
	Datum letters = CStringGetTextDatum(gx_sample_letters());

	if (!OidIsValid(function) || (type != BPCHAROID && !IsBinaryCoercible(type, TEXTOID)))
		return 1;
	return hash_number(0, DatumGetUInt32(OidFunctionCall1Coll(function, collation, letters)));
}

uint64
gx_hashing_fingerprint(Oid type, Oid collation)
{
	static Known *types;
	uint64 *hash =
		&find_known(&types, (uint64) type << 32 | collation)->hashes[GX_FINGERPRINT_FULL];

	if (*hash == 0)
	{
		MemoryContext outer = gx_scratch_begin();

		*hash = work_out_hashing(type, collation);
		gx_scratch_end(outer);
	}
	return *hash;
}
