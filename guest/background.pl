# The part of process 1 that deals with the processes which a command leaves behind.

my ($ANY_CHILD, $GRACE_SECONDS, $MAX_NAMED) = (-1, 0.1, 20);

# Tells the host the command line of each process that is about to be killed.
sub report_survivors {
    opendir(my $all, '/proc') or return;
    my $count = 0;
    for my $process (grep { /^\d+\z/ && $_ != 1 } readdir $all) {
        open(my $arguments, '<', "/proc/$process/cmdline") or next;
        sysread($arguments, my $words, 256) or next;
        report('{"event":"survivor","hex":"' . unpack('H*', $words) . '"}');
        return if ++$count >= $MAX_NAMED;
    }
}

# Call it when the command has ended. Many programs have a helper that ends just after they do, so it waits a moment.
# In a sandbox that may outlast its command, it then waits for the last process.
sub outlast_command {
    my ($status, $listener) = @_;
    my $was_signalled = $status & 0x7f;
    return if $was_signalled;
    return if defined wait_for($ANY_CHILD, $listener, $GRACE_SECONDS);
    return report_survivors() if !one('outlastsCommand');
    report(qq({"event":"returned","status":$status}));
    wait_for($ANY_CHILD, $listener);
}

1;
