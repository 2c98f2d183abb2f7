# Starts sandbox-exec on macOS, and stays outside the sandbox as its parent, so that the command's process group
# ends with the command, and with Cordon however that dies. Settings come on the control channel, where no
# process list shows them.
use strict;

my ($RESULT, $CONTROL) = (3, 4);
open(my $control, '+<&=', $CONTROL) or die "control channel: $!\n";

my ($text, %set) = ('');
sysread($control, $text, 65536, length $text) or die "the host is gone\n" until $text =~ /\0\0\z/;
for (split /\0/, $text) {
    my ($key, $value) = split /=/, $_, 2;
    push @{ $set{$key} }, $value;
}

sub close_descriptor { open(my $handle, '<&=', $_[0]) or return; close $handle }

sub become_command {
    setpgrp(0, 0);
    close $control;
    opendir(my $folder, '/dev/fd') or die "descriptors: $!\n";
    my @stray = grep { /^\d+$/ && $_ > ($set{result}[0] ? $RESULT : 2) } readdir $folder;
    closedir $folder;
    close_descriptor($_) for @stray;
    exit $set{refuse}[0] if $set{refuse};
    chdir $set{cwd}[0] or die "working folder: $!\n";
    %ENV = map { split /=/, $_, 2 } @{ $set{variable} };
    exec { $set{argument}[0] } @{ $set{argument} } or die "$set{argument}[0]: $!\n";
}

my $command = fork // die "fork: $!\n";
become_command() if $command == 0;
setpgrp($command, $command);
close $_ for *STDIN, *STDOUT, *STDERR;
close_descriptor($RESULT);

# The signal interrupts select. The timeout is for one that arrives just before it.
$SIG{CHLD} = sub { };
$SIG{PIPE} = 'IGNORE';
syswrite($control, "started $command\n");
my $NO_HANG = 1;
until (waitpid($command, $NO_HANG)) {
    vec(my $readable = '', $CONTROL, 1) = 1;
    # The host writes nothing more, so anything to read is its end.
    kill 'KILL', -$command if select($readable, undef, undef, 0.1) > 0;
}
my $status = $?;
kill 'KILL', -$command;
syswrite($control, "ended $status\n");
# Node discards the unread output of a process that has ended, so stay until the host has had this.
sysread($control, $text, 1);
