
-- Upkeep of indexes of either access method.

CREATE FUNCTION gpu_index_check(index regclass) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION gpu_index_check(regclass) IS
    'verify an index against its table; returns true or raises an error';

CREATE FUNCTION gpu_index_segments(index regclass)
    RETURNS TABLE (leaf regclass, pending boolean, rows bigint, dead_rows bigint, bytes bigint)
    AS 'MODULE_PATHNAME' LANGUAGE c STRICT PARALLEL RESTRICTED ROWS 10;
COMMENT ON FUNCTION gpu_index_segments(regclass) IS
    'list the segments of an index, those of its pending log included';
