package rig

import (
	"context"
	"fmt"
	"net/url"

	valkeygo "github.com/valkey-io/valkey-go"
)

// MasterSet is the name by which the Sentinels know the store.
const MasterSet = "limits"

// ValkeySentinels is a primary and its replica, watched by Sentinels. The fields keep their first roles after a failover.
type ValkeySentinels struct {
	Primary, Replica *Valkey
	Sentinels        []*Valkey
	// URL is the value for --store.
	URL string
	// Client follows the primary. The rig closes it.
	Client valkeygo.Client
}

// StartValkeySentinels returns once n Sentinels could fail over, which they do when the primary has been silent for a second.
// The options' Args are for the primary and the replica.
func (r *Rig) StartValkeySentinels(ctx context.Context, n int, options ValkeyOptions) (s *ValkeySentinels, err error) {
	s = new(ValkeySentinels)
	if s.Primary, s.Replica, err = r.startReplicated(ctx, options); err != nil {
		return nil, err
	}
	config := fmt.Sprintf("sentinel monitor %[1]s %[2]s %[3]s %[4]d\nsentinel down-after-milliseconds %[1]s 1000\nsentinel failover-timeout %[1]s 5000\n",
		MasterSet, s.Primary.host(), s.Primary.port(), n/2+1)
	options.Args = nil
	var addrs []string
	for range n {
		sentinel, err := r.startValkey(ctx, options, config, "--sentinel")
		if err != nil {
			return nil, err
		}
		s.Sentinels, addrs = append(s.Sentinels, sentinel), append(addrs, sentinel.Addr.String())
	}
	for _, sentinel := range s.Sentinels {
		if err := sentinel.await(ctx, func() bool { return sentinel.canFailOver(ctx, n) }); err != nil {
			return nil, err
		}
	}
	s.URL = s.Sentinels[0].URL + "?" + url.Values{"master_set": {MasterSet}, "addr": addrs[1:]}.Encode()
	s.Client, err = r.connect(valkeygo.ClientOption{InitAddress: addrs, Sentinel: valkeygo.SentinelOption{MasterSet: MasterSet}})
	return s, err
}

func (r *Rig) startReplicated(ctx context.Context, options ValkeyOptions) (primary, replica *Valkey, err error) {
	if primary, err = r.startValkey(ctx, options, ""); err != nil {
		return nil, nil, err
	}
	if replica, err = r.startValkey(ctx, options, "", "--replicaof", primary.host(), primary.port()); err != nil {
		return nil, nil, err
	}
	return primary, replica, replica.awaitSync(ctx)
}

func (v *Valkey) canFailOver(ctx context.Context, sentinels int) bool {
	replicas, err := v.Do(ctx, "SENTINEL", "REPLICAS", MasterSet).ToArray()
	if err != nil || len(replicas) == 0 {
		return false
	}
	replica, _ := replicas[0].AsStrMap()
	return replica["master-link-status"] == "ok" && v.says(ctx, fmt.Sprint("sentinels=", sentinels), "INFO", "sentinel")
}
