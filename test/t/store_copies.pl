# Dumps, template databases and logical replication keep working indexes.
use strict;
use warnings;

use GpuIndex::Test qw(new_node seed);
use GpuIndex::Workload qw(create_tables verify $SETTINGS);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_node('origin', allows_streaming => 'logical', conf => $SETTINGS);
my $changes = 'DO $$ BEGIN FOR s IN 1 .. 50 LOOP CALL change(s); END LOOP; END $$';

create_tables($node, seed());
$node->safe_psql('postgres', <<"END");
$changes;
CREATE VIEW matching AS SELECT id FROM docs WHERE body @@@ 'w1 -w2';
CREATE VIEW best AS SELECT id FROM docs ORDER BY body <#> 'w3 w4', id LIMIT 5;
CREATE VIEW named AS SELECT id FROM docs WHERE body @@@ gpu_query('public.docs_body', 'w5');
CREATE VIEW listed AS SELECT ids FROM gpu_postings('docs_body', '{w6}');
CREATE VIEW searched AS SELECT id FROM gpu_search('docs_body', '{w7}', 5000);
CREATE VIEW triangles AS SELECT * FROM gpu_match('edges', '(a)->(b)->(c)->(a)') AS m(a bigint, b bigint);
CREATE MATERIALIZED VIEW kept AS SELECT id FROM docs WHERE body @@@ 'w8';
VACUUM (INDEX_CLEANUP on) docs;
END

my $views = join ' UNION ALL ',
  map { "SELECT answer('TABLE $_')" } qw(matching best named listed searched triangles kept);
my $expected = $node->safe_psql('postgres', $views);

for my $format (qw(plain custom))
{
	my $file = $node->basedir . "/$format.dump";
	my $target = $node->connstr($format);

	$node->safe_psql('postgres', "CREATE DATABASE $format");
	command_ok([ 'pg_dump', "--format=$format", "--file=$file", $node->connstr('postgres') ],
		"$format dump");
	command_ok(
		$format eq 'plain'
		? [ 'psql', '-X', '--set=ON_ERROR_STOP=1', "--file=$file", $target ]
		: [ 'pg_restore', '--exit-on-error', '--jobs=2', "--dbname=$target", $file ],
		"$format restore");
	is(verify($node, $format), 'ok', "$format: the indexes work");
	is($node->safe_psql($format, $views), $expected, "$format: the views give the same rows");
}

# Two databases go on from the same pending log, with records of the same size, in one engine.
$node->safe_psql('postgres', 'CREATE DATABASE twin TEMPLATE plain');
my %word = (plain => 'aaa', twin => 'bbb');
my %vertex = (plain => 1001, twin => 1002);
for my $database (sort keys %word)
{
	is( $node->safe_psql($database, <<"END"), '1|1', "$database sees its own new rows");
INSERT INTO docs (body) VALUES ('doc $word{$database}');
INSERT INTO edges VALUES (0, $vertex{$database}, 1);
SELECT (SELECT cardinality(ids) FROM gpu_postings('docs_body', '{$word{$database}}')),
       gpu_count('edges', '(a)->(b)', bind => '{"a": $vertex{$database}}');
END
}

$node->safe_psql('plain', "SELECT gpu_prewarm('edges_graph')");
$node->safe_psql('postgres', 'CREATE DATABASE unread TEMPLATE plain');
is($node->safe_psql('unread', 'SELECT count(*) FROM gpu_index_resident'),
	0, 'the cache does not show the same index in another database');

my $subscriber = new_node('subscriber', conf => $SETTINGS);
my $origin = $node->connstr('postgres');
my $contents = "SELECT answer('TABLE docs'), answer('TABLE edges')";

create_tables($subscriber, seed());
$node->safe_psql('postgres',
	'ALTER TABLE edges REPLICA IDENTITY FULL; CREATE PUBLICATION changes FOR TABLE docs, edges');
$subscriber->safe_psql('postgres', <<"END");
TRUNCATE docs, edges;
ALTER TABLE edges REPLICA IDENTITY FULL;
CREATE SUBSCRIPTION changes CONNECTION \$\$$origin\$\$ PUBLICATION changes;
END
$subscriber->wait_for_subscription_sync($node, 'changes');
$node->safe_psql('postgres', $changes);
$node->wait_for_catchup('changes');
is( $subscriber->safe_psql('postgres', $contents),
	$node->safe_psql('postgres', $contents),
	'a subscriber applies changes to indexed tables');
is(verify($subscriber), 'ok', 'and its indexes work');

done_testing();
