/*
 * caseless.c
 *	  ILIKE as a pattern of core/inverted/verify.h.
 *
 * PostgreSQL lowers both sides. The engine knows no collation, so each character of the pattern
 * becomes a choice among all that the collation lowers to it.
 */
#include "postgres.h"

#include <unicode/uchar.h>

#include "common/string.h"
#include "miscadmin.h"
#include "utils/formatting.h"
#include "utils/memutils.h"

#include "compat.h"
#include "core/inverted/verify.h"
#include "inverted/class/caseless.h"

/* An ASCII letter is the lower case of its capital, and perhaps of one of these: İ and Kelvin. */
#define WIDE_CAPITALS "\xC4\xB0\xE2\x84\xAA"

/* No later plane of Unicode has cases. */
#define END_OF_CASES 0x20000

typedef struct Capital
{
	pg_wchar upper;
	pg_wchar lower;
} Capital;

/* The wide characters that a collation lowers to one other. */
typedef struct Capitals
{
	Oid collation;
	int count;
	Capital items[FLEXIBLE_ARRAY_MEMBER];
} Capitals;

static bool
lowers_to(const char *string, const char *lower, Oid collation)
{
	return strcmp(str_tolower(string, strlen(string), collation), lower) == 0;
}

/* Not so in Turkish, nor in ICU, where İ becomes two characters. */
bool
gx_lowers_each_character(Oid collation)
{
	return GetDatabaseEncoding() == PG_UTF8 && OidIsValid(collation) &&
		   (lowers_to("I" WIDE_CAPITALS, "iik", collation) ||
			lowers_to("I" WIDE_CAPITALS, "i" WIDE_CAPITALS, collation));
}

bool
gx_drops_dots(Oid collation)
{
	return GetDatabaseEncoding() == PG_UTF8 && lowers_to("I\xCC\x87", "i", collation);
}

bool
gx_may_precede_dot(pg_wchar character)
{
	return character == 'i' || u_getCombiningClass((UChar32) character) != 0;
}

static void
append_character(StringInfo string, pg_wchar character)
{
	unsigned char bytes[MAX_MULTIBYTE_CHAR_LEN];

	unicode_to_utf8(character, bytes);
	appendBinaryStringInfo(string, (char *) bytes, pg_utf_mblen(bytes));
}

/* The characters of a list come each with a space after it. */
static Capitals *
find_capitals(const StringInfoData *list, Oid collation)
{
	const unsigned char *upper = (unsigned char *) list->data;
	const unsigned char *lower = (unsigned char *) str_tolower(list->data, list->len, collation);
	Capitals *capitals = palloc(offsetof(Capitals, items) + list->len / 3 * sizeof(Capital));

	capitals->collation = collation;
	capitals->count = 0;
	for (; *upper != '\0'; upper += pg_utf_mblen(upper) + 1)
	{
		Capital capital = {utf8_to_unicode(upper), utf8_to_unicode(lower)};

		if (capital.upper != capital.lower && lower[pg_utf_mblen(lower)] == ' ')
			capitals->items[capitals->count++] = capital;
		lower = (unsigned char *) strchr((const char *) lower, ' ') + 1;
	}
	return capitals;
}

/* Takes a few milliseconds, once in a session. */
static const Capitals *
all_capitals(Oid collation)
{
	static List *known;
	MemoryContext caller;
	StringInfoData list;
	Capitals *capitals;
	ListCell *cell;
	size_t size;

	foreach(cell, known)
		if (((Capitals *) lfirst(cell))->collation == collation)
			return lfirst(cell);
	initStringInfo(&list);
	for (pg_wchar character = 0x80; character < END_OF_CASES; character++)
	{
		if (is_utf16_surrogate_first(character) || is_utf16_surrogate_second(character))
			continue;
		append_character(&list, character);
		appendStringInfoCharMacro(&list, ' ');
	}
	capitals = find_capitals(&list, collation);
	size = offsetof(Capitals, items) + capitals->count * sizeof(Capital);
	caller = MemoryContextSwitchTo(TopMemoryContext);
	known = lappend(known, memcpy(palloc(size), capitals, size));
	MemoryContextSwitchTo(caller);
	return llast(known);
}

static const Capitals *
capitals_for(const char *lower, Oid collation)
{
	StringInfoData list;

	if (!pg_is_ascii(lower))
		return all_capitals(collation);
	initStringInfo(&list);
	appendStringInfoString(&list, "\xC4\xB0 \xE2\x84\xAA ");
	return find_capitals(&list, collation);
}

/* Whether the full rules of Unicode may give a character that no one character lowers to alone. */
static bool
depends_on_context(pg_wchar character)
{
	static const pg_wchar letters[] = {'j', 0x12F /* į */, 0x131 /* ı */, 0x3C2 /* ς */};

	for (size_t i = 0; i < lengthof(letters); i++)
		if (letters[i] == character)
			return true;
	return gx_is_combining_mark(character) || gx_may_precede_dot(character);
}

static void
append_choice(StringInfo pattern, const Capitals *capitals, pg_wchar character)
{
	for (int i = 0; i < capitals->count; i++)
	{
		if (capitals->items[i].lower != character)
			continue;
		appendStringInfoChar(pattern, (char) GX_INV_OR_ELSE);
		append_character(pattern, capitals->items[i].upper);
	}
	if (character >= 'a' && character <= 'z')
		appendStringInfoChar(pattern, (char) GX_INV_EITHER_CASE);
	else if (character == '%' || character == '_' || character == '\\')
		appendStringInfoChar(pattern, '\\');
	append_character(pattern, character);
}

GxTermBytes
gx_caseless_pattern(const char *lower, Oid collation, bool exact)
{
	const Capitals *capitals = capitals_for(lower, collation);
	StringInfoData pattern;

	initStringInfo(&pattern);
	for (const unsigned char *at = (const unsigned char *) lower; *at != '\0';
		 at += pg_utf_mblen(at))
	{
		bool wild = *at == '%' || *at == '_';

		at += *at == '\\';
		CHECK_FOR_INTERRUPTS();
		if (!exact && (wild || depends_on_context(utf8_to_unicode(at))))
			appendStringInfoChar(&pattern, '%');
		else if (wild)
			appendStringInfoChar(&pattern, (char) *at);
		else
			append_choice(&pattern, capitals, utf8_to_unicode(at));
	}
	return (GxTermBytes){pattern.data, pattern.len};
}
