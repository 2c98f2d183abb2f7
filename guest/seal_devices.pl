# Runs on the host, for root, where the system denies process 1 its capabilities. It makes the device nodes read-only
# in a mount namespace of its own and then becomes bubblewrap, whose mounts of them are read-only too.
# Its arguments are the numbers of the calls unshare and mount, and then the command.
use strict;

my ($UNSHARE, $MOUNT) = map { 0 + $_ } splice @ARGV, 0, 2;
my ($NEW_MOUNT_NAMESPACE, $ALL_SLAVES, $BIND, $REMOUNT_BIND_READ_ONLY) = (0x20000, 0x84000, 0x1000, 0x102b);

sub mount_on { syscall($MOUNT, my $source = $_[0], my $target = $_[0], 0, $_[1], 0) == 0 or die "sealing devices: $!\n" }

syscall($UNSHARE, $NEW_MOUNT_NAMESPACE) == 0 or die "sealing devices: $!\n";
mount_on('/', $ALL_SLAVES);
for my $device (map { "/dev/$_" } qw(null zero full random urandom tty)) {
    mount_on($device, $_) for $BIND, $REMOUNT_BIND_READ_ONLY;
}
exec { $ARGV[0] } @ARGV or die "$ARGV[0]: $!\n";
