
-- The planner rewrites the text and tsquery forms of both operators into the gpu_query form,
-- which is the only one that runs.

CREATE FUNCTION gpu_text_matches_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_text_matches_support' LANGUAGE c STRICT;
CREATE FUNCTION gpu_text_rank_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_text_rank_support' LANGUAGE c STRICT;
CREATE FUNCTION gpu_text_selectivity(internal, oid, internal, integer) RETURNS double precision
	AS 'MODULE_PATHNAME', 'gx_text_selectivity' LANGUAGE c STABLE STRICT PARALLEL SAFE;

CREATE FUNCTION gpu_text_matches(text, gpu_query) RETURNS boolean
	AS 'MODULE_PATHNAME', 'gx_text_matches' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
CREATE FUNCTION gpu_text_matches(text, text) RETURNS boolean
	AS 'MODULE_PATHNAME', 'gx_text_unbound' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 100
	SUPPORT gpu_text_matches_support;
CREATE FUNCTION gpu_text_matches(text, tsquery) RETURNS boolean
	AS 'MODULE_PATHNAME', 'gx_text_unbound' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 100
	SUPPORT gpu_text_matches_support;

-- Parallel workers would each read statistics at their own instant, so the leader ranks alone.
CREATE FUNCTION gpu_text_rank(text, gpu_query) RETURNS double precision
	AS 'MODULE_PATHNAME', 'gx_text_rank' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 100
	SUPPORT gpu_text_rank_support;
CREATE FUNCTION gpu_text_rank(text, text) RETURNS double precision
	AS 'MODULE_PATHNAME', 'gx_text_unbound' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 100
	SUPPORT gpu_text_rank_support;
CREATE FUNCTION gpu_text_rank(text, tsquery) RETURNS double precision
	AS 'MODULE_PATHNAME', 'gx_text_unbound' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 100
	SUPPORT gpu_text_rank_support;

CREATE OPERATOR @@@ (LEFTARG = text, RIGHTARG = gpu_query, FUNCTION = gpu_text_matches,
	RESTRICT = gpu_text_selectivity, JOIN = pg_catalog.contjoinsel);
CREATE OPERATOR @@@ (LEFTARG = text, RIGHTARG = text, FUNCTION = gpu_text_matches);
CREATE OPERATOR @@@ (LEFTARG = text, RIGHTARG = tsquery, FUNCTION = gpu_text_matches);

CREATE OPERATOR <#> (LEFTARG = text, RIGHTARG = gpu_query, FUNCTION = gpu_text_rank);
CREATE OPERATOR <#> (LEFTARG = text, RIGHTARG = text, FUNCTION = gpu_text_rank);
CREATE OPERATOR <#> (LEFTARG = text, RIGHTARG = tsquery, FUNCTION = gpu_text_rank);

COMMENT ON FUNCTION gpu_text_matches_support IS 'planner support for @@@';
COMMENT ON FUNCTION gpu_text_rank_support IS 'planner support for <#>';
COMMENT ON FUNCTION gpu_text_selectivity IS 'restriction selectivity of @@@';
COMMENT ON FUNCTION gpu_text_matches(text, gpu_query) IS 'implementation of the @@@ operator';
COMMENT ON FUNCTION gpu_text_matches(text, text) IS 'implementation of the @@@ operator';
COMMENT ON FUNCTION gpu_text_matches(text, tsquery) IS 'implementation of the @@@ operator';
COMMENT ON FUNCTION gpu_text_rank(text, gpu_query) IS 'implementation of the <#> operator';
COMMENT ON FUNCTION gpu_text_rank(text, text) IS 'implementation of the <#> operator';
COMMENT ON FUNCTION gpu_text_rank(text, tsquery) IS 'implementation of the <#> operator';
COMMENT ON OPERATOR @@@ (text, gpu_query) IS 'matches the search';
COMMENT ON OPERATOR @@@ (text, text) IS 'matches the search, in websearch syntax';
COMMENT ON OPERATOR @@@ (text, tsquery) IS 'matches the tsquery';
COMMENT ON OPERATOR <#> (text, gpu_query) IS 'minus the BM25 score';
COMMENT ON OPERATOR <#> (text, text) IS 'minus the BM25 score of a search in websearch syntax';
COMMENT ON OPERATOR <#> (text, tsquery) IS 'minus the BM25 score of a tsquery';
