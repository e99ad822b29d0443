/*
 * samples.c
 *	  The texts on which an analysis is tried for its fingerprint.
 *
 * Indexes store the fingerprints, so all of this is part of their format. It uses only characters
 * that Unicode settled long ago: otherwise nearly every upgrade of the C library would cost every
 * index a REINDEX, for the sake of a few new letters.
 *
 * Made-up words catch broad changes to a stemmer, and the exceptions catch narrow ones. To support
 * a new PostgreSQL, stem large word lists with it and with the one before, and see that these
 * samples tell apart the same languages.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "core/bits.h"
#include "inverted/analysis/samples.h"

const char gx_sample_tokens[] =
	"The Quick foxes added 42 -7 3.14 1e-9 8.3.0 beta1 well-known pre-2nd me@example.com "
	"http://example.com/a?b=c /usr/local/x.txt <b class='c'>bold</b> &amp; don't under_score";

#define ASCII_EXCEPTIONS                                                                           \
	"added adding egged erred offing pasted pasting universe university universal lateral "        \
	"emergency emerged organic organize organization biologist geologists evening evenings "       \
	"international internal interval hying vying skis skies dying herring proceeding "             \
	"haeuser schoener fuesse lehrerin lehrerinnen systeme mangeln wechseln bildet quellen "        \
	"l'homme qu'il j'avais bijoux mauvais divano divani revolucion educacion "                     \
	"lichamelijk mogelijkheden opheffende frihetens huset kraftens havers "                        \
	"servers tvers atvers konum'dan 'onto' declaracion"

static const char utf8_exceptions[] =
	ASCII_EXCEPTIONS " häuser größten aiguë ambiguïté françaises jalouse informaţie informație "
					 "acţiuni acțiuni eşti ești kitapları ёлки берёза löst utlöst rigoröst";

static const pg_wchar letter_ranges[][2] = {
	{0xC0, 0x17F},	  {0x1A0, 0x1A1},	{0x1AF, 0x1B0},	  {0x1C4, 0x233},	{0x386, 0x3CE},
	{0x400, 0x481},	  {0x48A, 0x523},	{0x531, 0x556},	  {0x561, 0x586},	{0x5D0, 0x5EA},
	{0x621, 0x63A},	  {0x905, 0x939},	{0xE01, 0xE2E},	  {0x1E00, 0x1EF9}, {0x1F00, 0x1FBC},
	{0x2126, 0x212B}, {0x3041, 0x3093}, {0x4E00, 0x4E0F}, {0xAC00, 0xAC0F}, {0xFF21, 0xFF3A}};

/* The vowels and the consonants of each script that has a stemmer, the commonest repeated. */
static const char *const scripts[][2] = {
	{"aaaeeeeiiioouuy", "bcdddfgghjkllmmnnnpqrrrssstttvwxz"},
	{"aaaeeeiiouáâäăåãæéèêëęėíîïįóôöőõøúüűųūı", "cdgklmnnrrssttvçčğñßšşșţțž"},
	{"ааееииооуыэюяё", "бвгджзйклмннпрссттфхцчшщь"},
	{"ααεεηιιοουωάέήίόύώ", "βγδζθκλμννξπρσςττφχψ"},
	{"ااوويىأإآة", "بتتجحدرسعفقكللممننهه"},
	{"ाािीुूेेैोौंँ", "कगछदनपमयरलसहथए"},
	{"ாிீுூெேைொோ்்", "கஙசடணதநபமயரலவளறன"},
	{"աաեէըիոօ", "գդթլկղմյննչսվտրցւք"},
	{"אַעעיוױײ", "בגדהזטכלמנןסקרשך"}};

static bool
in_utf8(void)
{
	return GetDatabaseEncoding() == PG_UTF8;
}

const char *
gx_sample_exceptions(void)
{
	return in_utf8() ? utf8_exceptions : ASCII_EXCEPTIONS;
}

static void
append_letters(StringInfo text, pg_wchar first, pg_wchar last)
{
	for (pg_wchar letter = first; letter <= last; letter++)
	{
		char bytes[MAX_MULTIBYTE_CHAR_LEN + 1];

		appendBinaryStringInfo(text, bytes, pg_wchar2mb_with_len(&letter, bytes, 1));
		appendStringInfoChar(text, ' ');
	}
}

char *
gx_sample_letters(void)
{
	StringInfoData text;

	initStringInfo(&text);
	append_letters(&text, 'A', 'Z');
	append_letters(&text, 'a', 'z');
	if (pg_database_encoding_max_length() == 1)
		append_letters(&text, 0xC0, 0xFF);
	for (size_t i = 0; in_utf8() && i < lengthof(letter_ranges); i++)
		append_letters(&text, letter_ranges[i][0], letter_ranges[i][1]);
	return text.data;
}

int
gx_sample_scripts(void)
{
	return in_utf8() ? lengthof(scripts) : 1;
}

/* Appends the character of a UTF-8 string in which a random byte lies. */
static void
append_any(StringInfo word, const char *letters, uint32 random)
{
	const char *at = letters + random % strlen(letters);

	while ((*at & 0xC0) == 0x80)
		at--;
	appendBinaryStringInfo(word, at, pg_utf_mblen((const unsigned char *) at));
}

/* Vowels and consonants mostly take turns, since stemmers measure a word by its syllables. */
void
gx_sample_word(int script, uint32 number, StringInfo word)
{
	uint64 random = gx_mix((uint64) number + 1);
	int length = 4 + (int) (random % 7);
	int sound = (int) (random >> 32) & 1;

	resetStringInfo(word);
	for (int i = 0; i < length; i++)
	{
		random = gx_mix(random + 1);
		append_any(word, scripts[script][sound], (uint32) (random >> 32));
		sound ^= random % 4 != 0;
	}
}
