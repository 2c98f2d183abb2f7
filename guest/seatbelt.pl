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

# The numbers are macOS's, or Linux's where the tests stand in for it.
my ($CONTROLLING, $FOREGROUND, $RESIZE) = $^O eq 'darwin' ? (0x20007461, 0x80047476, 0x80087467) : (0x540e, 0x5410, 0x5414);
my $terminal;

sub resize { ioctl($terminal, $RESIZE, pack 'S S x4', split ' ', $_[0]) }

# This process leads a session, which gets the agent's own terminal. It must outlive a hang-up to end the command.
if ($set{terminal}) {
    open($terminal, '+<', $set{terminal}[0]) && ioctl($terminal, $CONTROLLING, 0) or die "terminal: $!\n";
    resize($set{size}[0]);
    $SIG{HUP} = sub { };
}

sub use_terminal {
    local $SIG{TTOU} = 'IGNORE';
    ioctl($terminal, $FOREGROUND, pack 'l', $$) or die "terminal: $!\n";
    for (@{ $set{terminalDescriptor} }) {
        open((\*STDIN, \*STDOUT, \*STDERR)[$_], $_ ? '>&' : '<&', $terminal) or die "terminal: $!\n";
    }
    close $terminal;
}

sub become_command {
    setpgrp(0, 0);
    use_terminal() if $terminal;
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
my ($NO_HANG, $ALSO_STOPPED, $STOPPED, $status) = (1, $terminal ? 2 : 0, 0x7f);
until (defined $status) {
    if (waitpid($command, $NO_HANG | $ALSO_STOPPED)) {
        if ((${^CHILD_ERROR_NATIVE} & 0xff) == $STOPPED) { syswrite($control, "stopped\n") }
        else                                             { $status = $? }
        next;
    }
    vec(my $readable = '', $CONTROL, 1) = 1;
    next if select($readable, undef, undef, 0.1) <= 0;
    # The host writes nothing more but the terminal's new sizes.
    if    (!sysread($control, $text, 65536))         { kill 'KILL', -$command }
    elsif ($terminal && $text =~ /(\d+ \d+)\n\z/) { resize("$1") }
}
kill 'KILL', -$command;
syswrite($control, "ended $status\n");
# Node discards the unread output of a process that has ended, so stay until the host has had this.
1 while sysread($control, $text, 65536);
