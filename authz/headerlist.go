package authz

import (
	"context"

	"google.golang.org/grpc/metadata"

	"headgate.dev/headgate/internal/policy"
)

// sentHeaders returns the list from the filter's initial_metadata, where no client can put one.
func sentHeaders(ctx context.Context) policy.HeaderList {
	all, _ := ctx.Value(metadataKey).(metadata.MD)
	if values := all[policy.HeaderListKey]; len(values) > 0 {
		return policy.HeaderList(values[0])
	}
	return ""
}

// metadataKey is where gRPC keeps a call's metadata in its context. Its own accessors
// would cost every check a copy of the list, or a walk through all the metadata if there is none.
var metadataKey = func() any {
	spy := &keySpy{Context: context.Background()}
	metadata.FromIncomingContext(spy)
	return spy.key
}()

// keySpy notes the key that it is asked for.
type keySpy struct {
	context.Context
	key any
}

func (s *keySpy) Value(key any) any {
	s.key = key
	return nil
}
