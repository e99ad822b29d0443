
-- The engine: its state, its cache, and loading an index into it.

CREATE FUNCTION gpu_index_engine_status(
	OUT engine_pid integer,
	OUT device text,
	OUT memory_limit bigint,
	OUT memory_used bigint,
	OUT memory_peak bigint,
	OUT host_memory_used bigint,
	OUT gpu_queries bigint,
	OUT gpu_batches bigint,
	OUT cpu_queries bigint,
	OUT restarts bigint,
	OUT last_error text,
	OUT no_gpu_reason text)
AS 'MODULE_PATHNAME', 'gx_engine_status' LANGUAGE C PARALLEL SAFE;
COMMENT ON FUNCTION gpu_index_engine_status IS 'the row behind the view gpu_index_status';

CREATE VIEW gpu_index_status AS SELECT * FROM gpu_index_engine_status();
COMMENT ON VIEW gpu_index_status IS 'the engine''s process, device, memory and query counts';

CREATE FUNCTION gpu_index_engine_cache(
	OUT index regclass,
	OUT kind text,
	OUT device_bytes bigint,
	OUT host_bytes bigint,
	OUT migrated_bytes bigint,
	OUT zero_copy_bytes bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'gx_engine_cache' LANGUAGE C PARALLEL SAFE;
COMMENT ON FUNCTION gpu_index_engine_cache IS 'the entries behind the view gpu_index_resident';

CREATE VIEW gpu_index_resident AS
SELECT index,
	   kind,
	   pg_catalog.count(*) AS entries,
	   pg_catalog.sum(device_bytes)::bigint AS device_bytes,
	   pg_catalog.sum(host_bytes)::bigint AS host_bytes,
	   pg_catalog.sum(migrated_bytes)::bigint AS migrated_bytes,
	   pg_catalog.sum(zero_copy_bytes)::bigint AS zero_copy_bytes
  FROM gpu_index_engine_cache()
 GROUP BY index, kind;
COMMENT ON VIEW gpu_index_resident IS 'what the engine has cached for this database, and where';

GRANT SELECT ON gpu_index_status, gpu_index_resident TO PUBLIC;

CREATE FUNCTION gpu_prewarm(index regclass) RETURNS bigint
AS 'MODULE_PATHNAME', 'gx_prewarm' LANGUAGE C STRICT;
COMMENT ON FUNCTION gpu_prewarm IS 'loads an index into the engine now, and returns its size in bytes';
