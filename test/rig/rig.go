// Package rig wires the real providers to the simulator and to an in-memory Kubernetes client, for Ginkgo specs that
// need no control plane.
package rig

import (
	"context"
	"fmt"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/lifecycle"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/cloudprovider"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodeclass/status"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/options"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// The cluster that a Rig stands for.
const (
	ClusterName = "rig"
	ClusterID   = "rig-id"
	ClusterZone = "fi-hel1"
)

// Clock never makes its caller wait: it jumps ahead instead.
type Clock struct{ *clocktesting.FakeClock }

// After advances the clock by d.
func (c Clock) After(d time.Duration) <-chan time.Time {
	fired := c.FakeClock.After(d)
	c.Step(d)
	return fired
}

// Rig is one leading controller's providers, with the catalogue loaded.
type Rig struct {
	*providers.Providers
	Cloud     *cloudprovider.CloudProvider
	Simulator *simulator.Simulator
	Kube      client.Client
	Clock     Clock
	// MaxHourlyCost is the setting of that name. It takes effect at the next Restart.
	MaxHourlyCost string
	// Recorder gets the events of Resolve, and of the providers from the next Restart on.
	Recorder events.Recorder

	ctx context.Context
	// clock, url and transport are what the providers get. A Bubble has others than New.
	clock     clock.Clock
	url       string
	transport http.RoundTripper
}

// New returns a rig that ends with the calling spec. The simulator shares its clock.
func New(config simulator.Config) *Rig {
	GinkgoHelper()
	ctx, cancel := context.WithCancel(context.Background())
	DeferCleanup(cancel)
	r := newRig()
	config.Now = r.Clock.Now
	r.Simulator = simulator.New(config)
	Expect(r.Simulator.Start()).To(Succeed())
	DeferCleanup(r.Simulator.Close)
	r.clock = r.Clock
	r.url = r.Simulator.URL()
	r.start(ctx)
	return r
}

func newRig() *Rig {
	return &Rig{Clock: Clock{clocktesting.NewFakeClock(time.Now())}, Recorder: events.NewRecorder(&record.FakeRecorder{})}
}

func (r *Rig) start(ctx context.Context) {
	GinkgoHelper()
	r.ctx = ctx
	builder := fake.NewClientBuilder().WithStatusSubresource(&v1alpha1.UpCloudNodeClass{})
	for field, value := range map[string]func(*karpv1.NodeClassReference) string{
		"group": func(ref *karpv1.NodeClassReference) string { return ref.Group },
		"kind":  func(ref *karpv1.NodeClassReference) string { return ref.Kind },
		"name":  func(ref *karpv1.NodeClassReference) string { return ref.Name },
	} {
		builder.WithIndex(&karpv1.NodeClaim{}, "spec.nodeClassRef."+field, func(object client.Object) []string {
			return []string{value(object.(*karpv1.NodeClaim).Spec.NodeClassRef)}
		})
	}
	builder.WithIndex(&karpv1.NodeClaim{}, "status.providerID", func(object client.Object) []string {
		return []string{object.(*karpv1.NodeClaim).Status.ProviderID}
	})
	builder.WithIndex(&corev1.Node{}, "spec.providerID", func(object client.Object) []string { return []string{object.(*corev1.Node).Spec.ProviderID} })
	builder.WithIndex(&corev1.PersistentVolume{}, instance.VolumeHandleIndex, instance.VolumeHandle)
	builder.WithIndex(&corev1.Pod{}, "spec.nodeName", func(object client.Object) []string {
		return []string{object.(*corev1.Pod).Spec.NodeName}
	})
	r.Kube = builder.Build()
	r.Restart()
	r.Refresh()
}

// Restart forgets all that was in memory, the catalogue too, as a new leader would.
func (r *Rig) Restart() {
	GinkgoHelper()
	var err error
	r.Providers, err = providers.New(r.ctx, &options.Options{
		ClusterName: ClusterName, ClusterIdentity: ClusterID, ClusterZone: ClusterZone, Namespace: "kube-system", VMMemoryOverheadPercent: 0.075,
		CloudControllerManager: true, Credentials: upcloud.Credentials{Token: r.Simulator.Token()}, BaseURL: r.url,
		Transport:     r.transport,
		MaxHourlyCost: r.MaxHourlyCost,
	}, providers.Kubernetes{
		Config: &rest.Config{}, Clientset: newClientset(), Client: r.Kube, Recorder: r.Recorder, Clock: r.clock,
	})
	Expect(err).NotTo(HaveOccurred())
	Expect(r.Attempts.Lead(r.ctx, r.Kube)).To(Succeed())
	r.Cloud = cloudprovider.New(cloudprovider.Config{
		Servers: r.Servers, Launcher: r.Launcher, Adopter: r.Adopter, Deleter: r.Deleter, Ledger: r.Ledger, Joins: r.Joins, Clock: r.clock,
		Kube: r.Kube, InstanceTypes: r.InstanceTypes, ClusterZone: ClusterZone, RepairToleration: time.Minute,
	})
}

// Refresh reloads the plans and prices.
func (r *Rig) Refresh() {
	GinkgoHelper()
	claims := &karpv1.NodeClaimList{}
	Expect(r.Kube.List(r.ctx, claims)).To(Succeed())
	Expect(r.InstanceTypes.RefreshPlans(r.ctx, claims.Items)).To(Succeed())
	Expect(r.Pricing.Refresh(r.ctx)).To(Succeed())
}

// Class stores and resolves a class. The default template is Ubuntu.
func (r *Rig) Class(spec v1alpha1.UpCloudNodeClassSpec) *v1alpha1.UpCloudNodeClass {
	GinkgoHelper()
	if spec.Storage.Template == "" && spec.Storage.TemplateSelectorTerms == nil && spec.UKS() == nil {
		spec.Storage.Template = simulator.UbuntuTemplate
	}
	class := &v1alpha1.UpCloudNodeClass{ObjectMeta: r.meta("class"), Spec: spec}
	Expect(r.Kube.Create(r.ctx, class)).To(Succeed())
	r.Resolve(class)
	return class
}

// Edit changes a class's spec, and resolves it again.
func (r *Rig) Edit(class *v1alpha1.UpCloudNodeClass, change func(*v1alpha1.UpCloudNodeClassSpec)) {
	GinkgoHelper()
	change(&class.Spec)
	class.Generation++
	Expect(r.Kube.Update(r.ctx, class)).To(Succeed())
	r.Resolve(class)
}

// Resolve runs the status controller on a class.
func (r *Rig) Resolve(class *v1alpha1.UpCloudNodeClass) {
	GinkgoHelper()
	Expect(status.NewController(r.Kube, r.Recorder, r.NodeClasses).Reconcile(r.ctx, class)).Error().NotTo(HaveOccurred())
}

// DriftReason returns why a NodeClaim has drifted, or "". It fails for a status that core would ignore.
func (r *Rig) DriftReason(ctx context.Context, claim *karpv1.NodeClaim) (string, error) {
	status, err := r.Cloud.GetDriftStatus(ctx, claim)
	if err != nil {
		return "", err
	}
	return string(status.Reason), status.Validate()
}

// Pool stores a NodePool.
func (r *Rig) Pool(class *v1alpha1.UpCloudNodeClass, requirements ...karpv1.NodeSelectorRequirementWithMinValues) *karpv1.NodePool {
	GinkgoHelper()
	pool := &karpv1.NodePool{ObjectMeta: r.meta("pool")}
	pool.Spec.Template.Spec = karpv1.NodeClaimTemplateSpec{NodeClassRef: ref(class), Requirements: requirements}
	Expect(r.Kube.Create(r.ctx, pool)).To(Succeed())
	return pool
}

// Claim stores an unlaunched NodeClaim that has no pool.
func (r *Rig) Claim(class *v1alpha1.UpCloudNodeClass, requirements ...karpv1.NodeSelectorRequirementWithMinValues) *karpv1.NodeClaim {
	GinkgoHelper()
	claim := &karpv1.NodeClaim{ObjectMeta: r.meta("claim"), Spec: karpv1.NodeClaimSpec{NodeClassRef: ref(class), Requirements: requirements}}
	Expect(r.Kube.Create(r.ctx, claim)).To(Succeed())
	return claim
}

// Launch launches a NodeClaim and stores the result on it, as Karpenter core does, and returns its server.
func (r *Rig) Launch(claim *karpv1.NodeClaim) simulator.Server {
	GinkgoHelper()
	created, err := r.Cloud.Create(r.ctx, claim)
	Expect(err).NotTo(HaveOccurred())
	Expect(r.Kube.Update(r.ctx, lifecycle.PopulateNodeClaimDetails(claim, created))).To(Succeed())
	id, _ := upcloud.ParseProviderID(claim.Status.ProviderID)
	server, ok := r.Simulator.Server(id)
	Expect(ok).To(BeTrue())
	return server
}

// In is a requirement that lists its values.
func In(key string, values ...string) karpv1.NodeSelectorRequirementWithMinValues {
	return karpv1.NodeSelectorRequirementWithMinValues{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}
}

func (r *Rig) meta(prefix string) metav1.ObjectMeta {
	uid := uuid.NewUUID()
	name := fmt.Sprintf("%s-%.8s", prefix, uid)
	return metav1.ObjectMeta{Name: name, UID: uid, Generation: 1, CreationTimestamp: metav1.NewTime(r.clock.Now())}
}

func ref(class *v1alpha1.UpCloudNodeClass) *karpv1.NodeClassReference {
	return &karpv1.NodeClassReference{Group: v1alpha1.Group, Kind: v1alpha1.Kind, Name: class.Name}
}
