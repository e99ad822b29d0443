# Forms of searches of two columns at once. The twin searches their tsvectors, joined with a gap.
package GpuIndex::Statements::Across;

use strict;
use warnings;

use GpuIndex::Random qw(pick);
use GpuIndex::Statements::Grammar qw(form both $script);
use GpuIndex::Statements::Oracle qw(bm25 tsquery_of);
use GpuIndex::Statements::Scope qw(column constant);
use GpuIndex::Statements::Types qw(type);

sub search
{
	my $type = pick(qw(search search tsquery));
	return { sql => '(' . constant($type) . ')::' . type($type)->{sql}, type => $type };
}

form search => 'match across columns', 4, sub {
	my ($scope) = @_;

	# As for any ANY, something must load the library before the statement is planned.
	return if $script->{first} && $script->{inserts};
	my $one = column($scope, sub { $_->{config} }) or return;
	my $other = column($scope, sub { ($_->{config} // '') eq $one->{config} }) or return;
	my $search = search();
	my $words = "joined_words('$one->{config}', $one->{sql}, $other->{sql})";
	my $form = pick(('(%s %s %s)') x 3, '(NOT %s %s %s)', '(%s %s ANY (ARRAY[%s]))');

	return both(
		sprintf($form, "($one->{sql}, $other->{sql})", '@@@', $search->{sql}),
		sprintf($form, $words, '@@', tsquery_of($one, $search)));
};

form measure => 'score across columns', 2, sub {
	my ($scope) = @_;
	return if $script->{scores} ne 'oracle';
	my @documents = map {
		column($scope, sub { $_->{corpus} }) // return
	} 1, 2;
	my $search = search();
	my $twin = join ' + ', map { 'coalesce(' . bm25($_, tsquery_of($_, $search)) . ', 0)' } @documents;

	$script->{merges} = 1;
	return { sql => both("(($documents[0]{sql}, $documents[1]{sql}) <#> $search->{sql})", "($twin)"),
		type => 'score' };
};

1;
