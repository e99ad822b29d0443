# Indexes of two databases, each larger than gpu_index.memory_limit, share a GPU.
use strict;
use warnings;

use GpuIndex::Test qw(new_node device eventually);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => 'needs a GPU' if device() ne 'gpu';

my $node = new_node('memory', conf => "gpu_index.memory_limit = 32MB\nmax_wal_size = 4GB");

sub graphs { my ($query) = @_; return $node->safe_psql('postgres', $query); }
sub texts { my ($query) = @_; return $node->safe_psql('texts', $query); }

# The data cannot shrink for the emulator, since it must exceed the lowest limit. The queries do.
my $emulated = graphs('SELECT device FROM gpu_index_status') =~ /Emulated/;
my $query_step = $emulated ? 400 : 20;

# Vertices lie scrambled on a ring, each linked to the next twelve: 66 triangles to a vertex.
my $vertices = 600_011;
my $triangles = 66 * $vertices;
graphs(<<"SQL");
CREATE UNLOGGED TABLE edges AS
SELECT i * 7919 % $vertices AS src, (i + d) * 7919 % $vertices AS dst
  FROM generate_series(1::bigint, $vertices) i, generate_series(1, 12) d;
CREATE UNLOGGED TABLE labels AS
SELECT i * 7919 % $vertices AS id, CASE WHEN i <= 600000 THEN i % 1000 END AS label
  FROM generate_series(1::bigint, $vertices) i;
CREATE INDEX edges_graph ON edges USING gpu_graph (src, dst);
CREATE INDEX ON labels USING gpu_graph (id, label);
VACUUM ANALYZE;
CREATE DATABASE texts;
SQL

my $words = join ', ', map { "'w' || (hashint4(i * 32 + $_) % 20000 + 20000)" } 1 .. 24;
texts(<<"SQL");
CREATE EXTENSION gpu_index;
CREATE UNLOGGED TABLE docs AS SELECT i AS id, concat_ws(' ', $words) AS body FROM generate_series(1, 500000) i;
CREATE INDEX docs_body ON docs USING gpu (body) INCLUDE (id) WITH (config = 'simple');
VACUUM ANALYZE;
SQL

my $whole = q{SELECT gpu_count('edges', '(a)-(b)-(c)-(a)', mode => 'subgraphs')};
my $bound = q{SELECT gpu_count('edges', '(a)-(b)-(c)-(a)', bind => '{"a": 42}')};
my $search = q{SELECT id FROM docs ORDER BY body <#> 'w17 w30017 w2500', id LIMIT 10};
my $batch = <<"SQL";
SELECT sum(query_no * score::numeric)
  FROM gpu_search('docs_body', ARRAY(SELECT format('w%s w%s', i, 39999 - i) FROM generate_series(1, 39000, $query_step) i), 5)
SQL

# 600 pairs of neighbours on the ring have these labels, and each pair has 22 common neighbours.
sub selective
{
	my ($label) = @_;
	my $next = $label + 1;
	return "SELECT gpu_count('edges', '(a:$label)-(b:$next)-(c)-(a)', vertices => 'labels')";
}

# The bytes that EXPLAIN ANALYZE reports as migrated and as read zero-copy.
sub traffic
{
	my ($mode, $query) = @_;
	my $plan = texts("SET gpu_index.access_mode = $mode; EXPLAIN ANALYZE $query");
	return map { $plan =~ /$_: (\d+) bytes/ ? $1 : 0 } 'Migrated', 'Read Zero-Copy';
}

my ($migrated, $in_place) = traffic('zero_copy', $search);
ok($migrated == 0 && $in_place > 0, 'zero_copy migrates nothing');
cmp_ok($in_place, '<', 1 << 20, 'one search reads only its own lists');
($migrated, $in_place) = traffic('migrate', $search);
cmp_ok($migrated, '>=', 1 << 20, 'migrate moves whole partitions');
is(texts('SELECT sum(migrated_bytes) > 0 AND sum(zero_copy_bytes) > 0 FROM gpu_index_resident'),
	't', 'the view shows both kinds of traffic');

my $only_migrated = 'SELECT sum(migrated_bytes) > 0, sum(zero_copy_bytes) FROM gpu_index_resident';
is(graphs('SET gpu_index.access_mode = migrate; ' . selective(1) . "; $only_migrated"),
	"13200\nt|0", 'migrate cuts a step that reads more partitions than fit');

my $found = texts("SET gpu_index.device = cpu; $search; $batch");
for my $mode (qw(zero_copy migrate hybrid))
{
	my $setting = "SET gpu_index.access_mode = $mode";
	is(graphs("$setting; $whole"), $triangles, "a whole count in $mode") if !$emulated || $mode eq 'hybrid';
	is(graphs("$setting; $bound; " . selective(1)), "396\n13200", "patterns in $mode");
	is(texts("$setting; $search; $batch"), $found, "searches in $mode");
}

# A rebuilt structure would start its count of traffic anew.
my $read = q{SELECT sum(zero_copy_bytes) FROM gpu_index_resident WHERE index = 'edges_graph'::regclass};
my @answers = split /\n/,
  graphs(join ';', 'SET gpu_index.access_mode = zero_copy', map { (selective($_), $read) } 10 .. 19);
my @totals = @answers[ grep { $_ % 2 } 0 .. $#answers ];
is_deeply([ grep { $totals[$_] <= $totals[ $_ - 1 ] } 1 .. $#totals ],
	[], 'patterns with new labels do not evict the adjacency that they read');

my $script = $node->basedir . '/patterns.sql';
append_to_file($script,
	"\\set label random(1, 900)\n"
	  . q{SELECT 1 / (gpu_count('edges', format('(a:%s)-(b:%s)-(c)-(a)', :label, :label + 1), }
	  . "vertices => 'labels') = 13200)::int;\n"
	  . ($emulated ? '' : "SELECT 1 / (($whole) = $triangles)::int;\n"));
my $patterns = IPC::Run::start([ qw(pgbench -n -c 4 -t 3 -f), $script, $node->connstr('postgres') ],
	'>', \my $report, '2>&1');
is(texts("$search; $batch"), $found, 'searches are right while patterns compete for memory') for 1 .. 3;
ok($patterns->finish, 'and so are the patterns') or diag $report;
is(graphs('SELECT memory_peak <= 32 << 20, restarts FROM gpu_index_status'), 't|0', 'the limit held');

graphs('DROP INDEX edges_graph, labels_id_label_idx');
graphs('DROP DATABASE texts');
ok(eventually(sub { graphs('SELECT host_memory_used FROM gpu_index_status') == 0 }),
	'what was dropped gives back its host memory');

done_testing();
