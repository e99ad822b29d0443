/*
 * handler.c
 *	  The access method gpu.
 */
#include "postgres.h"

#include <math.h>

#include "access/amvalidate.h"
#include "access/htup_details.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_opclass.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"

#include "init.h"
#include "inverted/class/value.h"
#include "inverted/configs.h"
#include "inverted/options.h"
#include "inverted/plan/cost.h"
#include "inverted/scan.h"
#include "inverted/search.h"
#include "inverted/vectors/distance.h"

/* The highest strategy number of any operator class. */
#define MAX_STRATEGY 6

static void
build_empty(Relation index)
{
	gx_store_build_empty(index);
}

static bool
report_invalid(Form_pg_opclass class, const char *detail)
{
	ereport(INFO, (errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				   errmsg("operator class \"%s\" of access method gpu is invalid",
						  NameStr(class->opcname)),
				   errdetail_internal("%s", detail)));
	return false;
}

static bool
validate_operators(Form_pg_opclass class)
{
	CatCList *members = SearchSysCacheList1(AMOPSTRATEGY, ObjectIdGetDatum(class->opcfamily));
	bool valid = true;

	for (int i = 0; i < members->n_members; i++)
	{
		Form_pg_amop member = (Form_pg_amop) GETSTRUCT(&members->members[i]->tuple);

		if (member->amoppurpose != AMOP_SEARCH ||
			!check_amop_signature(member->amopopr, BOOLOID, member->amoplefttype,
								  member->amoprighttype))
			valid = report_invalid(class,
								   psprintf("Operator %s is not a search operator for its types.",
											format_operator(member->amopopr)));
	}
	ReleaseSysCacheList(members);
	return valid;
}

static bool
validate_class(Oid oid)
{
	HeapTuple tuple = SearchSysCache1(CLAOID, ObjectIdGetDatum(oid));
	Form_pg_opclass class;
	Oid support;
	bool valid;

	if (!HeapTupleIsValid(tuple))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
						errmsg("operator class with OID %u does not exist", oid)));
	class = (Form_pg_opclass) GETSTRUCT(tuple);
	valid = validate_operators(class);
	support =
		get_opfamily_proc(class->opcfamily, class->opcintype, class->opcintype, GX_CLASS_PROC);
	if (!OidIsValid(support) ||
		!check_amproc_signature(support, INTERNALOID, true, 1, 1, INTERNALOID))
		valid = report_invalid(class, "Support function 1 must take and return internal.");
	ReleaseSysCache(tuple);
	return valid;
}

PG_FUNCTION_INFO_V1(gx_inverted_handler);

Datum
gx_inverted_handler(PG_FUNCTION_ARGS)
{
	IndexAmRoutine *routine = gx_store_routine();

	routine->amstrategies = MAX_STRATEGY;
	routine->amsupport = GX_LAST_DISTANCE_PROC;
	routine->amoptsprocnum = GX_OPTIONS_PROC;
	routine->amcanmulticol = true;
	routine->amoptionalkey = true;
	routine->amsearcharray = true;
	routine->amsearchnulls = true;
	routine->amcaninclude = true;
	routine->ambuildempty = build_empty;
	routine->amcostestimate = gx_text_costestimate;
	routine->amoptions = gx_options_parse;
	routine->amvalidate = validate_class;
	gx_scan_callbacks(routine);
	PG_RETURN_POINTER(routine);
}

static void
load_for(const GxView *view, GxInvWriter *writer)
{
	GxCallInput input = {view, 0, view->nsegments};
	GxCall call = {
		.service = GX_SERVICE_INVERTED, .inputs = &input, .ninputs = 1, .local_cost = HUGE_VAL};

	writer->query.limit = 1;
	gx_inv_query_end(writer);
	call.request = gx_inv_writer_finish(writer, NULL, &call.request_size);
	gx_call(&call);
}

/* Runs searches of vectors, terms and probes, so that the engine builds what those need. */
static void
prewarm(const GxView *view, Relation heap)
{
	const GxDescription *description = gx_describe(view->index);
	int positions = gx_find_column(description, &gx_position_class);
	GxInvWriter writer;

	/* These go first, since every search for vectors reads all of their codes. */
	for (int i = 0; i < description->ncolumns; i++)
	{
		gx_inv_writer_init(&writer, GX_INV_DISTANCES, 0);
		gx_inv_query_begin(&writer);
		if (gx_vector_class(&description->columns[i]) != NULL &&
			gx_distance_write_any(&writer, view, &description->columns[i]))
			load_for(view, &writer);
	}
	gx_inv_writer_init(&writer, GX_INV_ROWS, 0);
	gx_inv_query_begin(&writer);
	for (int i = 0; i < description->ncolumns; i++)
		if (description->schema.kinds[i] == GX_INV_TERMS ||
			description->schema.kinds[i] == GX_INV_STORED)
			gx_inv_write_term(&writer, i, "", 0, false, 0);
	load_for(view, &writer);
	if (positions >= 0)
	{
		GxInvPart part;
		float weight;

		gx_inv_part_init(&part, positions, 0, 0, 0, &(double){1}, 1, &weight);
		part.null_is_zero = true;
		gx_inv_writer_init(&writer, GX_INV_TOP, 0);
		gx_inv_query_begin(&writer);
		gx_inv_write_part(&writer, &part);
		gx_inv_write_probe(&writer, positions, 1, weight);
		gx_inv_write_range(&writer, 0, UINT64_MAX);
		load_for(view, &writer);
	}
}

void
gx_inverted_init(void)
{
	gx_options_init();
	gx_configs_init();
	gx_store_register(&gx_inverted_method, build_empty);
	gx_prewarm_register(&gx_inverted_method, prewarm);
}
