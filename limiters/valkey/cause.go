package valkey

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"strings"

	"headgate.dev/headgate/limiters"
)

// Cause is a kind of failure.
type Cause string

// The causes. All but the last three take the whole store out of use until a probe succeeds.
const (
	CauseConnection  Cause = "connection"
	CauseTimeout     Cause = "timeout"
	CauseAuth        Cause = "auth"
	CauseTLS         Cause = "tls"
	CauseOutOfMemory Cause = "out_of_memory"
	CauseReadOnly    Cause = "read_only"
	CauseOther       Cause = "other"
	CauseUnreadable  Cause = "unreadable"
	CauseMigration   Cause = "migration"
	CauseBacklog     Cause = "backlog"
)

// explanations says each cause in plain words.
var explanations = map[Cause]string{
	CauseConnection:  "the store cannot be reached",
	CauseTimeout:     "the store did not answer in time",
	CauseAuth:        "the store refused the user or password, or the user may not run a command",
	CauseTLS:         "TLS with the store failed; check its certificate, the CA and the client certificate",
	CauseOutOfMemory: "the store is out of memory",
	CauseReadOnly:    "the store is a read-only replica",
	CauseOther:       "the store gave an error",
	CauseUnreadable:  "a counter in the store cannot be read",
	CauseMigration:   "a request's counters are being moved between shards",
	CauseBacklog:     "too many releases are waiting for the store; those leases will have to expire",
}

func (c Cause) err() error { return fmt.Errorf("%w: %s", limiters.ErrStoreFailed, explanations[c]) }

var (
	errUnreadable = CauseUnreadable.err()
	errMigration  = CauseMigration.err()
	errBacklog    = CauseBacklog.err()
	errConnecting = fmt.Errorf("%w: it is not connected yet", limiters.ErrStoreFailed)
)

// signs is what an error says for each cause. The store and its client have only words for most of them.
var signs = []struct {
	cause Cause
	words []string
}{
	{CauseAuth, []string{"WRONGPASS", "NOAUTH", "NOPERM", "ACL failure", "can't run this command", "can't access", "AUTH <password>", "password"}},
	{CauseTLS, []string{"tls:", "x509:", "certificate", "the store's CA"}},
	{CauseOutOfMemory, []string{"OOM "}},
	{CauseReadOnly, []string{"READONLY ", "readonly replica", "role is not master"}},
	{CauseConnection, []string{"dial ", "read tcp", "write tcp", "EOF", "closing", "CLUSTERDOWN", "LOADING", "sentinel", "no valkey node"}},
}

func causeOf(err error) Cause {
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded) {
		return CauseTimeout
	}
	if errors.Is(err, errHiddenCluster) {
		return CauseAuth
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return CauseTLS
	}
	for _, sign := range signs {
		for _, word := range sign.words {
			if strings.Contains(err.Error(), word) {
				return sign.cause
			}
		}
	}
	return CauseOther
}
