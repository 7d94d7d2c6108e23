package valkey

import (
	"crypto/sha1"
	_ "embed"
	"fmt"

	valkeygo "github.com/valkey-io/valkey-go"
)

var (
	//go:embed counters.lua
	countersSource string
	//go:embed rollcall.lua
	rollCallSource string

	countersScript = newScript(countersSource)
	rollCallScript = valkeygo.NewLuaScript(rollCallSource)
)

// script can be sent in a pipeline. valkey-go's own would load itself on every node each time.
type script struct{ source, hash string }

func newScript(source string) *script {
	return &script{source, fmt.Sprintf("%x", sha1.Sum([]byte(source)))}
}

func (s *script) command(builder valkeygo.Builder, withSource bool, keys []string, args ...string) valkeygo.Completed {
	if withSource {
		return builder.Eval().Script(s.source).Numkeys(int64(len(keys))).Key(keys...).Arg(args...).Build()
	}
	return builder.Evalsha().Sha1(s.hash).Numkeys(int64(len(keys))).Key(keys...).Arg(args...).Build()
}
