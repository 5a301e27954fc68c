# Two network namespaces and the link between them stand in for two hosts and a switch.

[Service: namespaces]
include_section = Parameters
start = <<EOT
set -e
for side in server client; do ip netns del @ns@-$side 2>/dev/null || true; ip netns add @ns@-$side; done
ip -n @ns@-server link add @interface@ type veth peer name @interface@ netns @ns@-client
ip -n @ns@-server address add 198.51.100.1/24 dev @interface@
ip -n @ns@-client address add 198.51.100.2/24 dev @interface@
for side in server client; do ip -n @ns@-$side link set lo up; ip -n @ns@-$side link set @interface@ up; done
for side in server client; do until ip -n @ns@-$side link | grep -q 'state UP'; do sleep 0.1; done; done
EOT
stop = for side in server client; do ! test -e /run/netns/@ns@-$side || ip netns del @ns@-$side || exit; done

[Service: flap]
include_section = Parameters
module = Faults
off = ip -n @ns@-server link set @interface@ down
on = ip -n @ns@-server link set @interface@ up
within = @duration@

[Wrapper: server]
include_section = Parameters
module = Netns
netns = @ns@-server

[Wrapper: client]
include_section = Wrapper: server
netns = @ns@-client
