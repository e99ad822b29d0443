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

my $writers =
  start_writers($node, seed(), 3, qw(commit rollback savepoint own_rows prepare vacuum slow_vacuum check reindex));
my ($compared, $errors) =
  compare_concurrently($node, seed(), max(2, min(24, processors() - 3)), $wanted);
is(stop_writers($writers), '', 'no writer fails');

is($errors, '', 'no answer differs');
cmp_ok($compared, '>=', $wanted, "$wanted answers are compared");
isnt($node->safe_psql('postgres', $state), $before, 'the writers ran');
is(verify($node), 'ok', 'the indexes agree with their tables at the end');

done_testing();
