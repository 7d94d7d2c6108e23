package valkey

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	valkeygo "github.com/valkey-io/valkey-go"
)

const (
	// DefaultPrefix is short, as it is part of every counter.
	DefaultPrefix = "hg:"
	// DefaultTimeout is how long a call may take unless [Options.Timeout] says otherwise.
	DefaultTimeout = 100 * time.Millisecond

	maxPrefixLength = 64
	// minConnectTimeout allows for the several round trips of a handshake.
	minConnectTimeout = time.Second
	bufferSize        = 64 << 10
	maxRedirections   = 5
	// sentinelInterval is how often the Sentinels are asked for the primary. They do not announce every change.
	sentinelInterval = 2 * time.Second
)

// Options configures a [Store]. Its files are read each time that it connects, so what is in them may change.
type Options struct {
	// URL is valkey://[USER[:PASSWORD]@]HOST[:PORT][/DB]. The scheme valkeys means TLS, and
	// redis and rediss are the same two. A cluster is recognised by itself. The parameters are:
	//
	//	addr=HOST:PORT      another node of the cluster, or another Sentinel; may be repeated
	//	master_set=NAME     the addresses are Sentinels, which know the store by this name
	//	sentinel_user=NAME  the Sentinels' user, if not the default one
	URL string
	// Password is the user's, if the URL has none. SentinelPassword is the Sentinels' own.
	Password, SentinelPassword Secret
	// CAFile has the authorities to trust, in place of the system's. CertFile and KeyFile are a client certificate.
	CAFile, CertFile, KeyFile string

	// Prefix begins every key, so that several installations can share a store. "" means [DefaultPrefix].
	Prefix string
	// Timeout is how long a call may take before the store counts as failed. 0 means [DefaultTimeout].
	Timeout time.Duration
	// Log is told when the store fails and recovers. nil means [slog.Default].
	Log *slog.Logger
}

// Secret is a password, or the file that holds it. The file wins.
type Secret struct{ Value, File string }

// String keeps the password out of anything that prints a Secret.
func (s Secret) String() string { return "(secret)" }

func (s Secret) read() (string, error) {
	if s.File == "" {
		return s.Value, nil
	}
	content, err := os.ReadFile(s.File)
	if err != nil {
		return "", fmt.Errorf("cannot read the password: %w", err)
	}
	// Editors add these.
	content = bytes.TrimRight(bytes.TrimPrefix(content, []byte("\ufeff")), "\r\n")
	if len(content) == 0 {
		return "", fmt.Errorf("the password file %s is empty", s.File)
	}
	return string(content), nil
}

func (o *Options) setDefaults() error {
	o.Prefix, o.Timeout, o.Log = cmp.Or(o.Prefix, DefaultPrefix), cmp.Or(o.Timeout, DefaultTimeout), cmp.Or(o.Log, slog.Default())
	if len(o.Prefix) > maxPrefixLength || strings.ContainsAny(o.Prefix, "{}") {
		return fmt.Errorf("the key prefix must be at most %d bytes, without braces, which would put every key on one shard", maxPrefixLength)
	}
	if o.Timeout < 0 {
		return errors.New("the store's timeout must not be negative")
	}
	return nil
}

func (o *Options) connectTimeout() time.Duration { return max(o.Timeout, minConnectTimeout) }

// clientOption reads the files, and returns all that a connection needs.
func (o *Options) clientOption() (valkeygo.ClientOption, error) {
	option, err := parseURL(o.URL)
	if err != nil {
		return option, err
	}
	password, err := o.Password.read()
	if err != nil {
		return option, err
	}
	if password != "" && option.Password != "" {
		return option, errors.New("the store has a password in its URL and another beside it; give only one")
	}
	option.Password += password
	if option.Sentinel.Password, err = o.SentinelPassword.read(); err != nil {
		return option, err
	}
	if err := o.completeTLS(option.TLSConfig); err != nil {
		return option, err
	}
	option.Dialer.Timeout, option.ConnWriteTimeout = o.connectTimeout(), o.connectTimeout()
	option.Sentinel.Dialer, option.Sentinel.TLSConfig = option.Dialer, option.TLSConfig
	option.Sentinel.TopologyRefreshInterval = sentinelInterval
	option.DisableRetry = true // a charge that may have been made must not be made again
	option.DisableCache = true
	option.ClientSetInfo = valkeygo.DisableClientSetInfo // one right fewer to grant
	option.PipelineMultiplex = -1                        // one connection to a node, which keeps a refund ahead of the next charge
	option.ReadBufferEachConn, option.WriteBufferEachConn = bufferSize, bufferSize
	option.ClusterOption.MaxMovedRedirections = maxRedirections
	return option, nil
}

func (o *Options) completeTLS(config *tls.Config) error {
	switch {
	case o.CAFile == "" && o.CertFile == "" && o.KeyFile == "":
		return nil
	case config == nil:
		return errors.New("certificates are given for the store, but its URL does not ask for TLS; use valkeys://")
	case (o.CertFile == "") != (o.KeyFile == ""):
		return errors.New("a client certificate for the store needs both its certificate file and its key file")
	}
	if o.CAFile != "" {
		authorities, err := os.ReadFile(o.CAFile)
		if err != nil {
			return fmt.Errorf("cannot read the store's CA: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return fmt.Errorf("the store's CA file %s has no PEM certificate", o.CAFile)
		}
	}
	if o.CertFile != "" {
		certificate, err := tls.LoadX509KeyPair(o.CertFile, o.KeyFile)
		if err != nil {
			return fmt.Errorf("cannot read the client certificate for the store: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return nil
}
