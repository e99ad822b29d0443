/*
 * choice.c
 *	  Chooses the indexes whose configuration and statistics @@@ or <#> uses.
 *
 * The rows come from parts: one for each origin, or, if that is a partitioned table with no index
 * of its own, for each of its partitions. In a part, the oldest whole index serves. Without one,
 * the query's restrictions choose among the partial indexes. The parts must agree on a
 * configuration, except for those that the restrictions exclude.
 *
 * Restrictions only ever settle what would otherwise be an error, so a plan that knows more of them
 * gives the same answer as one that knows less.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_ts_config.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"

#include "inverted/configs.h"
#include "inverted/options.h"
#include "inverted/plan/choice.h"
#include "inverted/plan/citus.h"
#include "inverted/plan/operand.h"
#include "inverted/rank/statistics.h"
#include "planner.h"
#include "store/access.h"
#include "store/open.h"

/* An index that searches the left operand. */
typedef struct Candidate
{
	Oid index;
	int column;
	Oid config;
	List *predicate;
	int generation;
} Candidate;

typedef struct Part
{
	GxOrigin origin;
	List *candidates;	 /* best first */
	List *restrictions;	 /* NIL if nothing depends on them */
	GxReadable readable; /* only for <#>, and if there are restrictions */
	bool excluded;		 /* no row satisfies them */
} Part;

/* The column of an index that holds an expression's words, or its elements; or -1. */
static int
column_holding(Relation index, const GxDescription *description, const Node *expression,
			   bool elements)
{
	List *expressions = RelationGetIndexExpressions(index);
	int next = 0;

	for (int i = 0; i < description->ncolumns; i++)
	{
		AttrNumber attribute = index->rd_index->indkey.values[i];
		bool same = attribute != InvalidAttrNumber
						? IsA(expression, Var) && ((const Var *) expression)->varattno == attribute
						: equal(gx_strip_relabels(list_nth(expressions, next++)), expression);

		if (same && (elements ? description->columns[i].class == &gx_array_class
							  : OidIsValid(description->columns[i].config)))
			return i;
	}
	return -1;
}

/* Whole indexes come before partial ones, and older before newer; see inverted/rivals.c. */
static int
compare_candidates(const ListCell *a, const ListCell *b)
{
	const Candidate *x = lfirst(a);
	const Candidate *y = lfirst(b);

	if ((x->predicate == NIL) != (y->predicate == NIL))
		return x->predicate == NIL ? -1 : 1;
	if (x->generation != y->generation)
		return x->generation < y->generation ? -1 : 1;
	return (x->index > y->index) - (x->index < y->index);
}

static List *
find_candidates(Relation table, const Node *expression, bool elements)
{
	List *candidates = NIL;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (index->rd_index->indisvalid && gx_store_method(index) == &gx_inverted_method)
		{
			const GxDescription *description = gx_describe(index);
			int column = column_holding(index, description, expression, elements);

			if (column >= 0)
			{
				Candidate *candidate = palloc(sizeof(Candidate));

				*candidate =
					(Candidate){lfirst_oid(cell), column, description->columns[column].config,
								RelationGetIndexPredicate(index), gx_options_generation(index)};
				candidates = lappend(candidates, candidate);
			}
		}
		index_close(index, NoLock);
	}
	list_sort(candidates, compare_candidates);
	return candidates;
}

/* Whether conditions are sure to fail, by themselves or on rows that satisfy a constraint. */
static bool
excludes(List *restrictions, List *constraint)
{
	ListCell *cell;

	foreach(cell, restrictions)
	{
		const Const *constant = lfirst(cell);

		if (IsA(constant, Const) && (constant->constisnull || !DatumGetBool(constant->constvalue)))
			return true;
	}
	return predicate_refuted_by(restrictions, restrictions, false) ||
		   predicate_refuted_by(constraint, restrictions, false);
}

static Part *
partition_part(const Part *parent, Relation table, Relation partition)
{
	Part *part = palloc(sizeof(Part));
	List *expression = list_make1(parent->origin.expression);
	Node *constraint = (Node *) RelationGetPartitionQual(partition);

	*part = *parent;
	part->origin.table = RelationGetRelid(partition);
	part->origin.expression = linitial(map_partition_varattnos(expression, 1, partition, table));
	part->restrictions = map_partition_varattnos(parent->restrictions, 1, partition, table);
	part->readable.by_reader =
		map_partition_varattnos(parent->readable.by_reader, 1, partition, table);
	part->readable.by_user = map_partition_varattnos(parent->readable.by_user, 1, partition, table);
	part->candidates = find_candidates(partition, part->origin.expression, false);
	part->excluded |=
		excludes(part->restrictions, (List *) eval_const_expressions(NULL, constraint));
	return part;
}

/* A part, or in its place its partitions, if only they have indexes. */
static List *
expand_part(const GxChoice *choice, Part *part, Relation table)
{
	List *parts = NIL;
	ListCell *cell;

	check_stack_depth();
	if (part->candidates != NIL || table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		return list_make1(part);
	foreach(cell, find_inheritance_children(RelationGetRelid(table), AccessShareLock))
	{
		Relation partition = table_open(lfirst_oid(cell), NoLock);

		parts = list_concat(parts,
							expand_part(choice, partition_part(part, table, partition), partition));
		table_close(partition, NoLock);

		/* A plan does not otherwise depend on the partitions that it prunes. */
		*choice->dependencies = lappend_oid(*choice->dependencies, lfirst_oid(cell));
	}
	foreach(cell, parts)
		if (((Part *) lfirst(cell))->candidates != NIL)
			return parts;
	return list_make1(part);
}

static List *
find_parts(const GxChoice *choice)
{
	List *parts = NIL;
	ListCell *cell;

	foreach(cell, choice->origins)
	{
		const GxOrigin *origin = lfirst(cell);
		Relation table = table_open(origin->table, NoLock);
		Part *part = palloc(sizeof(Part));

		*part = (Part){*origin, find_candidates(table, origin->expression, false)};
		if (list_length(choice->origins) > 1 || part->candidates == NIL ||
			((Candidate *) llast(part->candidates))->predicate != NIL)
			part->restrictions = gx_origin_restrictions(origin, choice->root);
		if (choice->ranks && part->restrictions != NIL)
			part->readable = gx_origin_readable(origin);
		part->excluded = excludes(part->restrictions, NIL);
		parts = list_concat(parts, expand_part(choice, part, table));
		table_close(table, NoLock);
	}
	return parts;
}

/* The partial indexes that hold all wanted rows; failing those, some; failing those, any. */
static List *
fitting_candidates(const Part *part)
{
	List *implied = NIL;
	List *possible = NIL;
	List *partial = NIL;
	ListCell *cell;

	foreach(cell, part->candidates)
	{
		Candidate *candidate = lfirst(cell);

		if (candidate->predicate == NIL)
			continue;
		partial = lappend(partial, candidate);
		if (predicate_implied_by(candidate->predicate, part->restrictions, false))
			implied = lappend(implied, candidate);
		else if (!predicate_refuted_by(candidate->predicate, part->restrictions, false))
			possible = lappend(possible, candidate);
	}
	return implied != NIL ? implied : possible != NIL ? possible : partial;
}

static bool
has_config(const Candidate *candidate, Oid config)
{
	return !OidIsValid(config) || candidate->config == config;
}

/*
 * The index that serves a part, with this configuration if one is given. NULL if there is none,
 * or if partial indexes on different rows would give different answers; rivals then gets two.
 */
static const Candidate *
serving_index(const GxChoice *choice, const Part *part, Oid config, const Candidate *rivals[2])
{
	const Candidate *best = NULL;
	List *predicates = NIL;
	ListCell *cell;

	foreach(cell, part->candidates)
		if (((Candidate *) lfirst(cell))->predicate == NIL && has_config(lfirst(cell), config))
			return lfirst(cell);
	foreach(cell, fitting_candidates(part))
	{
		const Candidate *other = lfirst(cell);

		if (!has_config(other, config) || list_member(predicates, other->predicate))
			continue;
		predicates = lappend(predicates, other->predicate);
		best = best != NULL ? best : other;
		if (other != best && !part->excluded && (choice->ranks || other->config != best->config))
		{
			rivals[0] = best;
			rivals[1] = other;
			return NULL;
		}
	}
	return best;
}

/* The first of some parts that no index with a configuration serves, or NULL. */
static const Part *
first_unserved(const GxChoice *choice, List *parts, Oid config)
{
	const Candidate *rivals[2];
	ListCell *cell;

	foreach(cell, parts)
		if (serving_index(choice, lfirst(cell), config, rivals) == NULL)
			return lfirst(cell);
	return NULL;
}

/* The first part's best configuration that serves all parts, or InvalidOid. */
static Oid
shared_config(const GxChoice *choice, List *parts, Oid wanted)
{
	const Part *first = linitial(parts);
	const Candidate *rivals[2];
	ListCell *cell;

	if (serving_index(choice, first, wanted, rivals) == NULL)
		return InvalidOid;
	foreach(cell, first->candidates)
	{
		const Candidate *candidate = lfirst(cell);

		if (has_config(candidate, wanted) &&
			first_unserved(choice, parts, candidate->config) == NULL)
			return candidate->config;
	}
	return InvalidOid;
}

/* The parts that may have rows. If none may, any one that has an index will do. */
static List *
parts_left(List *parts)
{
	List *left = NIL;
	ListCell *cell;

	foreach(cell, parts)
		if (!((Part *) lfirst(cell))->excluded)
			left = lappend(left, lfirst(cell));
	foreach(cell, parts)
		if (left == NIL && ((Part *) lfirst(cell))->candidates != NIL)
			left = list_make1(lfirst(cell));
	return left != NIL ? left : parts;
}

static const char *
operator_name(const GxChoice *choice)
{
	return choice->ranks ? "<#>" : "@@@";
}

/* An index looks its configuration up without search_path. */
static char *
config_option(Oid config)
{
	HeapTuple tuple = SearchSysCacheCopy1(TSCONFIGOID, ObjectIdGetDatum(config));
	Form_pg_ts_config row = tuple != NULL ? (Form_pg_ts_config) GETSTRUCT(tuple) : NULL;
	char *schema;

	if (row == NULL)
		return "";
	schema = IsCatalogNamespace(row->cfgnamespace) ? NULL : get_namespace_name(row->cfgnamespace);
	return psprintf(" WITH (config = %s)",
					quote_literal_cstr(quote_qualified_identifier(schema, NameStr(row->cfgname))));
}

static bool
can_be_indexed(const GxOrigin *origin)
{
	char kind = get_rel_relkind(origin->table);

	return (kind == RELKIND_RELATION || kind == RELKIND_MATVIEW ||
			kind == RELKIND_PARTITIONED_TABLE) &&
		   !IsCatalogRelationOid(origin->table) && !contain_mutable_functions(origin->expression) &&
		   !gx_has_parameters(origin->expression);
}

/* Folding turns a COLLATE into a relabelling, which is printed without it. This puts it back. */
static Node *
show_collations(Node *node, void *context)
{
	RelabelType *relabel;
	CollateExpr *clause;

	node = expression_tree_mutator(node, show_collations, context);
	relabel = (RelabelType *) node;
	if (node == NULL || !IsA(node, RelabelType) || !OidIsValid(relabel->resultcollid) ||
		relabel->resultcollid == exprCollation((Node *) relabel->arg))
		return node;
	clause = makeNode(CollateExpr);
	clause->arg = &relabel->xpr;
	clause->collOid = relabel->resultcollid;
	clause->location = -1;
	return (Node *) clause;
}

static char *
operand_text(const GxOrigin *origin)
{
	List *context = deparse_context_for(get_rel_name(origin->table), origin->table);

	/* CREATE INDEX would not add an implicit cast at the top, such as that from char(n). */
	bool cast = IsA(origin->expression, FuncExpr) &&
				((FuncExpr *) origin->expression)->funcformat == COERCE_IMPLICIT_CAST;

	return deparse_expression(show_collations(origin->expression, NULL), context, false, cast);
}

static char *
index_command(const GxOrigin *origin, Oid config)
{
	char *column = operand_text(origin);

	return psprintf("CREATE INDEX ON %s USING gpu (%s%s)%s;", gx_relation_name(origin->table),
					IsA(origin->expression, Var) ? column : psprintf("(%s)", column),
					type_is_array(getBaseType(exprType(origin->expression))) ? " gpu_text_array_ops"
																			 : "",
					config_option(config));
}

static __attribute__((noreturn)) void
refuse_unindexed(const GxChoice *choice, const GxOrigin *origin, Oid config)
{
	char *hint = choice->ranks ? "Borrow an index's statistics: <#> gpu_query('index', 'words')."
							   : "Match without an index: @@@ gpu_websearch('english', 'words').";

	if (can_be_indexed(origin))
		hint = index_command(origin, config);
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("operator %s needs a gpu index on %s of table %s", operator_name(choice),
				   operand_text(origin), gx_relation_name(origin->table)),
			errhint("%s", hint));
}

static __attribute__((noreturn)) void
refuse_ambiguous(const GxChoice *choice, const Candidate *one, const Candidate *other)
{
	ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_PARAMETER),
			errmsg("operator %s has several gpu indexes to choose from", operator_name(choice)),
			errdetail("Indexes \"%s\" and \"%s\" differ in their %s, and no WHERE clause rules out "
					  "either.",
					  get_rel_name(one->index), get_rel_name(other->index),
					  one->config != other->config ? "configuration" : "statistics"),
			errhint("Name one: %s gpu_query(%s, 'words').", operator_name(choice),
					quote_literal_cstr(gx_relation_name(one->index))));
}

/* Explains why some parts share no configuration. */
static __attribute__((noreturn)) void
refuse(const GxChoice *choice, List *parts, Oid wanted)
{
	const Candidate *best = NULL;
	const Part *unindexed = NULL;
	ListCell *cell;

	foreach(cell, parts)
	{
		const Candidate *rivals[2] = {NULL, NULL};
		const Candidate *own = serving_index(choice, lfirst(cell), wanted, rivals);

		if (rivals[0] != NULL)
			refuse_ambiguous(choice, rivals[0], rivals[1]);
		if (own == NULL && unindexed == NULL)
			unindexed = lfirst(cell);
		if (best == NULL)
			best = own;
		else if (own != NULL && serving_index(choice, lfirst(cell), best->config, rivals) == NULL)
			refuse_ambiguous(choice, best, own);
	}
	if (unindexed == NULL)
		elog(ERROR, "the parts share a configuration after all");
	refuse_unindexed(choice, &unindexed->origin, best != NULL ? best->config : wanted);
}

/* Adds an index to the sources of statistics, unless another origin has brought it. */
static void
add_source(const GxChoice *choice, GxStatisticsSource *sources, int *count, const Part *part,
		   const Candidate *candidate)
{
	GxStatisticsSource source = {
		candidate->index,
		(int16) (candidate->column + 1),
		part->origin.granted &&
			gx_reads_index_rows(candidate->predicate, part->restrictions, part->readable),
		part->origin.only,
		part->origin.named,
		part->origin.reader};

	for (GxStatisticsSource *old = sources;
		 list_length(choice->origins) > 1 && old < sources + *count; old++)
		if (old->index == source.index && old->column == source.column)
		{
			/* Where their policies differ, the statistics are those of the user's own. */
			old->granted &=
				source.granted && ((old->table == source.table && old->reader == source.reader) ||
								   (!gx_policies_apply(old->table, old->reader) &&
									!gx_policies_apply(source.table, source.reader)));
			old->only &= source.only;
			return;
		}
	sources[(*count)++] = source;
}

/* The statistics of each part that has a configuration. A named index comes first, if given. */
static GxTextQuery *
ranking_model(const GxChoice *choice, List *parts, Oid config, const Candidate *named)
{
	GxStatisticsSource *sources = palloc(list_length(parts) * sizeof(GxStatisticsSource));
	const Candidate *rivals[2];
	List *others = NIL;
	ListCell *cell, *each;
	int count = 0;

	foreach(cell, parts)
	{
		const Part *part = lfirst(cell);
		bool has_named = false;

		foreach(each, named != NULL ? part->candidates : NIL)
			has_named |= ((Candidate *) lfirst(each))->index == named->index &&
						 ((Candidate *) lfirst(each))->column == named->column;
		if (has_named)
			add_source(choice, sources, &count, part, named);
		else
			others = lappend(others, lfirst(cell));
	}
	foreach(cell, others)
	{
		const Candidate *candidate = serving_index(choice, lfirst(cell), config, rivals);

		if (candidate != NULL)
			add_source(choice, sources, &count, lfirst(cell), candidate);
	}

	/* This also tells the executor of them. gx_possible_models does so for a named index. */
	for (int i = 0; named == NULL && i < count; i++)
		*choice->dependencies = list_append_unique_oid(*choice->dependencies, sources[i].index);
	return gx_text_query_model(config, sources, count);
}

/*
 * A text[] has gpu_array_ops unless the user says otherwise, and that class knows nothing of words.
 * A column with only such an index is searched by reading the table. NULL for any other.
 */
static GxTextQuery *
unindexed_model(const GxChoice *choice, const Part *part, Oid config)
{
	const GxOrigin *origin = &part->origin;
	Oid configs[INDEX_MAX_KEYS];
	const Candidate *best;
	Relation relation;
	List *candidates;

	if (part->candidates != NIL || !IsA(origin->expression, Var) ||
		gx_has_sharded_origin(choice->origins))
		return NULL;
	relation = table_open(origin->table, NoLock);
	candidates = find_candidates(relation, origin->expression, true);
	table_close(relation, NoLock);
	if (candidates == NIL || (best = linitial(candidates))->predicate != NIL)
		return NULL;
	relation = index_open(best->index, NoLock);
	gx_index_configs(relation, configs);
	index_close(relation, NoLock);
	ereport(NOTICE,
			errmsg("operator %s reads every row, since no index has the words of %s",
				   operator_name(choice), operand_text(origin)),
			errhint("%s", index_command(origin, config)));
	config = OidIsValid(config) ? config : configs[best->column];
	if (!choice->ranks)
		return gx_text_query_make(config, NULL, NULL);
	*choice->dependencies = list_append_unique_oid(*choice->dependencies, best->index);
	return gx_text_query_model(
		config,
		&(GxStatisticsSource){best->index, (int16) (best->column + 1), .only = origin->only}, 1);
}

GxTextQuery *
gx_choose_model(const GxChoice *choice, Oid wanted)
{
	List *parts = find_parts(choice);
	Oid config = shared_config(choice, parts, wanted);
	GxTextQuery *model;

	if (list_length(parts) == 1 &&
		(model = unindexed_model(choice, linitial(parts), wanted)) != NULL)
		return model;
	if (!OidIsValid(config))
		config = shared_config(choice, parts_left(parts), wanted);
	if (!OidIsValid(config) && choice->quiet)
		return NULL;
	if (!OidIsValid(config))
		refuse(choice, parts_left(parts), wanted);
	return choice->ranks ? ranking_model(choice, parts, config, NULL)
						 : gx_text_query_make(config, NULL, NULL);
}

/* Whether in some part the restrictions leave several partial indexes with a configuration. */
static bool
has_rivals(const GxChoice *choice, List *parts, Oid config)
{
	const Candidate *rivals[2] = {NULL, NULL};
	ListCell *cell;

	foreach(cell, parts)
		(void) serving_index(choice, lfirst(cell), config, rivals);
	return rivals[0] != NULL;
}

List *
gx_possible_models(const GxChoice *choice, const char *name, bool *ambiguous)
{
	List *parts = find_parts(choice);
	List *models = NIL;
	ListCell *cell, *each;

	*ambiguous = false;
	foreach(cell, parts)
		foreach(each, ((Part *) lfirst(cell))->candidates)
		{
			const Candidate *named = lfirst(each);
			const Candidate *rivals[2];
			GxTextQuery *model;
			bool rivalled;

			/* This also tells the executor of it. One that is passed over may yet get the name. */
			*choice->dependencies = list_append_unique_oid(*choice->dependencies, named->index);
			if (name != NULL && strcmp(name, get_rel_name(named->index)) != 0)
				continue;
			model = ranking_model(choice, parts, named->config, named);
			rivalled = has_rivals(choice, parts, named->config);
			if (rivalled || named != serving_index(choice, lfirst(cell), named->config, rivals))
				model->config = InvalidOid;
			*ambiguous |= rivalled;
			models = lappend(models, model);
		}
	return models;
}
