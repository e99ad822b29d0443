
-- The name of an index or a table, which unlike a regclass outlives REINDEX CONCURRENTLY.

CREATE TYPE gpu_relation;

CREATE FUNCTION gpu_relation_in(cstring) RETURNS gpu_relation
	AS 'MODULE_PATHNAME', 'gx_relation_in' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpu_relation_out(gpu_relation) RETURNS cstring
	AS 'MODULE_PATHNAME', 'gx_relation_out' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpu_relation_receive(internal) RETURNS gpu_relation
	AS 'MODULE_PATHNAME', 'gx_relation_receive' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpu_relation_send(gpu_relation) RETURNS bytea
	AS 'MODULE_PATHNAME', 'gx_relation_send' LANGUAGE c STABLE STRICT PARALLEL SAFE;

-- As a preferred string type, it wins over regclass for a literal, a parameter or text.
CREATE TYPE gpu_relation (
	INPUT = gpu_relation_in, OUTPUT = gpu_relation_out,
	RECEIVE = gpu_relation_receive, SEND = gpu_relation_send,
	INTERNALLENGTH = 132, ALIGNMENT = int4, CATEGORY = 'S', PREFERRED = true
);

CREATE FUNCTION gpu_relation_regclass(gpu_relation) RETURNS regclass
	AS 'MODULE_PATHNAME', 'gx_relation_regclass' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED;
CREATE FUNCTION gpu_relation_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_relation_support' LANGUAGE c STRICT;

CREATE CAST (text AS gpu_relation) WITH INOUT AS IMPLICIT;
CREATE CAST (character varying AS gpu_relation) WITH INOUT AS IMPLICIT;
CREATE CAST (gpu_relation AS regclass) WITH FUNCTION gpu_relation_regclass(gpu_relation);

COMMENT ON TYPE gpu_relation IS 'the name of an index or a table';
COMMENT ON FUNCTION gpu_relation_in IS 'I/O';
COMMENT ON FUNCTION gpu_relation_out IS 'I/O';
COMMENT ON FUNCTION gpu_relation_receive IS 'I/O';
COMMENT ON FUNCTION gpu_relation_send IS 'I/O';
COMMENT ON FUNCTION gpu_relation_regclass IS 'implementation of the cast to regclass';
COMMENT ON FUNCTION gpu_relation_support IS 'planner support for functions that take a gpu_relation';

-- A twin for each function that takes a regclass. The planner calls that function in its place.

CREATE FUNCTION gpu_index_check(index gpu_relation)
	RETURNS boolean
	AS 'MODULE_PATHNAME', 'gx_relation_unplanned' LANGUAGE c STRICT PARALLEL RESTRICTED
	SUPPORT gpu_relation_support;
COMMENT ON FUNCTION gpu_index_check(gpu_relation)
	IS 'gpu_index_check, by name';

CREATE FUNCTION gpu_index_segments(index gpu_relation)
	RETURNS TABLE (leaf regclass, pending boolean, rows bigint, dead_rows bigint, bytes bigint)
	AS 'MODULE_PATHNAME', 'gx_relation_unplanned' LANGUAGE c STRICT PARALLEL RESTRICTED
	SUPPORT gpu_relation_support;
COMMENT ON FUNCTION gpu_index_segments(gpu_relation)
	IS 'gpu_index_segments, by name';

CREATE FUNCTION gpu_prewarm(index gpu_relation)
	RETURNS bigint
	AS 'MODULE_PATHNAME', 'gx_relation_unplanned' LANGUAGE c STRICT
	SUPPORT gpu_relation_support;
COMMENT ON FUNCTION gpu_prewarm(gpu_relation)
	IS 'gpu_prewarm, by name';

CREATE FUNCTION gpu_search(index gpu_relation, queries text[], k integer DEFAULT 10,
	filter jsonb DEFAULT NULL, weights double precision[] DEFAULT NULL)
	RETURNS TABLE (query_no integer, rank integer, id bigint, ctid tid, score real)
	AS 'MODULE_PATHNAME', 'gx_relation_unplanned' LANGUAGE c STABLE PARALLEL RESTRICTED
	SUPPORT gpu_relation_support;
COMMENT ON FUNCTION gpu_search(gpu_relation, text[], integer, jsonb, double precision[])
	IS 'gpu_search, by name';

CREATE FUNCTION gpu_postings(index gpu_relation, terms text[], column_name text DEFAULT '')
	RETURNS TABLE (term text, ids bigint[], freqs integer[])
	AS 'MODULE_PATHNAME', 'gx_relation_unplanned' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED
	SUPPORT gpu_relation_support;
COMMENT ON FUNCTION gpu_postings(gpu_relation, text[], text)
	IS 'gpu_postings, by name';

CREATE FUNCTION gpu_posting_tids(index gpu_relation, terms text[], column_name text DEFAULT '')
	RETURNS TABLE (term text, ctids tid[], freqs integer[])
	AS 'MODULE_PATHNAME', 'gx_relation_unplanned' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED
	SUPPORT gpu_relation_support;
COMMENT ON FUNCTION gpu_posting_tids(gpu_relation, text[], text)
	IS 'gpu_posting_tids, by name';

CREATE FUNCTION gpu_fuzzy(index gpu_relation, queries text[], k integer, filter jsonb DEFAULT NULL)
	RETURNS TABLE (query_no integer, rank integer, id bigint, ctid tid, distance integer)
	AS 'MODULE_PATHNAME', 'gx_relation_unplanned' LANGUAGE c STABLE PARALLEL RESTRICTED
	SUPPORT gpu_relation_support;
COMMENT ON FUNCTION gpu_fuzzy(gpu_relation, text[], integer, jsonb)
	IS 'gpu_fuzzy, by name';

CREATE FUNCTION gpu_similar(index gpu_relation, probes gpu_probe[], k integer,
	filter jsonb DEFAULT NULL)
	RETURNS TABLE (query_no integer, rank integer, id bigint, ctid tid, score real)
	AS 'MODULE_PATHNAME', 'gx_relation_unplanned' LANGUAGE c STABLE PARALLEL RESTRICTED
	SUPPORT gpu_relation_support;
COMMENT ON FUNCTION gpu_similar(gpu_relation, gpu_probe[], integer, jsonb)
	IS 'gpu_similar, by name';

CREATE FUNCTION gpu_probes_covering(index gpu_relation, point double precision[],
	selectivity double precision, query_no integer DEFAULT 1, weight real DEFAULT 1)
	RETURNS gpu_probe[]
	AS 'MODULE_PATHNAME', 'gx_relation_unplanned' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED
	SUPPORT gpu_relation_support;
COMMENT ON FUNCTION gpu_probes_covering(gpu_relation, double precision[], double precision, integer, real)
	IS 'gpu_probes_covering, by name';

CREATE FUNCTION gpu_match(graph gpu_relation, pattern text, vertices gpu_relation DEFAULT NULL,
	mode text DEFAULT 'embeddings', induced boolean DEFAULT false, bind jsonb DEFAULT NULL)
	RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'gx_relation_unplanned' LANGUAGE c STABLE PARALLEL RESTRICTED
	SUPPORT gpu_relation_support;
COMMENT ON FUNCTION gpu_match(gpu_relation, text, gpu_relation, text, boolean, jsonb)
	IS 'gpu_match, by name';

CREATE FUNCTION gpu_count(graph gpu_relation, pattern text, vertices gpu_relation DEFAULT NULL,
	mode text DEFAULT 'embeddings', induced boolean DEFAULT false, bind jsonb DEFAULT NULL)
	RETURNS bigint
	AS 'MODULE_PATHNAME', 'gx_relation_unplanned' LANGUAGE c STABLE PARALLEL RESTRICTED
	SUPPORT gpu_relation_support;
COMMENT ON FUNCTION gpu_count(gpu_relation, text, gpu_relation, text, boolean, jsonb)
	IS 'gpu_count, by name';
