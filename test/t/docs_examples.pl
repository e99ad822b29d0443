# Runs every SQL example of the manual, each page in a database of its own.
use strict;
use warnings;

use File::Basename qw(basename);
use GpuIndex::Test qw(new_node);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_node('docs');
my $source = $ENV{GPU_INDEX_SOURCE};

for my $page ("$source/README.md", glob "$source/docs/*.md")
{
	my $name = basename($page, '.md');
	my $examples = join "\n", slurp_file($page) =~ /^```sql\n(.*?)^```$/gms;
	next if $examples eq '';

	$node->safe_psql('postgres', qq{CREATE DATABASE "$name"});
	$examples = "CREATE EXTENSION gpu_index;\n$examples"
	  if $examples !~ /CREATE EXTENSION (IF NOT EXISTS )?gpu_index/;
	my ($status, undef, $errors) = $node->psql($name, $examples);
	is($status, 0, "the examples of $name.md run") or diag $errors;
}

done_testing();
