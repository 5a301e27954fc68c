# The link of ucx_io_demo.ini and what breaks it. Two network namespaces stand in for two hosts and a switch.

[Link]
include_section = Parameters
initial_delay = &min(3, @duration@ / 3)
cycles = 1000
downtime = &min(2, @duration@ / 6)
uptime = 6
corrupter =
ns = mttpy-&generate_md5_hash(&scratch_root())
link = &if("@server_hosts@", "", "namespaces"), &if("@corrupter@", "corrupter", "flap")

[Service: namespaces]
include_section = Link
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
include_section = Link
module = Faults
off = ip -n @ns@-server link set @interface@ down
on = ip -n @ns@-server link set @interface@ up
within = @duration@

[Wrapper: server]
include_section = Link
module = Netns
netns = @ns@-server

[Wrapper: client]
include_section = Wrapper: server
netns = @ns@-client

[Service: corrupter]
include_section = Link
start = @corrupter@ reset=yes interface=@interface@
command = @corrupter@ initial_delay=@initial_delay@ cycles=@cycles@ downtime=@downtime@ uptime=@uptime@ interface=@interface@
stop = @start@
timeout = 2m
timestamp = yes
