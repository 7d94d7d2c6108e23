package rig

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	valkeygo "github.com/valkey-io/valkey-go"
)

// ClusterSlots is the number of slots that a cluster shares out.
const ClusterSlots = 16384

// ValkeyCluster is a running cluster.
type ValkeyCluster struct {
	// Shards begin with equal ranges of slots, in order.
	Shards []*Valkey
	// URL is the value for --store. It names the first shard.
	URL string
	// Client sends each command to the shard of its key. The rig closes it.
	Client valkeygo.Client

	rig     *Rig
	options ValkeyOptions
}

// StartValkeyCluster runs a cluster without replicas, and waits until every shard serves, which takes about two seconds.
func (r *Rig) StartValkeyCluster(ctx context.Context, shards int, options ValkeyOptions) (c *ValkeyCluster, err error) {
	c = &ValkeyCluster{rig: r, options: options}
	for i := range shards {
		shard, err := c.startNode(ctx)
		if err != nil {
			return nil, err
		}
		first, last := strconv.Itoa(i*ClusterSlots/shards), strconv.Itoa((i+1)*ClusterSlots/shards-1)
		if err := shard.Do(ctx, "CLUSTER", "ADDSLOTSRANGE", first, last).Error(); err != nil {
			return nil, err
		}
		c.Shards = append(c.Shards, shard)
	}
	for _, shard := range c.Shards {
		if err := shard.awaitCluster(ctx); err != nil {
			return nil, err
		}
	}
	c.URL = c.Shards[0].URL
	c.Client, err = r.connect(valkeygo.ClientOption{InitAddress: []string{c.Shards[0].Addr.String()}})
	return c, err
}

// startNode runs a server and introduces it to the shards.
func (c *ValkeyCluster) startNode(ctx context.Context) (*Valkey, error) {
	bus, err := FreeAddr() // the default, 10000 above the server's port, may be taken
	if err != nil {
		return nil, err
	}
	busPort := strconv.Itoa(int(bus.Port()))
	node, err := c.rig.startValkey(ctx, c.options, "", "--cluster-enabled", "yes", "--cluster-port", busPort)
	if err != nil {
		return nil, err
	}
	err = node.Do(ctx, "CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(len(c.Shards)+1)).Error()
	for _, shard := range c.Shards {
		err = errors.Join(err, shard.Do(ctx, "CLUSTER", "MEET", node.host(), node.port(), busPort).Error())
	}
	return node, err
}

func (v *Valkey) awaitCluster(ctx context.Context) error {
	return v.await(ctx, func() bool { return v.says(ctx, "cluster_state:ok", "CLUSTER", "INFO") })
}

// AddReplica starts a replica of a shard, and waits until it has the shard's data.
func (c *ValkeyCluster) AddReplica(ctx context.Context, shard *Valkey) (*Valkey, error) {
	replica, err := c.startNode(ctx)
	if err != nil {
		return nil, err
	}
	if err := replica.awaitCluster(ctx); err != nil {
		return nil, err
	}
	id, err := shard.Do(ctx, "CLUSTER", "MYID").ToString()
	if err := cmp.Or(err, replica.Do(ctx, "CLUSTER", "REPLICATE", id).Error()); err != nil {
		return nil, err
	}
	return replica, replica.awaitSync(ctx)
}
