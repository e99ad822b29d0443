/*
 * unicode.c
 *	  The characters of the database's encoding as Unicode sees them, whatever the locale.
 *
 * The tables are ICU's, because PostgreSQL has none of categories or case before version 17. Only
 * what they say of the characters of Unicode 13 is used, so a newer ICU changes no index. A newer
 * character is a symbol: a token by itself, which a search finds as it is written.
 */
#include "postgres.h"

#include <unicode/uchar.h>
#include <unicode/unorm2.h>
#include <unicode/ustring.h>

#include "catalog/pg_conversion.h"
#include "catalog/pg_namespace.h"
#include "utils/memutils.h"

#include "core/bits.h"
#include "inverted/analysis/unicode.h"

#define UNICODE_VERSION 13

/* Stands for a character that has no counterpart in Unicode, as any of SQL_ASCII. A letter. */
#define UNKNOWN 0xFFFD

/* The most UTF-16 units that one unit is folded into, as U+FDFA is. */
#define MAX_EXPANSION 18

#define IN_RANGES(code, ranges) in_ranges(code, ranges, lengthof(ranges))

typedef pg_wchar Range[2];

typedef struct Units
{
	UChar *units;
	int32 count;
} Units;

/* Thai and Lao, Myanmar, Hangul, Khmer, radicals, kana and ideographs. */
static const Range unspaced[] = {
	{0x0E00, 0x0EFF}, {0x1000, 0x109F},	  {0x1100, 0x11FF},	 {0x1780, 0x17FF}, {0x2E80, 0x2FDF},
	{0x3005, 0x31FF}, {0x3400, 0x9FFF},	  {0xA960, 0xA97F},	 {0xAC00, 0xD7FF}, {0xF900, 0xFAFF},
	{0xFF66, 0xFFDC}, {0x1B000, 0x1B16F}, {0x20000, 0x3FFFF}};

/* Unified ideographs, which nothing folds. */
static const Range ideographs[] = {{0x3400, 0x9FFF}, {0x20000, 0x2F7FF}, {0x30000, 0x3FFFF}};

/* Signs that fold into letters: №, Ⓐ, the radicals that PDFs have for ideographs, and ㎏. */
static const Range other_letters[] = {
	{0x2116, 0x2116}, {0x24B6, 0x24E9}, {0x2E80, 0x2FDF}, {0x3371, 0x33DF}};

/* Marks by their use: Hangul's vowels and finals, narrow kana's voicing, and skin tones. */
static const Range other_marks[] = {
	{0x1160, 0x11FF}, {0xD7B0, 0xD7FF}, {0xFF9E, 0xFF9F}, {0x1F3FB, 0x1F3FF}};

/* What writers leave out at will: accents, Hebrew points, Arabic vowels and the like. */
static const Range accents[] = {
	{0x02BC, 0x02BC}, {0x0300, 0x036F}, {0x0591, 0x05C7}, {0x0610, 0x061A}, {0x0640, 0x0640},
	{0x064B, 0x0652}, {0x0670, 0x0670}, {0x1AB0, 0x1AFF}, {0x1DC0, 0x1DFF}, {0x20D0, 0x20FF}};

/* Latin and Greek. In other scripts, a letter with a mark is mostly a letter in its own right. */
static const Range accented[] = {{0x00C0, 0x03FF}, {0x1E00, 0x1FFF}};

/* Letters for which people type others, though Unicode does not decompose them so. */
static const UChar respellings[][4] = {u"æae", u"œoe", u"øo", u"łl", u"đd", u"ðd",
									   u"þth", u"ħh",  u"ıi", u"ёе", u"ѐе", u"ѝи"};

static bool
in_ranges(pg_wchar code, const Range *ranges, size_t count)
{
	for (size_t i = 0; i < count && code >= ranges[i][0]; i++)
		if (code <= ranges[i][1])
			return true;
	return false;
}

/* The ASCII character that one stands for, or else itself. */
static pg_wchar
plain_code(pg_wchar code)
{
	switch (code)
	{
		case 0x00B4:
		case 0x2018 ... 0x201B:
			return '\'';
		case 0x00AB:
		case 0x00BB:
		case 0x201C ... 0x201F:
		case 0x300C ... 0x300F:
		case 0x301D ... 0x301F:
			return '"';
		case 0x2010:
		case 0x2011:
			return '-';
		case 0x0085:
		case 0x00A0:
		case 0x2000 ... 0x200B:
		case 0x2028:
		case 0x2029:
		case 0x202F:
		case 0x205F:
		case 0x3000:
		case 0xFEFF:
			return ' ';
		case 0xFF01 ... 0xFF5E:
			return code - 0xFF01 + '!';
		default:
			return code;
	}
}

static GxCharClass
classify(pg_wchar code)
{
	uint32 category = U_GET_GC_MASK((UChar32) code);
	UVersionInfo age;

	if (code == UNKNOWN && GetDatabaseEncoding() != PG_UTF8)
		return GX_CHAR_LETTER;
	u_charAge((UChar32) code, age);
	if (age[0] == 0 || age[0] > UNICODE_VERSION)
		return GX_CHAR_SYMBOL;
	if ((category & U_GC_M_MASK) || IN_RANGES(code, other_marks) ||
		u_hasBinaryProperty((UChar32) code, UCHAR_DEFAULT_IGNORABLE_CODE_POINT))
		return GX_CHAR_MARK;
	if (category & U_GC_ND_MASK)
		return GX_CHAR_DIGIT;

	if ((category & (U_GC_L_MASK | U_GC_N_MASK)) || IN_RANGES(code, other_letters))
		return IN_RANGES(code, unspaced) ? GX_CHAR_UNSPACED : GX_CHAR_LETTER;
	if (code >= 0x1F1E6 && code <= 0x1F1FF)
		return GX_CHAR_FLAG;

	/* ©, ® and ™ are emoji too, but must not part the words of a product's name. */
	if (code > 0x2122 && u_hasBinaryProperty((UChar32) code, UCHAR_EMOJI))
		return GX_CHAR_SYMBOL;
	return GX_CHAR_BLANK;
}

/* Converts between the database's encoding and UTF-8. NULL if the other lacks a character. */
static char *
convert(const char *text, size_t size, int from, int to)
{
	Oid function = FindDefaultConversion(PG_CATALOG_NAMESPACE, from, to);
	size_t room = size * MAX_CONVERSION_GROWTH + 1;
	char *result = palloc(room);

	if (OidIsValid(function) &&
		pg_do_encoding_conversion_buf(function, from, to, (uint8 *) unconstify(char *, text),
									  (int) size, (uint8 *) result, (int) room, true) == (int) size)
		return result;
	pfree(result);
	return NULL;
}

static pg_wchar
decode(const char *at, int size)
{
	char *utf8;
	pg_wchar code;

	if (GetDatabaseEncoding() == PG_UTF8)
		return utf8_to_unicode((const uint8 *) at);
	utf8 = convert(at, size, GetDatabaseEncoding(), PG_UTF8);
	if (utf8 == NULL)
		return UNKNOWN;
	code = utf8_to_unicode((const uint8 *) utf8);
	pfree(utf8);
	return code;
}

GxChar
gx_wide_char_at(const char *at, const char *end)
{
	static struct
	{
		uint32 bytes; /* never 0 */
		GxChar character;
	} known[4096];
	int size = pg_encoding_mblen(GetDatabaseEncoding(), at);
	uint32 bytes = 0;
	size_t slot;

	if (size > end - at)
		return (GxChar){UNKNOWN, (uint8) (end - at), GX_CHAR_BLANK};
	for (int i = 0; i < size; i++)
		bytes = bytes << 8 | (uint8) at[i];
	slot = gx_mix(bytes) % lengthof(known);
	if (known[slot].bytes != bytes)
	{
		pg_wchar code = plain_code(decode(at, size));

		known[slot].character = (GxChar){code, (uint8) size, classify(code)};
		known[slot].bytes = bytes;
	}
	return known[slot].character;
}

bool
gx_is_dash(pg_wchar code)
{
	return code == '-' || (code >= 0x2012 && code <= 0x2015) || code == 0x2212;
}

static void
check(UErrorCode status)
{
	if (U_FAILURE(status))
		ereport(ERROR, errcode(ERRCODE_INTERNAL_ERROR),
				errmsg("could not fold a word: %s", u_errorName(status)));
}

/* The NFKC_Casefold mapping of Unicode's section 3.13. */
static int32
fold_case(const UChar *word, int32 count, UChar *result, int32 room)
{
	UErrorCode status = U_ZERO_ERROR;
	const UNormalizer2 *normalizer = unorm2_getNFKCCasefoldInstance(&status);

	count = unorm2_normalize(normalizer, word, count, result, room, &status);
	check(status);
	return count;
}

/* Writes a folded unit without its accents, in at most two units, and returns how many. */
static int32
strip_accents(const GxFolding *folding, UChar unit, UChar *result)
{
	UErrorCode status = U_ZERO_ERROR;
	UChar parts[8];

	*result = unit;
	if (unit < 0x80 || u_strchr(folding->letters, unit) != NULL)
		return 1;
	if (IN_RANGES(unit, accents))
		return 0;
	if (IN_RANGES(unit, accented) && unorm2_getDecomposition(unorm2_getNFDInstance(&status), unit,
															 parts, lengthof(parts), &status) > 0)
		return strip_accents(folding, parts[0], result);
	check(status);
	for (size_t i = 0; i < lengthof(respellings); i++)
		if (unit == respellings[i][0])
		{
			memcpy(result, &respellings[i][1], 2 * sizeof(UChar));
			return u_strlen(&respellings[i][1]);
		}
	return 1;
}

static Units
allocate_units(size_t count)
{
	return (Units){palloc((count + 1) * sizeof(UChar)), (int32) count};
}

/* No units if a character has no counterpart in Unicode. */
static Units
to_units(const char *word, size_t size)
{
	UErrorCode status = U_ZERO_ERROR;
	Units result;

	if (GetDatabaseEncoding() != PG_UTF8)
	{
		word = convert(word, size, GetDatabaseEncoding(), PG_UTF8);
		size = word != NULL ? strlen(word) : 0;
	}
	result = allocate_units(size);
	u_strFromUTF8(result.units, result.count, &result.count, word, (int32) size, &status);
	check(status);
	return result;
}

/* NULL if the database's encoding lacks a character. */
static char *
from_units(Units word)
{
	UErrorCode status = U_ZERO_ERROR;
	int32 size = 3 * word.count + 1;
	char *utf8 = palloc(size);

	u_strToUTF8(utf8, size, &size, word.units, word.count, &status);
	check(status);
	if (GetDatabaseEncoding() == PG_UTF8)
		return utf8;
	return convert(utf8, size, PG_UTF8, GetDatabaseEncoding());
}

static char *
fold_ascii(const char *word, size_t size)
{
	char *folded = pnstrdup(word, size);

	for (char *at = folded; *at != '\0'; at++)
		*at = (char) pg_ascii_tolower(*at);
	return folded;
}

static Units
lower_dotless(Units word)
{
	UErrorCode status = U_ZERO_ERROR;
	Units lower = allocate_units(3 * (size_t) word.count);

	lower.count = u_strToLower(lower.units, lower.count, word.units, word.count, "tr", &status);
	check(status);
	return lower;
}

static GxFolded
fold_units(const GxFolding *folding, Units word)
{
	Units folded = allocate_units((size_t) word.count * MAX_EXPANSION);
	Units plain;
	GxFolded result;

	folded.count = fold_case(word.units, word.count, folded.units, folded.count);
	plain = (Units){allocate_units(2 * (size_t) folded.count).units};
	for (int32 i = 0; i < folded.count; i++)
		plain.count += strip_accents(folding, folded.units[i], plain.units + plain.count);
	result.accented = result.plain = from_units(folded);
	if (plain.count != folded.count || u_memcmp(plain.units, folded.units, plain.count) != 0)
		result.plain = from_units(plain);
	pfree(folded.units);
	pfree(plain.units);
	return result;
}

GxFolded
gx_fold(const GxFolding *folding, const char *word, size_t size)
{
	GxFolded folded = {0};
	bool ascii = true;

	for (size_t i = 0; i < size; i++)
		ascii &= !IS_HIGHBIT_SET(word[i]) && !(folding->dotless_i && word[i] == 'I');
	if (!ascii)
	{
		Units units = to_units(word, size);

		if (units.count > 0)
			folded = fold_units(folding, folding->dotless_i ? lower_dotless(units) : units);
	}

	/* An encoding other than UTF-8 may lack a folded letter, as LATIN1 lacks that of µ. */
	if (folded.plain == NULL)
		folded.plain = folded.accented != NULL ? folded.accented : fold_ascii(word, size);
	if (folded.accented == NULL)
		folded.accented = folded.plain;
	return folded;
}

/* Continues a hash over what is used of one character. */
static uint64
hash_character(uint64 hash, pg_wchar code)
{
	GxCharClass class = classify(code);
	UChar units[2], folded[2 * MAX_EXPANSION], plain[2];
	int32 count = 0;

	if (class == GX_CHAR_SYMBOL)
		return hash;
	hash = gx_mix(hash + ((uint64) code << 8) + class);
	if (class == GX_CHAR_BLANK)
		return hash;
	U16_APPEND_UNSAFE(units, count, code);
	count = fold_case(units, count, folded, lengthof(folded));
	for (int32 i = 0; i < count; i++)
		hash = gx_mix(hash + ((uint64) folded[i] << 16) +
					  (strip_accents(&(GxFolding){u""}, folded[i], plain) > 0 ? plain[0] : 0));
	return hash;
}

/* Skips the code points that are many and alike. */
static UBool
hash_category(const void *hash, UChar32 first, UChar32 limit, UCharCategory category)
{
	bool alike =
		category == U_UNASSIGNED || category == U_PRIVATE_USE_CHAR || category == U_SURROGATE;

	for (UChar32 code = first; code < limit && !alike; code++)
		if (!IN_RANGES(code, ideographs))
			*(uint64 *) hash = hash_character(*(const uint64 *) hash, code);
	return true;
}

uint64
gx_unicode_fingerprint(bool quick)
{
	static uint64 full;
	uint64 hash = 0;

	if (quick)
	{
		u_getVersion((uint8 *) &hash);
		return hash;
	}
	if (full == 0)
	{
		u_enumCharTypes(hash_category, &hash);
		full = hash;
	}
	return full;
}
