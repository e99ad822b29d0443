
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
