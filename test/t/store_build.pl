# Builds that get fewer workers than planned or lose one midway, and where their temporary files go.
use strict;
use warnings;

use GpuIndex::Test qw(new_node);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = new_node('main', conf => <<'END');
autovacuum = off
allow_in_place_tablespaces = on
log_temp_files = 0
max_parallel_maintenance_workers = 4
END

$node->safe_psql('postgres', <<'END');
CREATE TABLESPACE spare LOCATION '';
CREATE TABLE t WITH (parallel_workers = 4) AS
    SELECT n AS id, n + 1 AS next, 'word ' || md5(n::text) || md5(n || 'x') AS body
    FROM generate_series(1, 40000) n;

-- Runs a statement in a worker. The leader waits in its scan until that ends the build.
CREATE FUNCTION in_worker(id int, statement text) RETURNS boolean IMMUTABLE PARALLEL SAFE
LANGUAGE plpgsql AS $$
BEGIN
    IF pg_catalog.pg_backend_pid() <> pg_catalog.current_setting('test.leader')::int THEN
        EXECUTE statement;
    ELSE
        PERFORM pg_catalog.pg_sleep(120);
    END IF;
    RETURN true;
END $$;
END

my $CHECKED = <<'END';
CREATE INDEX words ON t USING gpu (body);
CREATE INDEX edges ON t USING gpu_graph (id, next);
SELECT gpu_index_check('words'), gpu_index_check('edges'), gpu_count('edges', '(a)->(b)->(c)');
DROP INDEX words, edges;
END

for my $setting ('max_parallel_workers = 1', "maintenance_work_mem = '1MB'")
{
	is($node->safe_psql('postgres', "SET $setting; $CHECKED"), 't|t|39999', "a build with $setting");
}

is($node->safe_psql('postgres', <<'END'), "t|1\nt\n1", 'several processes write a large segment, and load it');
CREATE INDEX stripes ON t USING gpu (repeat(body, 3) gpu_trgm_ops);
SELECT gpu_index_check('stripes'), count(*) FROM gpu_index_segments('stripes') WHERE bytes > 8e6;
SET min_parallel_table_scan_size = 0;
SELECT gpu_prewarm('stripes') > 8e6;
SELECT count(*) FROM gpu_fuzzy('stripes', ARRAY(SELECT repeat(body, 3) FROM t WHERE id = 39999), 1)
WHERE distance = 0;
DROP INDEX stripes;
END

my (undef, $checked, $messages) = $node->psql('postgres', <<'END');
CREATE TABLE documents (body text);
ALTER TABLE documents ALTER body SET STORAGE external;
INSERT INTO documents SELECT string_agg(body, ' ') FROM t GROUP BY id / 100;
SET min_parallel_table_scan_size = '1MB';
SET client_min_messages = debug1;
CREATE INDEX long_texts ON documents USING gpu (body);
SELECT gpu_index_check('long_texts'), pg_relation_size('documents') < 1e5;
SHOW min_parallel_table_scan_size;
END
like($messages, qr/building with \d+ workers/, 'a table that is large only in TOAST gets workers');
is($checked, "t|t\n1MB", 'which build it right');

my %failures = (
	'SELECT 1 / 0' => qr/division by zero/,
	'SELECT pg_terminate_backend(pg_backend_pid())' => qr/administrator command/,
	q{SELECT pg_cancel_backend(current_setting('test.leader')::int)} => qr/user request/);
for my $statement (sort keys %failures)
{
	my (undef, undef, $error) = $node->psql('postgres', <<"END");
SELECT set_config('test.leader', pg_backend_pid()::text, false);
CREATE INDEX ON t USING gpu (body) WHERE in_worker(id, \$\$$statement\$\$);
END
	like($error, $failures{$statement}, "a build ends when a worker runs $statement");
}
is( $node->safe_psql('postgres', <<'END'), '0|0', 'and leaves no worker or file');
SELECT (SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'parallel worker'),
    (SELECT count(*) FROM pg_ls_dir('base/pgsql_tmp', true, false));
END

# The tablespaces of the temporary files that some statements make.
sub temporary_places
{
	my ($statements) = @_;
	my $start = -s $node->logfile;

	$node->safe_psql('postgres',
		"SET temp_tablespaces = spare; SET maintenance_work_mem = '1MB'; $statements");
	my %places = map { $_ => 1 } slurp_file($node->logfile, $start) =~ /temporary file: path "(\w+)/g;
	return join ' ', sort keys %places;
}

is(temporary_places('CREATE INDEX ON t USING gpu (body)'),
	'pg_tblspc', 'a build obeys temp_tablespaces');
is(temporary_places('DELETE FROM t WHERE id % 2 = 0; VACUUM t'), 'pg_tblspc', 'so does VACUUM');

done_testing();
