/*
 * lexemes.c
 *	  gpu_lexemes: shows what an index keeps of a text.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "compat.h"
#include "inverted/analyze.h"

PG_FUNCTION_INFO_V1(gpu_lexemes);

Datum
gpu_lexemes(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	text *body = PG_GETARG_TEXT_PP(1);
	const GxDocument *document;

	InitMaterializedSRF(fcinfo, 0);
	document = gx_analyze(PG_GETARG_OID(0), VARDATA_ANY(body), VARSIZE_ANY_EXHDR(body));
	for (uint32 i = 0; i < document->nterms; i++)
	{
		const GxDocumentTerm *term = &document->terms[i];
		Datum *positions;
		Datum values[2];
		bool isnull[2] = {false, false};

		if (term->stop)
			continue;
		positions = palloc(term->count * sizeof(Datum));
		for (uint32 j = 0; j < term->count; j++)
			positions[j] = Int32GetDatum((int32) term->positions[j]);
		values[0] = PointerGetDatum(cstring_to_text_with_len(term->bytes, (int) term->size));
		values[1] = PointerGetDatum(construct_array(positions, (int) term->count, INT4OID,
													sizeof(int32), true, TYPALIGN_INT));
		tuplestore_putvalues(result->setResult, result->setDesc, values, isnull);
		pfree(positions);
	}
	return (Datum) 0;
}
