package rig

import (
	"context"
	"errors"
	"strconv"

	valkeygo "github.com/valkey-io/valkey-go"
)

// ClusterSlots is the number of slots that a cluster shares out.
const ClusterSlots = 16384

// ValkeyCluster is a running cluster without replicas.
type ValkeyCluster struct {
	// Shards begin with equal ranges of slots, in order.
	Shards []*Valkey
	// URL is the value for --store. It names the first shard.
	URL string
	// Client sends each command to the shard of its key. The rig closes it.
	Client valkeygo.Client
}

// StartValkeyCluster runs a cluster, and waits until every shard serves, which takes about two seconds.
func (r *Rig) StartValkeyCluster(ctx context.Context, shards int, options ValkeyOptions) (*ValkeyCluster, error) {
	// The default bus port, 10000 above the server's, may be taken.
	buses, err := FreeAddrs(shards)
	if err != nil {
		return nil, err
	}
	c := new(ValkeyCluster)
	for i, bus := range buses {
		busPort := strconv.Itoa(int(bus.Port()))
		shard, err := r.startValkey(ctx, options, "", "--cluster-enabled", "yes", "--cluster-port", busPort)
		if err != nil {
			return nil, err
		}
		if err := c.join(ctx, shard, busPort, i*ClusterSlots/shards, (i+1)*ClusterSlots/shards-1); err != nil {
			return nil, err
		}
	}
	for _, shard := range c.Shards {
		if err := shard.await(ctx, func() bool { return shard.says(ctx, "cluster_state:ok", "CLUSTER", "INFO") }); err != nil {
			return nil, err
		}
	}
	c.URL = c.Shards[0].URL
	c.Client, err = r.connect(valkeygo.ClientOption{InitAddress: []string{c.Shards[0].Addr.String()}})
	return c, err
}

func (c *ValkeyCluster) join(ctx context.Context, shard *Valkey, busPort string, firstSlot, lastSlot int) error {
	err := errors.Join(
		shard.Do(ctx, "CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(len(c.Shards)+1)).Error(),
		shard.Do(ctx, "CLUSTER", "ADDSLOTSRANGE", strconv.Itoa(firstSlot), strconv.Itoa(lastSlot)).Error(),
	)
	for _, other := range c.Shards {
		err = errors.Join(err, other.Do(ctx, "CLUSTER", "MEET", shard.host(), shard.port(), busPort).Error())
	}
	c.Shards = append(c.Shards, shard)
	return err
}
