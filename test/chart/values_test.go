package chart

import (
	"strings"
	"testing"
)

func TestBadValuesAreRefused(t *testing.T) {
	const externalURL = "store.type=external,store.external.url="
	for values, says := range map[string]string{
		// By the schema.
		"replicas=3":                          "replicas",
		"store.tipe=memory":                   "tipe",
		"store.type=etcd":                     "/store/type",
		"store.timeout=0s":                    "/store/timeout",
		"store.timeout=fast":                  "/store/timeout",
		"replicaCount=-1":                     "/replicaCount",
		"image.repository=localhost/hg:v1":    "/image/repository",
		"image.digest=abc":                    "/image/digest",
		"log.level=loud":                      "/log/level",
		"trustedProxies={everyone}":           "/trustedProxies/0",
		"jwksHosts={https://id.example}":      "/jwksHosts/0",
		"podLabels.team=7":                    "/podLabels/team",
		"fullnameOverride=Upper":              "/fullnameOverride",
		"drain.timeoutSeconds=0":              "/drain/timeoutSeconds",
		"valkey.resources.limits.memory=1G":   "/valkey/resources/limits/memory",
		"valkey.resources.limits.memory=null": "memory",

		// By the templates.
		"image.repository=": "make image PUSH=",
		"store.type=memory": "each replica would grant the full limit",
		"store.type=memory,replicaCount=1,autoscaling.enabled=true": "each replica would grant the full limit",
		"store.type=memory,replicaCount=1,store.prefix=a":           "need a shared store",
		"store.type=external":                                      "needs store.external.url",
		externalURL + "valkey:6379":                                "begins with valkey://",
		externalURL + "valkey://:secret@valkey":                    "holds a password",
		externalURL + "valkey://v,store.external.caSecret.name=ca": "must begin with valkeys://",
		"store.external.url=valkey://valkey":                       "Set store.type=external",
		"store.external.passwordSecret.name=mine":                  "Set store.type=external",
		"tls.clientCASecret.name=ca":                               "need tls.secretName",
		"networkPolicy.enabled=true":                               "needs networkPolicy.grpcFrom",
		"autoscaling.enabled=true,autoscaling.minReplicas=9":       "minReplicas is above",
		"autoscaling.enabled=true,resources=null":                  "needs resources.requests.cpu",
		"extraArgs={--admin-listen=:9003}":                         "may not hold --admin-listen",
		"extraArgs={--root-namespace=x}":                           "may not hold --root-namespace",
		"valkey.image.tag=":                                        "set valkey.image.tag",
		"fullnameOverride=1st":                                     "fullnameOverride",
		externalURL + "redis://h?password=s":                       "holds a password",
		"extraArgs={--store,memory}":                               "may not hold --store",
	} {
		t.Run(values, func(t *testing.T) {
			t.Parallel()
			if _, err := template("--set=" + values); err == nil || !strings.Contains(err.Error(), says) {
				t.Errorf("want %q, got %v", says, err)
			}
		})
	}
}

func TestValuesBecomeFlags(t *testing.T) {
	for values, flags := range map[string][]string{
		defaults: {"--store=valkey://headgate-valkey.limits.svc:6379", "--admin-listen=127.0.0.1:9003", "--max-waiters=250"},
		minimal:  {"--store=memory", "--max-waiters=500", "--drain-delay=0s"},
		external: {"--store=rediss://user@sentinel:26379?master_set=main&addr=other:26379", "--store-timeout=250ms"},
		everything: {
			"--trusted-proxies=10.0.0.0/8,::1", "--on-unknown-policy=allow", "--log-level=debug",
			"--max-waiters=1000000", "--max-partitions=1000", "--jwks-hosts=id.example,keys.example:8443",
		},
	} {
		expectArgs(t, render(t, values).server(t), flags...)
	}
}

func TestValuesStayText(t *testing.T) {
	const awkward = "{{ .Release.Name }}: \"x\" #\n- y"
	rendered := render(t, everything)
	server := rendered.server(t)
	expectArgs(t, server, "--store-prefix=a: \"b\" #$$(POD_NAME)\n")
	for where, got := range map[string]any{
		"annotation": server.Annotations["awkward"],
		"extraEnv":   server.Spec.Containers[0].Env[3].Value,
		"Valkey":     rendered.valkey(t).Annotations["awkward"],
		"extra":      rendered["ConfigMap/extra"].Object["data"].(map[string]any)["awkward"],
	} {
		if got != awkward {
			t.Errorf("%s: got %q", where, got)
		}
	}
	if server.Labels["version"] != "1.10" || server.Labels["app.kubernetes.io/component"] != "server" {
		t.Errorf("want the user's label as text, and the selector's unchanged, got %v", server.Labels)
	}
}
