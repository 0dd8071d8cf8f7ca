#!/bin/bash
# PID 1 of a node, in namespaces of its own: boot.sh NODE_DIRECTORY STORE NAME ADDRESS GATEWAY
set -euo pipefail
[[ $$ == 1 ]]
node=$1 store=$2 name=$3 address=$4 gateway=$5

mount --bind "$node/root" "$node/root"
cd "$node/root"
mount -t overlay -o "lowerdir=$store/root/usr:/usr,upperdir=$node/upper,workdir=$node/work" overlay usr
mount --bind "$node/local" usr/local
mount --bind -o ro "$store" store
for place in run dev; do mount -t tmpfs -o mode=755 tmpfs $place; done
mkdir dev/pts dev/shm
cp -a /dev/{null,zero,full,random,urandom,tty} dev/
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx
ln -s /proc/self/fd dev/fd
ln -s null dev/kmsg # the kubelet insists on opening it
mount -t sysfs -o ro sysfs sys
mount -t proc proc proc

# The host's sysctls stay read-only. The kubelet and kubespray read stand-ins for those that they would set.
mount --bind proc/sys proc/sys
mount --bind proc/sys/net proc/sys/net
mount -o remount,bind,ro proc/sys
while read -r setting value; do
  stand_in=run/stand-in-${setting##*/}
  echo "$value" >"$stand_in"
  mount --bind "$stand_in" "proc/sys/$setting"
done <<END
vm/overcommit_memory 1
vm/panic_on_oom 0
fs/inotify/max_user_instances 8192
kernel/panic 10
kernel/panic_on_oops 1
kernel/keys/root_maxkeys 1000000
kernel/keys/root_maxbytes 25000000
kernel/random/boot_id $(cat /proc/sys/kernel/random/uuid)
END

mount -t tmpfs -o mode=755 tmpfs sys/fs/cgroup
while IFS=: read -r _ controllers _; do
  [[ $controllers ]] || continue
  mkdir "sys/fs/cgroup/${controllers#name=}"
  mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "sys/fs/cgroup/${controllers#name=}"
done </proc/self/cgroup
mount -o remount,ro sys/fs/cgroup

hostname "$name"
for _ in {1..200}; do ip link show eth0 &>/dev/null && break || sleep 0.1; done
ip link set lo up
ip address add "$address/24" dev eth0
ip link set eth0 up
ip route add default via "$gateway"
ip -batch "$node/routes"
echo 1 >proc/sys/net/ipv4/ip_forward

pivot_root . host
cd /
hash -r
umount --lazy /host
mount --make-rshared /
# With only these units and no generators, nothing of an ordinary boot runs.
exec env -i container=lab SYSTEMD_UNIT_PATH=/etc/systemd/system SYSTEMD_GENERATOR_PATH=/none \
  SYSTEMD_ENVIRONMENT_GENERATOR_PATH=/none /usr/bin/python3 /etc/confine.py /lib/systemd/systemd --system --log-target=null
