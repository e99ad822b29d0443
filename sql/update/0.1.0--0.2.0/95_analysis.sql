
-- Keeps the config option of each gpu index naming the configuration that the index was made with.

CREATE FUNCTION gpu_follow_configs() RETURNS event_trigger
	AS 'MODULE_PATHNAME', 'gx_follow_configs' LANGUAGE c;
CREATE EVENT TRIGGER gpu_follow_configs ON ddl_command_end
	WHEN TAG IN ('CREATE TEXT SEARCH CONFIGURATION', 'ALTER TEXT SEARCH CONFIGURATION',
		'ALTER SCHEMA', 'ALTER EXTENSION')
	EXECUTE FUNCTION gpu_follow_configs();
ALTER EVENT TRIGGER gpu_follow_configs ENABLE ALWAYS;

COMMENT ON FUNCTION gpu_follow_configs IS 'function of the event trigger gpu_follow_configs';
COMMENT ON EVENT TRIGGER gpu_follow_configs IS
	'keeps the config options of gpu indexes true when configurations are renamed';

-- Fires the trigger, for the configurations that have been renamed before now.
CREATE TEXT SEARCH CONFIGURATION gpu_index_update (PARSER = pg_catalog.default);
DROP TEXT SEARCH CONFIGURATION gpu_index_update;

-- An index of format 1 does not say how its text was analyzed. A check finds out, and records it.
DO $$
DECLARE
	index pg_catalog.regclass;
BEGIN
	FOR index IN
		SELECT DISTINCT c.oid
		FROM pg_catalog.pg_class c
			JOIN pg_catalog.pg_index i ON i.indexrelid = c.oid
			JOIN pg_catalog.pg_opclass o ON o.oid = ANY (i.indclass)
		WHERE c.relkind = 'i' AND c.relpersistence <> 't' AND i.indisvalid
			AND o.opcname IN ('gpu_text_ops', 'gpu_trgm_ops', 'gpu_array_ops')
			AND 0 <> ANY (i.indcollation)
	LOOP
		-- A Citus table's own index is never read, and each worker updates its shards.
		IF pg_catalog.to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL THEN
			CONTINUE WHEN EXISTS (
				SELECT FROM pg_catalog.pg_dist_partition JOIN pg_catalog.pg_index ON indrelid = logicalrelid
				WHERE indexrelid = index);
		END IF;
		BEGIN
			PERFORM @extschema@.gpu_index_check(index);
			-- The rollback releases the index's locks, and leaves the record.
			RAISE SQLSTATE 'P0003';
		EXCEPTION
			WHEN SQLSTATE 'P0003' THEN
				NULL;
			WHEN OTHERS THEN
				RAISE WARNING 'could not confirm that index % agrees with its table: %', index, SQLERRM
					USING HINT = 'Please REINDEX it.';
		END;
	END LOOP;
END $$;
