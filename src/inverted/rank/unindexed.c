/*
 * unindexed.c
 *	  BM25's statistics of a text[] whose index has its elements, but not its words.
 *
 * An ordinary query reads the table, so privileges, policies and partitions are PostgreSQL's
 *affair.
 */
#include "postgres.h"

#include "access/genam.h"
#include "catalog/pg_type_d.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "inverted/analyze.h"
#include "inverted/rank/unindexed.h"
#include "store/context.h"
#include "store/open.h"

#define FETCHED_ROWS 256

static char *
query_of(const GxStatisticsSource *source)
{
	Relation index = index_open(source->index, AccessShareLock);
	Oid table = index->rd_index->indrelid;
	const char *column = quote_identifier(
		get_attname(table, index->rd_index->indkey.values[source->column - 1], false));

	index_close(index, NoLock);
	return psprintf("SELECT %s FROM %s%s WHERE %s IS NOT NULL", column, source->only ? "ONLY " : "",
					gx_relation_name(table), column);
}

static void
add_row(GxGiven given, Oid config, const GxInvPattern *words, HeapTuple row, TupleDesc columns)
{
	MemoryContext outer = gx_scratch_begin();
	bool isnull;
	const GxDocument *document = gx_document_of(
		gx_value_lexemes(config, TEXTARRAYOID, SPI_getbinval(row, columns, 1, &isnull)));

	given.numbers[GX_GIVEN_ROWS]++;
	given.numbers[GX_GIVEN_LENGTH] += document->length;
	for (int i = GX_GIVEN_WORDS; i < given.count; i++)
		given.numbers[i] += gx_document_count(document, &words[i - GX_GIVEN_WORDS], NULL) > 0;
	gx_scratch_end(outer);
}

GxGiven
gx_count_unindexed(const GxStatisticsSource *source, Oid config, const GxInvPattern *words,
				   uint32 count)
{
	GxGiven given = {GX_NEW_ZERO(int64, GX_GIVEN_WORDS + count), (int) (GX_GIVEN_WORDS + count)};
	Portal rows;

	SPI_connect();
	rows = SPI_cursor_open_with_args(NULL, query_of(source), 0, NULL, NULL, NULL, true,
									 CURSOR_OPT_NO_SCROLL);
	for (SPI_cursor_fetch(rows, true, FETCHED_ROWS); SPI_processed > 0;
		 SPI_cursor_fetch(rows, true, FETCHED_ROWS))
	{
		SPITupleTable *fetched = SPI_tuptable;

		for (uint64 i = 0; i < fetched->numvals; i++)
			add_row(given, config, words, fetched->vals[i], fetched->tupdesc);
		SPI_freetuptable(fetched);
	}
	SPI_cursor_close(rows);
	SPI_finish();
	return given;
}
