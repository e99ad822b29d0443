-- The settings, and the views of an engine that starts on first use.
SELECT engine_pid > 0 AS running FROM gpu_index_status;
SELECT name, boot_val, context FROM pg_settings
 WHERE name IN ('gpu_index.device', 'gpu_index.access_mode', 'gpu_index.memory_limit')
 ORDER BY name;

\set VERBOSITY terse
SET gpu_index.device = 'tpu';
SET gpu_index.access_mode = 'managed';
SET gpu_index.memory_limit = '1GB';
ALTER SYSTEM SET gpu_index.memory_limit = '31MB';

-- Every function and view explains itself.
SELECT pg_describe_object(classid, objid, 0) AS undocumented
  FROM pg_depend
 WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'gpu_index')
   AND classid IN ('pg_proc'::regclass, 'pg_class'::regclass)
   AND NOT EXISTS (SELECT FROM pg_description WHERE objoid = objid AND classoid = classid)
   AND NOT EXISTS (SELECT FROM pg_class WHERE oid = objid AND relkind = 'c');
