Captured: "2026-12-25T20:39:59.805266139Z"
ClusterID: e0812ac2-f76e-4082-8f7d-922fb0ff2cbf
KubernetesVersion: v1.34.3
Servers:
- Boots: 1
  Cores: 1
  Created: "2026-12-25T20:39:19.055094189Z"
  Disks:
  - Address: virtio:0
    AttachedTo: 003dcc8c-20b9-48c4-88ce-000000000049
    Created: "2026-12-25T20:39:19.055094189Z"
    Encrypted: true
    Labels:
      _os_architecture: "64"
      _os_brand_name: Ubuntu
      _os_main_category: Linux
      _os_type: ubuntu
      _template_uuid: 01000000-0000-4000-8000-000030240200
      karpenter.sh/created-at: "1798231159"
      karpenter.sh/managed-by: test
      karpenter_cluster_id: e0812ac2-f76e-4082-8f7d-922fb0ff2cbf
      karpenter_nodeclaim_uid: 0979fe3a-c2ef-402d-86dc-9a036d9b3a8b
      karpenter_root_of: node-data-k6mxm
    SizeGB: 60
    State: online
    Tier: standard
    Title: node-data-k6mxm-root
    Type: normal
    UUID: 013e8bdd-4462-40f6-8406-00000000004b
    Zone: fi-hel1
  - Address: virtio:1
    AttachedTo: 003dcc8c-20b9-48c4-88ce-000000000049
    Created: "2026-12-25T20:39:17.412611666Z"
    Labels: {}
    SizeGB: 10
    State: online
    Tier: maxiops
    Title: pvc-default-data
    Type: normal
    UUID: 0106e467-9391-457d-8199-000000000043
    Zone: fi-hel1
  Firewall: true
  FirewallRules:
  - action: drop
    destination_port_end: "22"
    destination_port_start: "22"
    direction: in
    family: IPv4
    position: "1"
    protocol: tcp
  - action: drop
    destination_port_end: "22"
    destination_port_start: "22"
    direction: in
    family: IPv6
    position: "2"
    protocol: tcp
  Hostname: node-data-k6mxm
  Interfaces:
  - Addresses:
    - 172.16.0.3
    Index: 1
    Network: 03000000-0000-4000-8000-000000000001
    NoSourceIPFiltering: true
    Type: private
  - Addresses:
    - 198.18.64.3
    Index: 2
    Type: public
  Labels:
    karpenter.k8s.upcloud/nodeclass: joined
    karpenter.sh/created-at: "1798231159"
    karpenter.sh/managed-by: test
    karpenter.sh/nodeclaim: data-k6mxm
    karpenter.sh/nodepool: data
    karpenter_cluster_id: e0812ac2-f76e-4082-8f7d-922fb0ff2cbf
    karpenter_config: d36b412642836aba90fb17c5
    karpenter_nodeclaim_uid: 0979fe3a-c2ef-402d-86dc-9a036d9b3a8b
    team: platform
  LoginUser: admin
  MemoryMiB: 1024
  Metadata: true
  Plan: STARTER-1xCPU-1GB
  SSHKeys:
  - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA
    example
  State: started
  Title: node-data-k6mxm
  UUID: 003dcc8c-20b9-48c4-88ce-000000000049
  Zone: fi-hel1
- Boots: 1
  Cores: 1
  Created: "2026-12-25T20:39:19.056518534Z"
  Disks:
  - Address: virtio:0
    AttachedTo: 00592305-56d8-4b0f-897f-00000000004d
    Created: "2026-12-25T20:39:19.056518534Z"
    Labels:
      _os_architecture: "64"
      _os_brand_name: Ubuntu
      _os_main_category: Linux
      _os_type: ubuntu
      _template_uuid: 01000000-0000-4000-8000-000030240200
      karpenter.sh/created-at: "1798231159"
      karpenter.sh/managed-by: test
      karpenter_cluster_id: e0812ac2-f76e-4082-8f7d-922fb0ff2cbf
      karpenter_nodeclaim_uid: 6a011662-59ed-48f8-99ec-ddc6c9242d6f
      karpenter_root_of: held-zb7x2
    SizeGB: 10
    State: online
    Tier: standard
    Title: held-zb7x2-root
    Type: normal
    UUID: 0117f712-cf7d-403f-8142-00000000004f
    Zone: fi-hel1
  Hostname: held-zb7x2
  Interfaces:
  - Addresses:
    - 198.18.64.4
    Index: 1
    Type: public
  - Addresses:
    - 10.5.0.2
    Index: 2
    Type: utility
  Labels:
    karpenter.k8s.upcloud/nodeclass: held
    karpenter.sh/created-at: "1798231159"
    karpenter.sh/managed-by: test
    karpenter.sh/nodeclaim: held-zb7x2
    karpenter.sh/nodepool: held
    karpenter_cluster_id: e0812ac2-f76e-4082-8f7d-922fb0ff2cbf
    karpenter_config: 46b0b46817f641bfbe2a1cc2
    karpenter_nodeclaim_uid: 6a011662-59ed-48f8-99ec-ddc6c9242d6f
  MemoryMiB: 1024
  Metadata: true
  Plan: STARTER-1xCPU-1GB
  State: started
  Title: held-zb7x2
  UUID: 00592305-56d8-4b0f-897f-00000000004d
  Zone: fi-hel1
- Boots: 1
  Cores: 4
  Created: "2026-12-25T20:39:19.064225685Z"
  Disks:
  - Address: virtio:0
    AttachedTo: 00764ba1-4694-490c-8f70-000000000051
    Created: "2026-12-25T20:39:19.064225685Z"
    Encrypted: true
    Labels:
      _os_architecture: "64"
      _os_brand_name: Ubuntu
      _os_main_category: Linux
      _os_type: ubuntu
      _template_uuid: 01000000-0000-4000-8000-000030240200
      karpenter.sh/created-at: "1798231159"
      karpenter.sh/managed-by: test
      karpenter_cluster_id: e0812ac2-f76e-4082-8f7d-922fb0ff2cbf
      karpenter_nodeclaim_uid: a3881be0-5537-4eef-bc44-01423b22fa82
      karpenter_root_of: node-web-nbv8c
    SizeGB: 60
    State: online
    Tier: standard
    Title: node-web-nbv8c-root
    Type: normal
    UUID: 017a635a-3661-4678-83fc-000000000053
    Zone: fi-hel1
  Firewall: true
  FirewallRules:
  - action: drop
    destination_port_end: "22"
    destination_port_start: "22"
    direction: in
    family: IPv4
    position: "1"
    protocol: tcp
  - action: drop
    destination_port_end: "22"
    destination_port_start: "22"
    direction: in
    family: IPv6
    position: "2"
    protocol: tcp
  Hostname: node-web-nbv8c
  Interfaces:
  - Addresses:
    - 172.16.0.4
    Index: 1
    Network: 03000000-0000-4000-8000-000000000001
    NoSourceIPFiltering: true
    Type: private
  - Addresses:
    - 198.18.64.5
    Index: 2
    Type: public
  Labels:
    karpenter.k8s.upcloud/nodeclass: joined
    karpenter.sh/created-at: "1798231159"
    karpenter.sh/managed-by: test
    karpenter.sh/nodeclaim: web-nbv8c
    karpenter.sh/nodepool: web
    karpenter_cluster_id: e0812ac2-f76e-4082-8f7d-922fb0ff2cbf
    karpenter_config: d36b412642836aba90fb17c5
    karpenter_nodeclaim_uid: a3881be0-5537-4eef-bc44-01423b22fa82
    team: platform
  LoginUser: admin
  MemoryMiB: 8192
  Metadata: true
  Plan: STARTER-4xCPU-8GB
  SSHKeys:
  - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA
    example
  State: started
  Title: node-web-nbv8c
  UUID: 00764ba1-4694-490c-8f70-000000000051
  Zone: fi-hel1
