# An index under steady churn stops growing, and a full disk fails only the statement.
use strict;
use warnings;

use GpuIndex::Test qw(new_node scale);
use List::Util qw(min);
use PostgreSQL::Test::Utils;
use Test::More;

# WAL files are small, so that a limit on the size of files stops only the index.
# Without workers each statement does its own merges, so that no size depends on timing.
my $node = new_node(
	'space',
	extra => [ '--encoding=UTF8', '--locale=C.UTF-8', '--wal-segsize=1' ],
	conf => "autovacuum = off\ngpu_index.pending_limit = 64kB\nlog_checkpoints = off\nmax_worker_processes = 0");

# The indexes are on expressions, and far larger than their tables.
$node->safe_psql('postgres', <<'END');
CREATE FUNCTION wide(n int, glue text) RETURNS text IMMUTABLE LANGUAGE sql
    RETURN (SELECT string_agg('x' || abs(hashint4(n * 20 + k)), glue) FROM generate_series(1, 20) k);
END
my %definitions = (
	gpu => "(wide(n, ' ')) WITH (config = 'simple')",
	gpu_graph => "(wide(n, ''), wide(-n, ''))");

sub query
{
	return $node->safe_psql('postgres', shift);
}

sub test_churn
{
	my ($method) = @_;
	my $round = "UPDATE churn SET n = n + 2000; VACUUM churn;\n";
	my $size = "SELECT pg_relation_size('churn_index')";

	query(<<"END");
CREATE TABLE churn AS SELECT n FROM generate_series(1, 2000) n;
CREATE INDEX churn_index ON churn USING $method $definitions{$method};
END
	my $settled = query($round x 6 . $size);
	cmp_ok(query($round x (5 * min(scale(), 20)) . $size),
		'<=', 1.1 * $settled, "$method: steady churn stops growing");

	query(<<'END');
TRUNCATE churn;
SET gpu_index.pending_limit = '1kB';
INSERT INTO churn SELECT generate_series(1, 3000);
END
	my ($segments, $bytes) =
	  split /\|/, query("SELECT count(*), sum(bytes) FROM gpu_index_segments('churn_index')");
	cmp_ok($segments, '<=', 20, "$method: segments stay few without VACUUM");
	cmp_ok(query($size), '<=', 2.5 * $bytes + 2**21, "$method: one transaction reuses its blocks");
	is(query("SELECT gpu_index_check('churn_index'); DROP TABLE churn"), 't', "$method: check");
	return;
}

# The size of an index after a load in one transaction, with something done between its statements.
sub size_after_load
{
	my ($method, $meanwhile) = @_;
	my $loader = $node->background_psql('postgres');

	query("CREATE TABLE loaded (n int); CREATE INDEX loaded_index ON loaded USING $method $definitions{$method}");
	$loader->query_safe("BEGIN; SET gpu_index.pending_limit = '16kB'");
	for my $step (0 .. 59)
	{
		$meanwhile->();
		$loader->query_safe("INSERT INTO loaded SELECT $step * 50 + n FROM generate_series(1, 50) n");
	}
	my $size = $loader->query_safe("COMMIT; SELECT pg_relation_size('loaded_index')");
	$loader->quit;
	return $size;
}

sub test_readers
{
	my ($method) = @_;
	my $alone = size_after_load($method, sub { });
	my ($reader, $stranger) = map { $node->background_psql($_) } qw(postgres template1);
	my $snapshot = 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1';

	query('DROP TABLE loaded');
	$stranger->query_safe($snapshot);
	is(size_after_load($method, sub { }), $alone, "$method: another database's snapshot costs no space");
	$stranger->quit;

	# At each moment some snapshot is as old as the load, but none lasts.
	query('DROP TABLE loaded');
	$reader->query_safe($snapshot);
	cmp_ok(size_after_load($method, sub { $reader->query_safe("COMMIT; $snapshot") }),
		'<=', 1.1 * $alone, "$method: nor do short queries beside a load");

	$reader->query_safe('COMMIT');
	query('DROP TABLE loaded');
	$reader->query_safe($snapshot);
	cmp_ok(size_after_load($method, sub { }), '>', 1.3 * $alone, "$method: a long one keeps its blocks");
	$reader->quit;
	query('DROP TABLE loaded');
	return;
}

sub test_small_table
{
	my ($method) = @_;
	my $size = "SELECT pg_relation_size('small_index');";
	my ($built, $churned, $sound) = split /\n/, query(<<"END");
CREATE TABLE small AS SELECT n FROM generate_series(1, 200) n;
CREATE INDEX small_index ON small USING $method $definitions{$method};
$size
@{[ "UPDATE small SET n = n + 200; VACUUM small;\n" x 50 ]}
$size
SELECT gpu_index_check('small_index');
DROP TABLE small;
END

	# Its rows lie in the log, in the old segment and in the new, and in a merge of both.
	cmp_ok($churned, '<=', 5 * $built, "$method: the log of a small table stays small");
	is($sound, 't', "$method: and sound");
	return;
}

# VACUUM's count of the index's pages that are neither free nor parked.
sub pages_in_use
{
	my (undef, undef, $report) = $node->psql('postgres', 'VACUUM (VERBOSE) filling');
	my ($total, $unused) = $report =~ /"filling_index": pages: (\d+) in total, .* (\d+) currently deleted/
	  or die $report;

	return $total - $unused;
}

sub test_full_disk
{
	my ($method) = @_;
	my $session = $node->background_psql('postgres', on_error_stop => 0);
	my $pid = $session->query_safe('SELECT pg_backend_pid()');
	my $fails = sub {
		my ($statement, $problem, $name) = @_;

		$session->query($statement);
		like($session->{stderr}, $problem, "$method: $name fails cleanly");
		$session->{stderr} = '';
	};
	my $full = qr/ERROR: .*could not (extend|write)/;

	query(<<"END");
CREATE TABLE filling AS SELECT n FROM generate_series(1, 1000) n;
CREATE INDEX filling_index ON filling USING $method $definitions{$method};
END
	system_or_bail('prlimit', "--pid=$pid", '--fsize=2000000:');
	$fails->('INSERT INTO filling SELECT generate_series(1001, 12000)', $full, 'an insert');
	is(query("SELECT gpu_index_check('filling_index')"), 't', "$method: the index is sound");

	query('INSERT INTO filling SELECT generate_series(1001, 12000)');
	$fails->('REINDEX INDEX filling_index', $full, 'a build');

	# VACUUM gets part of the way through rewriting the index's one segment.
	my $size = query(<<'END');
REINDEX INDEX filling_index;
DELETE FROM filling WHERE n % 4 = 0;
SELECT pg_relation_size('filling_index');
END
	system_or_bail('prlimit', "--pid=$pid", '--fsize=' . ($size + 1_200_000) . ':');
	$fails->('VACUUM filling', $full, 'a merge');
	system_or_bail('prlimit', "--pid=$pid", '--fsize=unlimited:');
	cmp_ok(query("SELECT pg_relation_size('filling_index')"), '>', $size + 500_000,
		"$method: and leaves orphans");

	$session->query_safe("SET temp_file_limit = 0; SET maintenance_work_mem = '1MB'");
	$fails->('VACUUM filling', qr/ERROR: .*temp_file_limit/, 'a merge through files');
	is($session->query_safe("RESET ALL; SELECT gpu_index_check('filling_index')"),
		't', "$method: the session goes on");
	$session->quit;

	query('DELETE FROM filling');
	is(pages_in_use(), 2, "$method: VACUUM reclaims all but the metapage and the space map");
	query('DROP TABLE filling');
	return;
}

for my $method (sort keys %definitions)
{
	test_churn($method);
	test_readers($method);
	test_small_table($method);
	test_full_disk($method);
}

# Merges that fail leave the manifest full, and a row too large for the log must then make room.
is(query(<<'END'), "64\nt", 'a large row enters an index whose manifest is full');
CREATE FUNCTION words(seed int, n int) RETURNS text[] LANGUAGE sql
    RETURN (SELECT array_agg(repeat(md5(seed || '.' || i), 30)) FROM generate_series(1, n) i);
CREATE TABLE crowded AS SELECT words(0, 2300);
CREATE INDEX crowded_index ON crowded USING gpu (words);
SET maintenance_work_mem = '1MB';
SET temp_file_limit = 0;
DO $$
BEGIN
    FOR i IN 1..200 LOOP
        EXIT WHEN (SELECT count(*) FROM gpu_index_segments('crowded_index')) = 64;
        BEGIN
            INSERT INTO crowded VALUES (words(i, 320));
        EXCEPTION WHEN configuration_limit_exceeded THEN
            NULL;
        END;
    END LOOP;
END $$;
RESET ALL;
SELECT count(*) FROM gpu_index_segments('crowded_index');
INSERT INTO crowded VALUES (words(-1, 320));
VACUUM (INDEX_CLEANUP on) crowded;
SELECT gpu_index_check('crowded_index');
END
unlike(slurp_file($node->logfile), qr/PANIC|terminated by signal/, 'the server never stopped');

done_testing();
