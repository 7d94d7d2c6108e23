package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/util/cert"
)

// TLSFiles are the gRPC port's PEM files. With none, it is plain text; with ClientCA, clients need a certificate.
type TLSFiles struct{ Cert, Key, ClientCA string }

// config returns nil for plain text. Envoy keeps its connections, so handshakes
// are rare enough for each to read the files, and a rotation needs no restart.
func (f TLSFiles) config(log *slog.Logger) (*tls.Config, error) {
	if f == (TLSFiles{}) {
		return nil, nil
	}
	first, err := f.load()
	if err != nil {
		return nil, err
	}
	var last atomic.Pointer[tls.Config]
	last.Store(first)
	complain := rate.Sometimes{Interval: 10 * time.Second}
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		if next, err := f.load(); err == nil {
			last.Store(next)
		} else { // as between the writing of a certificate and of its key
			complain.Do(func() { log.Error("keeping the gRPC port's earlier certificates", "error", err) })
		}
		return last.Load(), nil
	}}, nil
}

func (f TLSFiles) load() (*tls.Config, error) {
	if f.Cert == "" || f.Key == "" {
		return nil, errors.New("TLS on the gRPC port needs both a certificate file and a key file")
	}
	certificate, err := tls.LoadX509KeyPair(f.Cert, f.Key)
	if err != nil {
		return nil, fmt.Errorf("cannot read the gRPC port's certificate: %w", err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"h2"}}
	if f.ClientCA == "" {
		return config, nil
	}
	config.ClientAuth = tls.RequireAndVerifyClientCert
	if config.ClientCAs, err = cert.NewPool(f.ClientCA); err != nil {
		return nil, fmt.Errorf("cannot read the gRPC port's client CA: %w", err)
	}
	return config, nil
}
