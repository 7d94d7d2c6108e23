//go:build cluster

package cluster

import (
	"crypto/tls"
	"net"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"headgate.dev/headgate/test/rig"
)

const serverName = "headgate-headless.headgate.svc"

func (i *installation) requireMutualTLS(t *testing.T) {
	dir := t.TempDir()
	makeCertificates(t, dir)
	createTLSSecret(t, namespace, "headgate-tls", dir, "server")
	createTLSSecret(t, namespace, "envoy-tls", dir, "client")
	createTLSSecret(t, "default", "envoy-tls", dir, "client")

	i.upgrade(t, "--set=tls.secretName=headgate-tls,tls.clientCASecret.name=headgate-tls,tls.testClientSecretName=envoy-tls")
	eventually(t, "the old Pods are gone", func() bool { return len(podFields(t, release, ".metadata.name")) == 2 })
	i.expect(t, plenty, http.StatusServiceUnavailable, 4)
	expectCertificateRequired(t, dir)
	i.helmTest(t)

	giveEnvoyItsCertificate(t)
	i.awaitReplicas(t)
	i.expectStillSpent(t)
}

func makeCertificates(t *testing.T, dir string) {
	t.Helper()
	issue := func(name string, more ...string) {
		path := filepath.Join(dir, name)
		pipe(t, "", "openssl", append([]string{"req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
			"-days", "1", "-subj", "/CN=" + name, "-keyout", path + ".key", "-out", path + ".crt"}, more...)...)
	}
	issue("ca")
	signed := []string{"-CA", filepath.Join(dir, "ca.crt"), "-CAkey", filepath.Join(dir, "ca.key"), "-addext", "basicConstraints=CA:FALSE"}
	issue("client", signed...)
	issue("server", append(signed, "-addext", "subjectAltName=DNS:"+serverName)...)
}

func createTLSSecret(t *testing.T, namespace, name, dir, owner string) {
	t.Helper()
	kubectl(t, "-n", namespace, "create", "secret", "generic", name,
		"--from-file=ca.crt="+filepath.Join(dir, "ca.crt"),
		"--from-file=tls.crt="+filepath.Join(dir, owner+".crt"),
		"--from-file=tls.key="+filepath.Join(dir, owner+".key"))
}

func expectCertificateRequired(t *testing.T, dir string) {
	t.Helper()
	authorities, err := cert.NewPool(filepath.Join(dir, "ca.crt"))
	must(t, err)
	for _, ip := range podFields(t, release, ".status.podIP") {
		conn, err := tls.Dial("tcp", net.JoinHostPort(ip, "9001"), &tls.Config{RootCAs: authorities, ServerName: serverName})
		must(t, err)
		must(t, conn.SetDeadline(time.Now().Add(patience)))
		// In TLS 1.3 a client learns of its refusal only when it reads.
		if _, err := conn.Read(make([]byte, 1)); err == nil || !strings.Contains(err.Error(), "certificate required") {
			t.Errorf("%s, with no client certificate: %v", ip, err)
		}
		_ = conn.Close()
	}
}

// giveEnvoyItsCertificate adds the manual's transport socket to both of Envoy's clusters.
func giveEnvoyItsCertificate(t *testing.T) {
	t.Helper()
	manual, err := rig.ReadFile("docs/helm.md")
	must(t, err)
	manifest, err := rig.ReadFile(exampleEnvoy)
	must(t, err)
	socket := regexp.MustCompile(`(?m)^transport_socket:\n( .*\n)+`).Find(manual)
	const anchor, indent = "type: STRICT_DNS\n", "        "
	edited := strings.NewReplacer(
		anchor, anchor+string(regexp.MustCompile(`(?m)^.`).ReplaceAll(socket, []byte(indent+"$0"))),
		"volumeMounts:\n", "volumeMounts:\n        - {name: tls, mountPath: /etc/headgate-tls}\n",
		"volumes:\n", "volumes:\n      - {name: tls, secret: {secretName: envoy-tls}}\n",
	).Replace(string(manifest))
	replaceEnvoy(t, edited)
}

// replaceEnvoy deletes first, so that no request reaches the old Pod and the new one cannot read the old file.
func replaceEnvoy(t *testing.T, manifest string) {
	t.Helper()
	kubectl(t, "-n", "default", "delete", "deployment,configmap", "example-envoy", "--cascade=foreground", timeout)
	apply(t, manifest)
	kubectl(t, "-n", "default", "rollout", "status", "deployment/example-envoy", timeout)
}
