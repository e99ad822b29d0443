/*
 * given.c
 *	  Statistics that come with a search, and take the place of its index's.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "inverted/analysis/given.h"

#define HEADER "\1statistics"

/* So many rows, or words in them, are exact as doubles. */
#define MAX_NUMBER ((int64) 1 << 53)

void
gx_refuse_given(void)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("the given statistics are not those of the search"),
			errhint("Add up what gpu_statistics returns on each shard for the same search, with "
					"the same configuration."));
}

static void
check_given(GxGiven given)
{
	if (given.count < GX_GIVEN_WORDS)
		gx_refuse_given();
	for (int i = 0; i < given.count; i++)
		if (given.numbers[i] < 0 ||
			given.numbers[i] > (i < GX_GIVEN_WORDS ? MAX_NUMBER : given.numbers[GX_GIVEN_ROWS]))
			gx_refuse_given();
	if (given.numbers[GX_GIVEN_ROWS] == 0 && given.numbers[GX_GIVEN_LENGTH] > 0)
		gx_refuse_given();
}

GxGiven
gx_given_read(const char **text, size_t *size)
{
	GxGiven given = {0};
	const char *end;
	char *at;

	if (*size < strlen(HEADER) || memcmp(*text, HEADER, strlen(HEADER)) != 0 ||
		(end = memchr(*text, ':', *size)) == NULL)
		return given;

	/* The colon stops strtoll, which needs no zero at the end then. */
	at = unconstify(char *, *text) + strlen(HEADER);
	given.numbers = palloc((end - at) / 2 * sizeof(int64));
	while (*at == ' ' && isdigit((unsigned char) at[1]))
		given.numbers[given.count++] = strtoll(at, &at, 10);
	if (at != end)
		gx_refuse_given();
	check_given(given);
	*size -= end + 1 - *text;
	*text = end + 1;
	return given;
}

char *
gx_given_write(GxGiven given, const char *search)
{
	StringInfo text = makeStringInfo();

	check_given(given);
	appendStringInfoString(text, HEADER);
	for (int i = 0; i < given.count; i++)
		appendStringInfo(text, " " INT64_FORMAT, given.numbers[i]);
	appendStringInfo(text, ":%s", search);
	return text->data;
}
