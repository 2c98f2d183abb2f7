# Runs a command as an outer sandbox that watches system calls would. The kernel then gives Cordon no listener of its own.
use strict;
use Config;

my ($PRCTL, $SECCOMP) = $Config{archname} =~ /^x86_64/ ? (157, 317) : (167, 277);
my ($NO_NEW_PRIVILEGES, $NEW_LISTENER) = (38, 8);
my $allow_all = pack 'S C C L', 6, 0, 0, 0x7fff0000;
syscall($PRCTL, $NO_NEW_PRIVILEGES, 1, 0, 0, 0) == 0                          or die "prctl: $!\n";
syscall($SECCOMP, 1, $NEW_LISTENER, pack('S x6 P', 1, $allow_all)) >= 0 or die "seccomp: $!\n";
exit(system(@ARGV) >> 8);
