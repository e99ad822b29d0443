/*
 * options.c
 *	  The options of a gpu index and of its text columns. configs.c says what "config" means.
 */
#include "postgres.h"

#include "access/reloptions.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "nodes/makefuncs.h"
#include "utils/syscache.h"

#include "compat.h"
#include "inverted/options.h"

typedef struct ColumnOptions
{
	int32 vl_len_;
	int config_name;
} ColumnOptions;

static relopt_kind option_kind;

bytea *
gx_options_parse(Datum options, bool validate)
{
	static const relopt_parse_elt fields[] = {
		{"config", RELOPT_TYPE_STRING, offsetof(GxOptions, config_name)},
		{"k1", RELOPT_TYPE_REAL, offsetof(GxOptions, k1)},
		{"b", RELOPT_TYPE_REAL, offsetof(GxOptions, b)},
		{"generation", RELOPT_TYPE_INT, offsetof(GxOptions, generation)},
		{"m", RELOPT_TYPE_INT, offsetof(GxOptions, ignored)},
		{"ef_construction", RELOPT_TYPE_INT, offsetof(GxOptions, ignored)},
		{"lists", RELOPT_TYPE_INT, offsetof(GxOptions, ignored)}};

	return build_reloptions(options, validate, option_kind, sizeof(GxOptions), fields,
							lengthof(fields));
}

PG_FUNCTION_INFO_V1(gx_text_options);

/* The support function that declares the options of a text column. */
Datum
gx_text_options(PG_FUNCTION_ARGS)
{
	local_relopts *options = (local_relopts *) PG_GETARG_POINTER(0);

	init_local_reloptions(options, sizeof(ColumnOptions));
	add_local_string_reloption(options, "config", "Text search configuration", NULL, NULL, NULL,
							   offsetof(ColumnOptions, config_name));
	PG_RETURN_VOID();
}

void
gx_options_write(Oid index, int column, char *name, char *value)
{
	List *change = list_make1(makeDefElem(name, (Node *) makeString(value), -1));
	Relation catalog =
		table_open(column == 0 ? RelationRelationId : AttributeRelationId, RowExclusiveLock);
	int field = column == 0 ? Anum_pg_class_reloptions : Anum_pg_attribute_attoptions;
	HeapTuple tuple = column == 0 ? SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(index))
								  : SearchSysCacheCopyAttNum(index, (int16) column);
	ItemPointerData place;
	Datum options;
	bool isnull;

	if (tuple == NULL)
		elog(ERROR, "cache lookup failed for relation %u", index);
	options = heap_getattr(tuple, field, RelationGetDescr(catalog), &isnull);
	options = transformRelOptions(isnull ? (Datum) 0 : options, change, NULL, NULL, false, false);
	place = tuple->t_self;
	tuple = heap_modify_tuple_by_cols(tuple, RelationGetDescr(catalog), 1, &field, &options,
									  &(bool){false});

	/* Keeps out updates of the row in place. CREATE INDEX's lock on the table is too weak. */
	LockTuple(catalog, &place, ExclusiveLock);
	CatalogTupleUpdate(catalog, &place, tuple);
	UnlockTuple(catalog, &place, ExclusiveLock);
	table_close(catalog, RowExclusiveLock);
	CommandCounterIncrement();
}

int
gx_options_generation(Relation index)
{
	const GxOptions *options = (const GxOptions *) index->rd_options;

	return options != NULL ? options->generation : GX_NO_GENERATION;
}

void
gx_options_init(void)
{
	/* So that a definition written for HNSW or IVFFlat needs only another access method. */
	static const char *const ignored[] = {"m", "ef_construction", "lists"};

	option_kind = add_reloption_kind();
	add_string_reloption(option_kind, "config", "Text search configuration", NULL, NULL,
						 AccessExclusiveLock);
	add_real_reloption(option_kind, "k1", "BM25 term frequency saturation", GX_DEFAULT_K1, 0, 1000,
					   AccessExclusiveLock);
	add_real_reloption(option_kind, "b", "BM25 length normalization", GX_DEFAULT_B, 0, 1,
					   AccessExclusiveLock);
	add_int_reloption(option_kind, "generation", "Of several indexes, the lowest serves operators",
					  GX_NO_GENERATION, 0, GX_NO_GENERATION, ShareUpdateExclusiveLock);
	for (size_t i = 0; i < lengthof(ignored); i++)
		add_int_reloption(option_kind, ignored[i], "Has no effect on an exact search", 0, 0,
						  INT_MAX, AccessExclusiveLock);
}
