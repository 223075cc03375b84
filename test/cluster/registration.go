package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// register does at once what the kubelet and UpCloud's cloud controller manager do for a new node.
// It returns the Node's name. Without withGPUs, reporting them is left to the device plugin.
func (c *Cluster) register(ctx context.Context, server simulator.Server, withGPUs bool) (string, error) {
	if !withGPUs {
		server.GPUs = 0
	}
	node, err := nodeFor(server)
	if err != nil {
		return "", err
	}
	version, err := c.Clientset.Discovery().ServerVersion()
	if err != nil {
		return "", err
	}
	node.Status.NodeInfo.KubeletVersion = version.GitVersion

	// A kubelet takes over a Node that already has its name.
	if err = c.Client.Create(ctx, node); apierrors.IsAlreadyExists(err) {
		err = c.Client.Get(ctx, client.ObjectKeyFromObject(node), node)
	}
	if err != nil {
		return "", err
	}
	return node.Name, client.IgnoreAlreadyExists(c.Client.Create(ctx, &storagev1.CSINode{
		ObjectMeta: metav1.ObjectMeta{
			Name:            node.Name,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}},
		},
	}))
}

func nodeFor(server simulator.Server) (*corev1.Node, error) {
	capacity := capacityOf(server)
	settings, err := readUserData(server.UserData, capacity.DeepCopy())
	if err != nil {
		return nil, err
	}
	capacity[corev1.ResourcePods] = *resource.NewQuantity(settings.maxPods, resource.DecimalSI)
	allocatable := corev1.ResourceList{}
	for name, quantity := range capacity.DeepCopy() {
		if quantity.Sub(settings.reserved[name]); quantity.Sign() < 0 {
			return nil, fmt.Errorf("more %s is reserved than the server has", name)
		}
		allocatable[name] = quantity
	}

	name := cmp.Or(settings.name, strings.ToLower(server.Hostname))
	labels := map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}
	maps.Copy(labels, settings.labels)
	for _, key := range []string{corev1.LabelTopologyZone, corev1.LabelTopologyRegion, csiTopologyKey} {
		labels[key] = server.Zone
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: labels,
			Annotations: map[string]string{"volumes.kubernetes.io/controller-managed-attach-detach": "true"},
		},
		Spec: corev1.NodeSpec{ProviderID: strings.ReplaceAll(settings.providerID, ownProviderID, "upcloud:////"+server.UUID), Taints: settings.taints},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: allocatable,
			Addresses: append(addressesOf(server), corev1.NodeAddress{Type: corev1.NodeHostName, Address: name}),
			NodeInfo: corev1.NodeSystemInfo{
				SystemUUID: server.UUID, BootID: bootID(server.UUID, server.Boots), OperatingSystem: "linux", Architecture: "amd64",
			},
		},
	}, nil
}

// capacityOf estimates what is left after the kernel and the file system have taken their share.
func capacityOf(server simulator.Server) corev1.ResourceList {
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewQuantity(int64(server.Cores), resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(int64(server.MemoryMiB)*96/100<<20, resource.BinarySI),
	}
	if len(server.Disks) > 0 {
		capacity[corev1.ResourceEphemeralStorage] = *resource.NewQuantity(int64(server.Disks[0].SizeGB)*1024*97/100<<20, resource.BinarySI)
	}
	if server.GPUs > 0 {
		capacity[resourceGPU] = *resource.NewQuantity(int64(server.GPUs), resource.DecimalSI)
	}
	return capacity
}

// addressesOf puts private addresses first, as the first internal address is the one that the cluster uses.
func addressesOf(server simulator.Server) []corev1.NodeAddress {
	byType := map[string][]corev1.NodeAddress{}
	for _, nic := range server.Interfaces {
		kind := corev1.NodeInternalIP
		if nic.Type == simulator.NetworkPublic {
			kind = corev1.NodeExternalIP
		}
		for _, address := range nic.Addresses {
			byType[nic.Type] = append(byType[nic.Type], corev1.NodeAddress{Type: kind, Address: address})
		}
	}
	return slices.Concat(byType[simulator.NetworkPrivate], byType[simulator.NetworkUtility], byType[simulator.NetworkPublic])
}

func bootID(serverUUID string, boots int) string {
	return uuid.NewSHA1(uuid.Nil, fmt.Appendf(nil, "%s/%d", serverUUID, boots)).String()
}
