# Random choices for seeded tests.
package GpuIndex::Random;

use strict;
use warnings;

use Exporter qw(import);

our @EXPORT_OK = qw(chance pick);

sub chance
{
	my ($probability) = @_;
	return rand() < $probability;
}

sub pick
{
	my (@choices) = @_;
	return $choices[ rand @choices ];
}

1;
