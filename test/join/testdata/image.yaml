# The files that make a Debian root into a server's template, by path.
/etc/cloud/cloud.cfg.d/99-test.cfg: |
  datasource_list: [NoCloud]
  network: {config: disabled}
  output: {all: ">> /var/log/cloud-init-output.log"}
  # The other modules manage disks, users and packages.
  cloud_init_modules: [bootcmd, write-files, set_hostname]
  cloud_config_modules: [runcmd]
  cloud_final_modules: [scripts-user, power-state-change]
/etc/apt/sources.list: |
  deb [trusted=yes] http://192.0.2.1/debian ./
# Debian's own settings, and those that containerd needs inside a container with no internet.
/etc/containerd/config.toml: |
  version = 2
  [plugins."io.containerd.grpc.v1.cri"]
    sandbox_image = "registry.invalid/busybox:test"
    restrict_oom_score_adj = true
    disable_apparmor = true
  [plugins."io.containerd.grpc.v1.cri".cni]
    bin_dir = "/usr/lib/cni"
  [plugins."io.containerd.grpc.v1.cri".registry.mirrors."registry.invalid"]
    endpoint = ["http://192.0.2.1"]
/etc/cni/net.d/10-test.conflist: |
  {"cniVersion": "0.4.0", "name": "test", "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "198.51.100.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}
/etc/hosts: |
  127.0.0.1 localhost
  192.0.2.1 kubernetes.default.svc
# An outgoing connection could otherwise take a port that the kubelet or a spec is about to listen on.
/etc/sysctl.d/10-test.conf: |
  net.ipv4.ip_local_reserved_ports = 5001,8472,10248,10250,45000
# A reboot would otherwise wait 90 s for the pods' processes.
/etc/systemd/system.conf.d/test.conf: |
  [Manager]
  DefaultTimeoutStopSec=5s
