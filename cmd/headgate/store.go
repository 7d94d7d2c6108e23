package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/pflag"

	"headgate.dev/headgate/limiters/valkey"
)

const (
	memoryStore              = "memory"
	passwordVariable         = "HEADGATE_STORE_PASSWORD"
	sentinelPasswordVariable = "HEADGATE_STORE_SENTINEL_PASSWORD"
)

// storeFlags says where usage is counted.
type storeFlags struct{ valkey.Options }

func (f *storeFlags) define(flags *pflag.FlagSet) {
	flags.StringVar(&f.URL, "store", memoryStore, "where usage is counted: memory, or for all replicas a `URL` such as valkey://HOST:PORT (valkeys:// for TLS; redis:// too)")
	flags.DurationVar(&f.Timeout, "store-timeout", valkey.DefaultTimeout, "how long a call to the store may take before onStoreFailure decides")
	flags.StringVar(&f.Prefix, "store-prefix", valkey.DefaultPrefix, "the `TEXT` that begins every key, so that two installations can share a store")
	flags.StringVar(&f.Password.File, "store-password-file", "", "a `FILE` with the store's password (default $"+passwordVariable+")")
	flags.StringVar(&f.SentinelPassword.File, "store-sentinel-password-file", "", "a `FILE` with the Sentinels' password (default $"+sentinelPasswordVariable+")")
	flags.StringVar(&f.CAFile, "store-ca-file", "", "a PEM `FILE` with the authorities of the store's certificate (default the system's)")
	flags.StringVar(&f.CertFile, "store-cert-file", "", "a PEM `FILE` with a client certificate for the store")
	flags.StringVar(&f.KeyFile, "store-key-file", "", "a PEM `FILE` with that certificate's key")
}

// open returns nil for the memory store.
func (f *storeFlags) open(log *slog.Logger) (*valkey.Store, error) {
	if f.URL == memoryStore {
		// With several replicas, a forgotten --store would silently multiply every limit.
		if f.Options != (valkey.Options{URL: memoryStore, Timeout: valkey.DefaultTimeout, Prefix: valkey.DefaultPrefix}) {
			return nil, errors.New("the --store-... flags need a shared store; give --store valkey://HOST:PORT")
		}
		return nil, nil
	}
	if f.Timeout <= 0 {
		return nil, errors.New("--store-timeout must be above 0")
	}
	f.Log = log
	f.Password.Value, f.SentinelPassword.Value = os.Getenv(passwordVariable), os.Getenv(sentinelPasswordVariable)
	store, err := valkey.New(f.Options)
	if err != nil {
		return nil, fmt.Errorf("--store: %w", err)
	}
	return store, nil
}
