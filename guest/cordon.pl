#!/usr/bin/perl
# The `cordon` command inside an agent's sandbox. It hands its arguments and its folder to the supervisor outside, and
# passes the streams and the exit code. It decides nothing. src/api/inside/connection.ts describes the messages.
# It loads no module, since an agent waits for it before every command.

sub give_up {
  print STDERR "error $_[0]\n  fix Run it in `cordon agent`, and outside any sandbox of the agent's own.\n";
  exit 2;
}

# The supervisor wakes and takes the connection while Perl compiles the rest.
my $supervisor;
BEGIN {
  return if $^C;    # Only the syntax is being checked.
  my ($SOCKET, $AF_UNIX, $SOCK_STREAM) = ("/run/cordon/inside/socket", 1, 1);
  socket($supervisor, $AF_UNIX, $SOCK_STREAM, 0) && connect($supervisor, pack("S a108", $AF_UNIX, $SOCKET))
    or give_up("Cordon's supervisor cannot be reached: $!.");
}

my ($SHUT_WR, $EINTR, $EAGAIN) = (1, 4, 11);
my $CHUNK_BYTES = 65536;

# Returns false if the reader has gone. The streams are shared with other programs, which may have made them non-blocking.
sub write_all {
  my ($handle, $bytes) = @_;
  for (my $done = 0; $done < length $bytes;) {
    my $count = syswrite($handle, $bytes, length($bytes) - $done, $done);
    if (defined $count) {
      $done += $count;
    } elsif ($! == $EAGAIN) {
      vec(my $writable = "", fileno $handle, 1) = 1;
      select(undef, $writable, undef, undef);
    } elsif ($! != $EINTR) {
      return 0;
    }
  }
  return 1;
}

sub send_message { write_all($supervisor, pack("a N/a*", $_[0], $_[1])) }

# The supervisor cancels the command when this side of the connection ends, as it also does if this process is killed.
$SIG{PIPE} = "IGNORE";
$SIG{$_} = sub { shutdown($supervisor, $SHUT_WR) } for qw(INT TERM HUP);

unshift @ARGV, "rerouted" if $0 =~ m{/cordon-sandbox\z};
my $terminals = (-t STDOUT ? "O" : "") . (-t STDERR ? "E" : "");
send_message("R", join("\0", $terminals, readlink("/proc/self/cwd") // "", @ARGV));

my %output = (O => \*STDOUT, E => \*STDERR);
my ($input, $is_input_wanted, $received) = (\*STDIN, 0, "");

sub take_message {
  my ($type, $body) = @_;
  if ($type eq "Q") {
    exit $body;
  } elsif ($type eq "W") {
    $is_input_wanted = 1;
  } elsif ($type eq "F") {
    open(my $file, "<", $body) or return send_message("X", "$body: $!");
    ($input, $is_input_wanted) = ($file, 1);
  } elsif ($output{$type} && !write_all($output{$type}, $body)) {
    delete $output{$type};
    send_message("C", $type);
  }
}

sub pass_input {
  my $count = sysread($input, my $chunk, $CHUNK_BYTES);
  return if !defined $count && ($! == $EINTR || $! == $EAGAIN);
  $is_input_wanted = 0;
  if (defined $count || $input == \*STDIN) { send_message("I", $chunk // "") } else { send_message("X", "$!") }
}

while (1) {
  vec(my $ready = "", fileno $supervisor, 1) = 1;
  vec($ready, fileno $input, 1) = 1 if $is_input_wanted;
  next if select($ready, undef, undef, undef) < 0 && $! == $EINTR;
  pass_input() if $is_input_wanted && vec($ready, fileno $input, 1);
  next unless vec($ready, fileno $supervisor, 1);
  my $count = sysread($supervisor, $received, 4 * $CHUNK_BYTES, length $received);
  next if !defined $count && $! == $EINTR;
  give_up("Cordon's supervisor ended the connection.") unless $count;
  while (length $received >= 5) {
    my $size = 5 + unpack("x N", $received);
    last if length $received < $size;
    take_message(unpack("a x4 a*", substr($received, 0, $size, "")));
  }
}
