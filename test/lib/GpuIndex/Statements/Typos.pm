# Forms of searches for words as they are spelled. The twin tests each word by a regular expression.
package GpuIndex::Statements::Typos;

use strict;
use warnings;

use GpuIndex::Random qw(chance pick);
use GpuIndex::Statements::Grammar qw(form both some);
use GpuIndex::Statements::Scope qw(column);
use GpuIndex::Statements::Types qw(config);

# None is a stop word.
my @TYPED = qw(cat cats catz runing runn tabels tabl hahs indx indi ind chevax chevau fast w1 jions);

# A word, and those that one edit makes of it.
sub edits
{
	my ($word) = @_;
	my @edits = ("$word.");

	for my $at (0 .. length($word) - 1)
	{
		my ($before, $after) = (substr($word, 0, $at), substr $word, $at);
		push @edits, map { $before . $after =~ s/$_->[0]/$_->[1]->()/er }
		  [ '.', sub { '.?' } ], [ '^', sub { '.' } ], [ '(.)(.)', sub { $2 . $1 } ];
	}
	return @edits;
}

sub has_word
{
	my ($document, $word, $typos, $prefix) = @_;
	my $spellings = join '|', $typos && length $word >= 4 ? edits($word) : $word;
	my $end = $prefix ? '' : '$';
	my $simple = config('simple');
	return "has_word('$document->{config}', '$simple', $document->{sql}, '$word', '^($spellings)$end')";
}

form search => 'typos and completion', 4, sub {
	my ($scope) = @_;
	my $document = column($scope, sub { $_->{config} }) or return;
	my @words = some(pick(1, 1, 2, 3), sub { pick(@TYPED) });
	my ($function, $joint) = @{ pick([ 'gpu_any', ' OR ' ], [ 'gpu_all', ' AND ' ]) };
	my ($typos, $prefix) = (pick(0, 1, 1), chance(0.5) ? 1 : 0);
	my $search = "$function('@words', typos => $typos, prefix => ${prefix}::boolean)";
	my @tests = map { has_word($document, $words[$_], $typos, $prefix && $_ == $#words) } 0 .. $#words;

	return both("($document->{sql} @@@ $search)", '(' . join($joint, @tests) . ')');
};

form search => 'regular expressions near each other', 2, sub {
	my ($scope) = @_;
	my $document = column($scope, sub { $_->{config} }) or return;
	my ($one, $other) = (pick('cats?', 'run.*', '(dog|hash)'), pick('ind[a-z]+', 'w[0-9]+', 'tables|fast'));
	my ($distance, $ordered) = (pick(0, 1, 3), pick(qw(true false)));

	return both("($document->{sql} @@@ gpu_near('$one $other', $distance, $ordered, regex => true))",
		"has_near('${\config('simple')}', $document->{sql}, '^($one)\$', '^($other)\$', $distance, $ordered)");
};

1;
