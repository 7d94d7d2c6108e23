package controllers

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headgate.dev/headgate/api/v1alpha1"
)

func TestAReadyReplicaThatIsCutOffHoldsEnforcedBack(t *testing.T) {
	newProcess(t, inPod(t, "one")).startAsLeader()
	two := newProcess(t, inPod(t, "two")).start()
	apply(t, "api", validSpec)
	apply(t, "bystander", validSpec)
	awaitEnforced(t, "api")
	awaitEnforced(t, "bystander")
	original, bystander := two.inForce("api"), fetch(t, "bystander")

	two.disconnect()
	apply(t, "api", editedSpec)
	await(t, "api", v1alpha1.ConditionEnforced, v1alpha1.ReasonReplicasLagging, "on two (ready, but not reporting).")
	await(t, "api", v1alpha1.ConditionAccepted, v1alpha1.ReasonAccepted)
	if original == nil || two.inForce("api") != original {
		t.Error("the replica does not serve what it had")
	}

	setPodReady(t, "two", corev1.ConditionFalse)
	awaitEnforced(t, "api")
	setPodReady(t, "two", corev1.ConditionTrue)
	await(t, "api", v1alpha1.ConditionEnforced, v1alpha1.ReasonReplicasLagging)

	two.reconnect()
	awaitEnforced(t, "api")
	if two.inForce("api") == original {
		t.Error("the edit is enforced, but not in force on every replica")
	}
	if fetch(t, "bystander").ResourceVersion != bystander.ResourceVersion {
		t.Error("a policy that every replica had was written again")
	}
}

func TestDeadReplicasAreForgotten(t *testing.T) {
	newProcess(t, inPod(t, "leader")).startAsLeader()
	inside, outside := newProcess(t, inPod(t, "deleted")).start(), newProcess(t).start()
	inside.disconnect()
	outside.disconnect()
	must(t, admin.Delete(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: root, Name: "deleted"}}))
	apply(t, "api", validSpec)
	awaitEnforced(t, "api")
	if inside.hasLease() || outside.hasLease() {
		t.Error("a dead replica's Lease is left")
	}
	outside.reconnect()
	eventually(t, "a replica that was only cut off is back", func() bool { return outside.hasLease() && outside.inForce("api") != nil })
}

func TestReplicasComeAndGoWithoutAWrite(t *testing.T) {
	first := newProcess(t, inPod(t, "first")).startAsLeader()
	apply(t, "valid", validSpec)
	apply(t, "invalid", validSpec)
	awaitEnforced(t, "invalid")
	apply(t, "invalid", invalidSpec)
	awaitEnforced(t, "valid")
	await(t, "invalid", v1alpha1.ConditionAccepted, v1alpha1.ReasonInvalid)
	versions := func() [2]string {
		return [...]string{fetch(t, "valid").ResourceVersion, fetch(t, "invalid").ResourceVersion}
	}
	before := versions()

	second := newProcess(t, inPod(t, "second")).start()
	apply(t, "joined", validSpec)
	awaitEnforced(t, "joined")
	if writes := second.statusWrites.Load(); writes > 0 {
		t.Errorf("a follower wrote %d times", writes)
	}

	first.stop()
	if first.leads() || first.hasLease() {
		t.Errorf("after its stop: leads %t, has a Lease %t", first.leads(), first.hasLease())
	}
	apply(t, "left", validSpec)
	awaitEnforced(t, "left")
	if after := versions(); after != before {
		t.Errorf("the resource versions went from %v to %v", before, after)
	}
}

func TestALeaderThatLosesItsLeaseGoesOnServing(t *testing.T) {
	first := newProcess(t, inPod(t, "first")).startAsLeader()
	second := newProcess(t, inPod(t, "second")).start()
	first.disconnect()
	apply(t, "api", validSpec)
	await(t, "api", v1alpha1.ConditionEnforced, v1alpha1.ReasonReplicasLagging, "on first")

	first.reconnect()
	awaitEnforced(t, "api")
	if first.inForce("api") == nil {
		t.Error("the former leader lacks the policy")
	}
	second.stop()
	apply(t, "api", editedSpec)
	awaitEnforced(t, "api") // in the first replica's second term
}

func TestAReplicaThatRejectsASpecIsNamed(t *testing.T) {
	newProcess(t, inPod(t, "lenient"), func(o *Options) { o.JWKSHosts = []string{"id.example"} }).startAsLeader()
	apply(t, "api", "jwt: {issuer: i, audiences: [a], jwksURI: 'https://id.example/keys'}, "+validSpec)
	awaitEnforced(t, "api")
	strict := newProcess(t, inPod(t, "strict")).start()
	await(t, "api", v1alpha1.ConditionEnforced, v1alpha1.ReasonReplicasDisagree, "invalid on strict.")
	strict.stop()
	awaitEnforced(t, "api")
}

func TestAFollowersTroubleShowsAndClears(t *testing.T) {
	newProcess(t, inPod(t, "leader")).startAsLeader()
	follower := newProcess(t, inPod(t, "follower")).start()
	apply(t, "api", "onStoreFailure: Deny, "+validSpec)
	await(t, "api", v1alpha1.ConditionDegraded, v1alpha1.ReasonHealthy)

	follower.fail("the cable is out")
	await(t, "api", v1alpha1.ConditionDegraded, v1alpha1.ReasonStoreUnreachable, "the cable is out", "503")
	follower.err.Store(nil)
	await(t, "api", v1alpha1.ConditionDegraded, v1alpha1.ReasonHealthy)
	follower.dropped.Add(1)
	await(t, "api", v1alpha1.ConditionDegraded, v1alpha1.ReasonPartitionCap, "--max-partitions")
	awaitEvents(t, "api", "Warning StoreUnreachable", "Normal Healthy", "Warning PartitionCap")
}
