package server

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/util/cert"
)

// issue writes a new certificate, whose file holds its own authority too.
func issue(t *testing.T, certFile, keyFile string) *x509.CertPool {
	t.Helper()
	certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey("headgate.test", nil, nil)
	pool, errPool := cert.NewPoolFromBytes(certPEM)
	if err := errors.Join(err, errPool, os.WriteFile(certFile, certPEM, 0o600), os.WriteFile(keyFile, keyPEM, 0o600)); err != nil {
		t.Fatal(err)
	}
	return pool
}

func handshake(server *tls.Config, roots *x509.CertPool) error {
	listener, err := tls.Listen("tcp", "127.0.0.1:0", server)
	if err != nil {
		return err
	}
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = conn.Write([]byte{0}) // the client reports a failure
			conn.Close()
		}
	}()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = tls.Client(conn, &tls.Config{ServerName: "headgate.test", RootCAs: roots}).Read([]byte{0})
	return err
}

func TestTLSFollowsItsFiles(t *testing.T) {
	dir := t.TempDir()
	files := TLSFiles{Cert: filepath.Join(dir, "cert"), Key: filepath.Join(dir, "key")}
	first := issue(t, files.Cert, files.Key)
	config, err := files.config(slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	issue(t, files.Cert, filepath.Join(dir, "not yet"))
	if err := handshake(config, first); err != nil {
		t.Errorf("with half a rotation: %v", err)
	}
	second := issue(t, files.Cert, files.Key)
	if err := handshake(config, second); err != nil {
		t.Errorf("after a rotation: %v", err)
	}

	files.ClientCA = files.Cert
	if config, err = files.config(slog.Default()); err != nil {
		t.Fatal(err)
	}
	if err := handshake(config, second); err == nil || !strings.Contains(err.Error(), "certificate required") {
		t.Errorf("a client with no certificate got %v", err)
	}
	for want, files := range map[string]TLSFiles{"both": {ClientCA: files.Cert}, "not contain any valid": {files.Cert, files.Key, files.Key}} {
		if _, err := files.config(slog.Default()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want an error with %q", files, err, want)
		}
	}
}
