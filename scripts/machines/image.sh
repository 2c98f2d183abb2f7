# shellcheck shell=bash
# Builds the disk of a small Debian machine with systemd, AppArmor, Node.js and the packages that Cordon depends on.

SUITE=trixie
NODE_VERSION=20.20.2
PACKAGES=base-files,base-passwd,bash,dash,coreutils,util-linux,mount,grep,sed,tar,findutils,libc-bin,kmod,perl-base,python3
PACKAGES+=,systemd,libpam-systemd,dbus,dbus-user-session,apparmor,apparmor-profiles,bubblewrap,iproute2,sudo,procps,libstdc++6

# Unpacks the npm package $1 into the folder $2.
unpack_npm() {
  mkdir -p "$2"
  tar -xzf "$2/$(npm pack --silent --pack-destination "$2" "$1")" -C "$2" --strip-components 1
  rm "$2"/*.tgz
}

# Packages for another processor are only unpacked, since their scripts cannot run here.
install_debian() {
  local arch=$1 root=$2 variant=extract mirror
  [ "$arch" != "$(dpkg --print-architecture)" ] || variant=apt
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
  [ -n "$mirror" ] || fail "apt knows no Debian mirror. Run this on Debian, after apt-get update."
  apt-config dump Acquire | grep -Ei 'proxy|check-' >"$root.conf" || true
  # The kernel is only ever unpacked, which saves building an initial RAM disk.
  mmdebstrap --quiet --arch "$arch" --variant extract --aptopt "$root.conf" --include "linux-image-cloud-$arch" \
    "$SUITE" "$root.kernel" "deb $mirror $SUITE main"
  mmdebstrap --quiet --arch "$arch" --variant "$variant" --aptopt "$root.conf" --include "$PACKAGES" \
    --dpkgopt force-unsafe-io "$SUITE" "$root" "deb $mirror $SUITE main"
  mv "$root.kernel/usr/lib/modules" "$root/usr/lib/"
  depmod -b "$root" "$(ls "$root/usr/lib/modules")"
  [ -e "$root/etc/passwd" ] || cp "$root/usr/share/base-passwd/passwd.master" "$root/etc/passwd"
  [ -e "$root/etc/group" ] || cp "$root/usr/share/base-passwd/group.master" "$root/etc/group"
  [ -e "$root/etc/nsswitch.conf" ] || cp "$root/usr/share/libc-bin/nsswitch.conf" "$root/etc/"
}

install_node() {
  local cpu=${1/amd64/x64} root=$2 modules=$2/opt/cordon/node_modules
  unpack_npm "node-linux-$cpu@$NODE_VERSION" "$root.node"
  install -D "$root.node/bin/node" "$root/usr/local/bin/node"
  mkdir -p "$modules"
  npm ls --omit dev --all --parseable | sed -n "s|^$PWD/node_modules/||p" | tar -c -C node_modules -T - | tar -x -C "$modules"
  unpack_npm "@koromix/koffi-linux-$cpu@$(node -p 'require("./package.json").dependencies.koffi')" "$modules/@koromix/koffi-linux-$cpu"
  ln -s /opt/cordon/dist/cli.js "$root/usr/local/bin/cordon"
}

# At boot the machine unpacks its second disk, which holds the checkout, and runs the script `start` from it.
install_start() {
  local root=$1
  mkdir -p "$root/etc/sysusers.d" "$root/etc/systemd/system"
  echo 'u tester 1000 - /home/tester /bin/bash' >"$root/etc/sysusers.d/tester.conf"
  install -d -o 1000 -g 1000 "$root/home/tester"
  cat >"$root/etc/systemd/system/cases.service" <<'UNIT'
[Unit]
Wants=systemd-logind.service dbus.service systemd-user-sessions.service
After=systemd-logind.service dbus.service systemd-user-sessions.service
SuccessAction=poweroff-immediate
FailureAction=poweroff-immediate
[Service]
ExecStart=bash -c 'modprobe virtio_blk && tar -xf /dev/vda -C /opt/cordon && . /opt/cordon/start'
User=root
Environment=SYSTEMD_COLORS=0
StandardInput=tty
TTYPath=/dev/console
UNIT
}

# Makes $2/disk and $2/kernel for the processor $1. It needs root.
build_image() {
  local arch=$1 folder=$2 root=$2/build/root
  rm -rf "$folder"
  mkdir -p "$folder/build"
  install_debian "$arch" "$root"
  install_node "$arch" "$root"
  install_start "$root"
  cp "$root.kernel"/boot/vmlinuz-* "$folder/kernel"
  mke2fs -q -t ext4 -d "$root" "$folder/build/disk" 3G
  mv "$folder/build/disk" "$folder/disk"
  rm -rf "$folder/build"
}
