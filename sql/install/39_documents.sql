
-- @@@ and <#> on an array of texts and on a row of columns, and <#> on a tsvector. As for text, the
-- planner rewrites each into its gpu_query form.

CREATE FUNCTION gpu_text_matches(text[], gpu_query) RETURNS boolean
	AS 'MODULE_PATHNAME', 'gx_text_matches' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
CREATE OPERATOR @@@ (LEFTARG = text[], RIGHTARG = gpu_query, FUNCTION = gpu_text_matches,
	RESTRICT = gpu_text_selectivity, JOIN = pg_catalog.contjoinsel);
COMMENT ON FUNCTION gpu_text_matches(text[], gpu_query) IS 'implementation of the @@@ operator';
COMMENT ON OPERATOR @@@ (text[], gpu_query) IS 'matches the search, in any element';

CREATE FUNCTION gpu_text_matches(text[], text) RETURNS boolean
	AS 'MODULE_PATHNAME', 'gx_text_unbound' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 100
	SUPPORT gpu_text_matches_support;
CREATE OPERATOR @@@ (LEFTARG = text[], RIGHTARG = text, FUNCTION = gpu_text_matches);
COMMENT ON FUNCTION gpu_text_matches(text[], text) IS 'implementation of the @@@ operator';
COMMENT ON OPERATOR @@@ (text[], text) IS 'matches the search, in any element';

CREATE FUNCTION gpu_text_matches(text[], tsquery) RETURNS boolean
	AS 'MODULE_PATHNAME', 'gx_text_unbound' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 100
	SUPPORT gpu_text_matches_support;
CREATE OPERATOR @@@ (LEFTARG = text[], RIGHTARG = tsquery, FUNCTION = gpu_text_matches);
COMMENT ON FUNCTION gpu_text_matches(text[], tsquery) IS 'implementation of the @@@ operator';
COMMENT ON OPERATOR @@@ (text[], tsquery) IS 'matches the search, in any element';

CREATE FUNCTION gpu_text_rank(text[], gpu_query) RETURNS double precision
	AS 'MODULE_PATHNAME', 'gx_text_rank' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 100
	SUPPORT gpu_text_rank_support;
CREATE OPERATOR <#> (LEFTARG = text[], RIGHTARG = gpu_query, FUNCTION = gpu_text_rank);
COMMENT ON FUNCTION gpu_text_rank(text[], gpu_query) IS 'implementation of the <#> operator';
COMMENT ON OPERATOR <#> (text[], gpu_query) IS 'minus the BM25 score';

CREATE FUNCTION gpu_text_rank(text[], text) RETURNS double precision
	AS 'MODULE_PATHNAME', 'gx_text_unbound' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 100
	SUPPORT gpu_text_rank_support;
CREATE OPERATOR <#> (LEFTARG = text[], RIGHTARG = text, FUNCTION = gpu_text_rank);
COMMENT ON FUNCTION gpu_text_rank(text[], text) IS 'implementation of the <#> operator';
COMMENT ON OPERATOR <#> (text[], text) IS 'minus the BM25 score';

CREATE FUNCTION gpu_text_rank(text[], tsquery) RETURNS double precision
	AS 'MODULE_PATHNAME', 'gx_text_unbound' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 100
	SUPPORT gpu_text_rank_support;
CREATE OPERATOR <#> (LEFTARG = text[], RIGHTARG = tsquery, FUNCTION = gpu_text_rank);
COMMENT ON FUNCTION gpu_text_rank(text[], tsquery) IS 'implementation of the <#> operator';
COMMENT ON OPERATOR <#> (text[], tsquery) IS 'minus the BM25 score';

CREATE FUNCTION gpu_text_matches(record, gpu_query) RETURNS boolean
	AS 'MODULE_PATHNAME', 'gx_text_matches_across' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
CREATE OPERATOR @@@ (LEFTARG = record, RIGHTARG = gpu_query, FUNCTION = gpu_text_matches,
	RESTRICT = gpu_text_selectivity, JOIN = pg_catalog.contjoinsel);
COMMENT ON FUNCTION gpu_text_matches(record, gpu_query) IS 'implementation of the @@@ operator';
COMMENT ON OPERATOR @@@ (record, gpu_query) IS 'matches the search, each word in any of the columns';

CREATE FUNCTION gpu_text_matches(record, text) RETURNS boolean
	AS 'MODULE_PATHNAME', 'gx_text_unbound' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 100
	SUPPORT gpu_text_matches_support;
CREATE OPERATOR @@@ (LEFTARG = record, RIGHTARG = text, FUNCTION = gpu_text_matches);
COMMENT ON FUNCTION gpu_text_matches(record, text) IS 'implementation of the @@@ operator';
COMMENT ON OPERATOR @@@ (record, text) IS 'matches the search, each word in any of the columns';

CREATE FUNCTION gpu_text_matches(record, tsquery) RETURNS boolean
	AS 'MODULE_PATHNAME', 'gx_text_unbound' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 100
	SUPPORT gpu_text_matches_support;
CREATE OPERATOR @@@ (LEFTARG = record, RIGHTARG = tsquery, FUNCTION = gpu_text_matches);
COMMENT ON FUNCTION gpu_text_matches(record, tsquery) IS 'implementation of the @@@ operator';
COMMENT ON OPERATOR @@@ (record, tsquery) IS 'matches the search, each word in any of the columns';

-- These stand for a sum in which a NULL counts 0, so they are not strict.
CREATE FUNCTION gpu_text_rank(record, gpu_query) RETURNS double precision
	AS 'MODULE_PATHNAME', 'gx_text_unbound' LANGUAGE c STABLE PARALLEL RESTRICTED COST 100
	SUPPORT gpu_text_rank_support;
CREATE OPERATOR <#> (LEFTARG = record, RIGHTARG = gpu_query, FUNCTION = gpu_text_rank);
COMMENT ON FUNCTION gpu_text_rank(record, gpu_query) IS 'implementation of the <#> operator';
COMMENT ON OPERATOR <#> (record, gpu_query) IS 'minus the sum of the columns'' BM25 scores';

CREATE FUNCTION gpu_text_rank(record, text) RETURNS double precision
	AS 'MODULE_PATHNAME', 'gx_text_unbound' LANGUAGE c STABLE PARALLEL RESTRICTED COST 100
	SUPPORT gpu_text_rank_support;
CREATE OPERATOR <#> (LEFTARG = record, RIGHTARG = text, FUNCTION = gpu_text_rank);
COMMENT ON FUNCTION gpu_text_rank(record, text) IS 'implementation of the <#> operator';
COMMENT ON OPERATOR <#> (record, text) IS 'minus the sum of the columns'' BM25 scores';

CREATE FUNCTION gpu_text_rank(record, tsquery) RETURNS double precision
	AS 'MODULE_PATHNAME', 'gx_text_unbound' LANGUAGE c STABLE PARALLEL RESTRICTED COST 100
	SUPPORT gpu_text_rank_support;
CREATE OPERATOR <#> (LEFTARG = record, RIGHTARG = tsquery, FUNCTION = gpu_text_rank);
COMMENT ON FUNCTION gpu_text_rank(record, tsquery) IS 'implementation of the <#> operator';
COMMENT ON OPERATOR <#> (record, tsquery) IS 'minus the sum of the columns'' BM25 scores';

CREATE FUNCTION gpu_text_rank(tsvector, gpu_query) RETURNS double precision
	AS 'MODULE_PATHNAME', 'gx_text_rank' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 100
	SUPPORT gpu_text_rank_support;
CREATE OPERATOR <#> (LEFTARG = tsvector, RIGHTARG = gpu_query, FUNCTION = gpu_text_rank);
COMMENT ON FUNCTION gpu_text_rank(tsvector, gpu_query) IS 'implementation of the <#> operator';
COMMENT ON OPERATOR <#> (tsvector, gpu_query) IS 'minus the BM25 score';

CREATE FUNCTION gpu_text_rank(tsvector, text) RETURNS double precision
	AS 'MODULE_PATHNAME', 'gx_text_unbound' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 100
	SUPPORT gpu_text_rank_support;
CREATE OPERATOR <#> (LEFTARG = tsvector, RIGHTARG = text, FUNCTION = gpu_text_rank);
COMMENT ON FUNCTION gpu_text_rank(tsvector, text) IS 'implementation of the <#> operator';
COMMENT ON OPERATOR <#> (tsvector, text) IS 'minus the BM25 score';

CREATE FUNCTION gpu_text_rank(tsvector, tsquery) RETURNS double precision
	AS 'MODULE_PATHNAME', 'gx_text_unbound' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 100
	SUPPORT gpu_text_rank_support;
CREATE OPERATOR <#> (LEFTARG = tsvector, RIGHTARG = tsquery, FUNCTION = gpu_text_rank);
COMMENT ON FUNCTION gpu_text_rank(tsvector, tsquery) IS 'implementation of the <#> operator';
COMMENT ON OPERATOR <#> (tsvector, tsquery) IS 'minus the BM25 score';

CREATE OPERATOR CLASS gpu_text_array_ops FOR TYPE text[] USING gpu AS
	OPERATOR 1 @@@ (text[], gpu_query),
	FUNCTION 1 gpu_text_class(internal),
	FUNCTION 2 gpu_text_options(internal);
