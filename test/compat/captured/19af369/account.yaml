Captured: "2027-01-02T09:16:29.82036241Z"
ClusterID: d9f4f9bb-b732-4c6b-8a0e-6776a54e4fc8
KubernetesVersion: v1.34.3
Servers:
- Boots: 1
  Cores: 2
  Created: "2027-01-02T09:15:48.255927329Z"
  Disks:
  - Address: virtio:0
    AttachedTo: 00900ec5-bf48-4a40-8c6c-000000000045
    Created: "2027-01-02T09:15:48.255927329Z"
    Labels:
      _os_architecture: "64"
      _os_brand_name: Ubuntu
      _os_main_category: Linux
      _os_type: ubuntu
      _template_uuid: 01000000-0000-4000-8000-000030240200
      karpenter.sh/created-at: "1798881348"
      karpenter.sh/managed-by: test
      karpenter_cluster_id: d9f4f9bb-b732-4c6b-8a0e-6776a54e4fc8
      karpenter_nodeclaim_uid: 589b8eeb-5228-40b2-ba27-ebd24d8d3826
      karpenter_root_of: grown-tzg4w
    SizeGB: 101
    State: online
    Tier: standard
    Title: grown-tzg4w-root
    Type: normal
    UUID: 01127f4b-2810-4434-853d-000000000047
    Zone: fi-hel1
  Hostname: grown-tzg4w
  Interfaces:
  - Addresses:
    - 198.18.64.2
    Index: 1
    Type: public
  - Addresses:
    - 10.5.0.2
    Index: 2
    Type: utility
  Labels:
    karpenter.k8s.upcloud/nodeclass: grown
    karpenter.sh/created-at: "1798881348"
    karpenter.sh/managed-by: test
    karpenter.sh/nodeclaim: grown-tzg4w
    karpenter.sh/nodepool: grown
    karpenter_cluster_id: d9f4f9bb-b732-4c6b-8a0e-6776a54e4fc8
    karpenter_config: 43eb44fd9ddb603a196b4c5d
    karpenter_nodeclaim_uid: 589b8eeb-5228-40b2-ba27-ebd24d8d3826
  MemoryMiB: 8192
  Metadata: true
  Plan: CLOUDNATIVE-2xCPU-8GB
  State: started
  Title: grown-tzg4w
  UUID: 00900ec5-bf48-4a40-8c6c-000000000045
  Zone: fi-hel1
- Boots: 1
  Cores: 1
  Created: "2027-01-02T09:15:50.056692143Z"
  Disks:
  - Address: virtio:0
    AttachedTo: 003dcc8c-20b9-48c4-88ce-000000000049
    Created: "2027-01-02T09:15:50.056692143Z"
    Labels:
      _os_architecture: "64"
      _os_brand_name: Ubuntu
      _os_main_category: Linux
      _os_type: ubuntu
      _template_uuid: 01000000-0000-4000-8000-000030240200
      karpenter.sh/created-at: "1798881350"
      karpenter.sh/managed-by: test
      karpenter_cluster_id: d9f4f9bb-b732-4c6b-8a0e-6776a54e4fc8
      karpenter_nodeclaim_uid: 64929085-ad82-404a-8b40-25ef17d249a1
      karpenter_root_of: held-9z6ln
    SizeGB: 10
    State: online
    Tier: standard
    Title: held-9z6ln-root
    Type: normal
    UUID: 013e8bdd-4462-40f6-8406-00000000004b
    Zone: fi-hel1
  Hostname: held-9z6ln
  Interfaces:
  - Addresses:
    - 198.18.64.3
    Index: 1
    Type: public
  - Addresses:
    - 10.5.0.3
    Index: 2
    Type: utility
  Labels:
    karpenter.k8s.upcloud/nodeclass: held
    karpenter.sh/created-at: "1798881350"
    karpenter.sh/managed-by: test
    karpenter.sh/nodeclaim: held-9z6ln
    karpenter.sh/nodepool: held
    karpenter_cluster_id: d9f4f9bb-b732-4c6b-8a0e-6776a54e4fc8
    karpenter_config: 46b0b46817f641bfbe2a1cc2
    karpenter_nodeclaim_uid: 64929085-ad82-404a-8b40-25ef17d249a1
  MemoryMiB: 1024
  Metadata: true
  Plan: STARTER-1xCPU-1GB
  State: started
  Title: held-9z6ln
  UUID: 003dcc8c-20b9-48c4-88ce-000000000049
  Zone: fi-hel1
- Boots: 1
  Cores: 1
  Created: "2027-01-02T09:15:50.084870429Z"
  Disks:
  - Address: virtio:0
    AttachedTo: 00592305-56d8-4b0f-897f-00000000004d
    Created: "2027-01-02T09:15:50.084870429Z"
    Encrypted: true
    Labels:
      _os_architecture: "64"
      _os_brand_name: Ubuntu
      _os_main_category: Linux
      _os_type: ubuntu
      _template_uuid: 01000000-0000-4000-8000-000030240200
      karpenter.sh/created-at: "1798881350"
      karpenter.sh/managed-by: test
      karpenter_cluster_id: d9f4f9bb-b732-4c6b-8a0e-6776a54e4fc8
      karpenter_nodeclaim_uid: 79d2fcd9-c6c5-43e9-b1fe-330713f621c5
      karpenter_root_of: node-data-46562
    SizeGB: 60
    State: online
    Tier: standard
    Title: node-data-46562-root
    Type: normal
    UUID: 0117f712-cf7d-403f-8142-00000000004f
    Zone: fi-hel1
  - Address: virtio:1
    AttachedTo: 00592305-56d8-4b0f-897f-00000000004d
    Created: "2027-01-02T09:15:46.411661914Z"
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
  Hostname: node-data-46562
  Interfaces:
  - Addresses:
    - 172.16.0.2
    Index: 1
    Network: 03000000-0000-4000-8000-000000000001
    NoSourceIPFiltering: true
    Type: private
  - Addresses:
    - 198.18.64.4
    Index: 2
    Type: public
  Labels:
    karpenter.k8s.upcloud/nodeclass: joined
    karpenter.sh/created-at: "1798881350"
    karpenter.sh/managed-by: test
    karpenter.sh/nodeclaim: data-46562
    karpenter.sh/nodepool: data
    karpenter_cluster_id: d9f4f9bb-b732-4c6b-8a0e-6776a54e4fc8
    karpenter_config: d36b412642836aba90fb17c5
    karpenter_nodeclaim_uid: 79d2fcd9-c6c5-43e9-b1fe-330713f621c5
    team: platform
  LoginUser: admin
  MemoryMiB: 1024
  Metadata: true
  Plan: STARTER-1xCPU-1GB
  SSHKeys:
  - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA
    example
  State: started
  Title: node-data-46562
  UUID: 00592305-56d8-4b0f-897f-00000000004d
  Zone: fi-hel1
- Boots: 1
  Cores: 4
  Created: "2027-01-02T09:15:50.087042987Z"
  Disks:
  - Address: virtio:0
    AttachedTo: 00764ba1-4694-490c-8f70-000000000051
    Created: "2027-01-02T09:15:50.087042987Z"
    Encrypted: true
    Labels:
      _os_architecture: "64"
      _os_brand_name: Ubuntu
      _os_main_category: Linux
      _os_type: ubuntu
      _template_uuid: 01000000-0000-4000-8000-000030240200
      karpenter.sh/created-at: "1798881350"
      karpenter.sh/managed-by: test
      karpenter_cluster_id: d9f4f9bb-b732-4c6b-8a0e-6776a54e4fc8
      karpenter_nodeclaim_uid: 7623e5db-940f-48d5-8da9-136e12e5ee76
      karpenter_root_of: node-web-p8vxl
    SizeGB: 60
    State: online
    Tier: standard
    Title: node-web-p8vxl-root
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
  Hostname: node-web-p8vxl
  Interfaces:
  - Addresses:
    - 172.16.0.3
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
    karpenter.sh/created-at: "1798881350"
    karpenter.sh/managed-by: test
    karpenter.sh/nodeclaim: web-p8vxl
    karpenter.sh/nodepool: web
    karpenter_cluster_id: d9f4f9bb-b732-4c6b-8a0e-6776a54e4fc8
    karpenter_config: d36b412642836aba90fb17c5
    karpenter_nodeclaim_uid: 7623e5db-940f-48d5-8da9-136e12e5ee76
    team: platform
  LoginUser: admin
  MemoryMiB: 8192
  Metadata: true
  Plan: STARTER-4xCPU-8GB
  SSHKeys:
  - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA
    example
  State: started
  Title: node-web-p8vxl
  UUID: 00764ba1-4694-490c-8f70-000000000051
  Zone: fi-hel1
