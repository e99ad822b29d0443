# Readers compare index answers with plain SQL while every kind of writer runs.
use strict;
use warnings;

use GpuIndex::Test qw(new_node scale seed);
use GpuIndex::Workload
  qw(create_tables start_writers stop_writers compare_concurrently verify processors $SETTINGS);
use List::Util qw(max min);
use Test::More;

my $node = new_node('concurrency', conf => $SETTINGS);
my $wanted = 1000 * scale();
my $state = "SELECT (SELECT max(id) FROM docs), 'docs_body'::regclass::oid";

create_tables($node, seed());
my $before = $node->safe_psql('postgres', $state);

my $writers = start_writers($node, seed(), 3,
	qw(commit asynchronous rollback savepoint own_rows prepare vacuum slow_vacuum check reindex));
my ($compared, $errors) =
  compare_concurrently($node, seed(), max(2, min(24, processors() - 3)), $wanted);
is(stop_writers($writers), '', 'no writer fails');

is($errors, '', 'no answer differs');
cmp_ok($compared, '>=', $wanted, "$wanted answers are compared");
isnt($node->safe_psql('postgres', $state), $before, 'the writers ran');
is(verify($node), 'ok', 'the indexes agree with their tables at the end');

# Inserts want to merge a segment while a throttled VACUUM is writing its tombstones.
$node->safe_psql('postgres', <<'END');
CREATE TABLE slow WITH (autovacuum_enabled = off) AS SELECT n, n + 1 AS next FROM generate_series(1, 100) n;
CREATE INDEX slow_graph ON slow USING gpu_graph (n, next);
DELETE FROM slow WHERE n <= 10;
END
my $vacuum = $node->background_psql('postgres');
$vacuum->query_until(qr/started/, <<'END');
SET vacuum_cost_delay = 50;
SET vacuum_cost_limit = 1;
\echo started
VACUUM slow;
END
$node->poll_query_until('postgres', <<'END');
SELECT EXISTS (SELECT FROM pg_locks WHERE relation = 'slow_graph'::regclass AND page > 1)
    OR last_vacuum IS NOT NULL FROM pg_stat_user_tables WHERE relname = 'slow'
END
$node->safe_psql('postgres', 'INSERT INTO slow SELECT n, n + 1 FROM generate_series(101, 600) n');
is($vacuum->query_safe("SELECT gpu_index_check('slow_graph'), gpu_count('slow', '(a)->(b)')"),
	't|590', 'merges keep clear of VACUUM');
$vacuum->quit;

# Functions on a partitioned table work while its partitions' indexes are replaced.
$node->safe_psql('postgres', <<'END');
CREATE TABLE spread (src int, dst int) PARTITION BY HASH (src);
SELECT format('CREATE TABLE spread%s PARTITION OF spread FOR VALUES WITH (MODULUS 30, REMAINDER %1$s)', n)
  FROM generate_series(0, 29) n \gexec
INSERT INTO spread SELECT n, n + 1 FROM generate_series(1, 300) n;
CREATE INDEX spread_graph ON spread USING gpu_graph (src, dst);
END
$node->pgbench(
	'--no-vacuum --client=4 --time=3',
	0, [], [qr/^$/],
	'counts during REINDEX CONCURRENTLY of partitions',
	{   spread_reindex => <<'END' });
\if :client_id = 0
REINDEX INDEX CONCURRENTLY spread_graph;
\else
SELECT 1 / (gpu_count('spread', '(a)->(b)') = 300)::int;
\endif
END

done_testing();
