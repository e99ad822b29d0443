# Runs every SQL example of the manual, each page in a database of its own, and checks the results
# that they state. A comment "-- Result: 1, a; 2, b" after a statement states two rows of two
# columns. Their order counts if the statement has an ORDER BY, and a number counts to as many
# decimals as it shows.
use strict;
use warnings;

use File::Basename qw(basename);
use GpuIndex::Test qw(new_node);
use PostgreSQL::Test::Utils;
use Test::More;

my $MARK = 'end of statement';
my $node = new_node('docs');
my $source = $ENV{GPU_INDEX_SOURCE};
my $has_pgvector =
  $node->safe_psql('postgres', q{SELECT count(*) FROM pg_available_extensions WHERE name = 'vector'});

# Rounds each number of some rows to the most decimals that the stated ones show.
sub rounded_like
{
	my ($rows, $stated) = @_;
	my ($decimals) = sort { $b <=> $a } 0, map { length } $stated =~ /\d\.(\d+)/g;

	return $rows =~ s/(-?\d+\.\d+)/sprintf('%.*f', $decimals, $1) + 0/ger;
}

sub check_result
{
	my ($page, $statement, $stated, $output) = @_;
	my @found = split /\n/, rounded_like($output =~ s/\|/, /gr, $stated);
	my @wanted = split /; /, rounded_like($stated, $stated);

	if ($statement !~ /ORDER BY/)
	{
		@found = sort @found;
		@wanted = sort @wanted;
	}
	is_deeply(\@found, \@wanted, "$page: $stated") or diag $statement, 'gives ', join '; ', @found;
	return;
}

for my $page ("$source/README.md", glob "$source/docs/*.md")
{
	my $name = basename($page);
	my $examples = join "\n", slurp_file($page) =~ /^```sql\n(.*?)^```$/gms;
	my ($script, @statements);
	next if $examples eq '' || ($examples =~ /CREATE EXTENSION gpu_index_vector/ && !$has_pgvector);

	$examples = "CREATE EXTENSION gpu_index;\n$examples"
	  if $examples !~ /CREATE EXTENSION (IF NOT EXISTS )?gpu_index/;
	while ($examples =~ /\G(.*?;)(?:\s+-- Result: ([^\n]*)| *(?:--[^\n]*)?$)/gms)
	{
		push @statements, [ $1, $2 ];
		$script .= "$1\n\\echo $MARK\n";
	}
	is(scalar(grep { defined $_->[1] } @statements), scalar(() = $examples =~ /-- Result:/g),
		"each result in $name follows a statement");

	$node->safe_psql('postgres', qq{CREATE DATABASE "$name"});
	my ($status, $output, $errors) = $node->psql($name, $script);
	my @outputs = split /^$MARK\n?/m, $output, -1;
	is($status, 0, "the examples of $name run") or diag $errors and next;
	for my $i (grep { defined $statements[$_][1] } keys @statements)
	{
		check_result($name, @{ $statements[$i] }, $outputs[$i]);
	}
}

done_testing();
