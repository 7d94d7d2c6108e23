package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"regexp"
	"slices"

	"sigs.k8s.io/yaml"

	"headgate.dev/headgate/test/rig"
)

const headlessService = "headgate-headless.headgate.svc"

// manifestTemplate has its ConfigMap first, so that a Pod never starts on an earlier one.
//
//go:embed envoy-template.yaml
var manifestTemplate []byte

func inCluster() rig.Edit {
	return slices.Concat(
		rig.Set(rig.ListenerPath+"/address/socket_address/address", "0.0.0.0"),
		rig.FailClosed(),
		findReplicas(rig.ChecksClusterPath),
		findReplicas(rig.LogsClusterPath),
		rig.Remove(rig.RoutesPath+"/0/route"),
		rig.Set(rig.RoutesPath+"/0/direct_response", rig.Object{"status": 200, "body": rig.Object{"inline_string": "Hello\n"}}),
		rig.Remove(rig.BackendClusterPath),
	)
}

func findReplicas(cluster string) rig.Edit {
	return slices.Concat(
		rig.Set(cluster+"/type", "STRICT_DNS"),
		rig.Set(cluster+"/dns_lookup_family", "V4_PREFERRED"),
		rig.Set(cluster+"/load_assignment/endpoints/0/lb_endpoints/0/endpoint/address/socket_address/address", headlessService),
	)
}

func envoyManifest() ([]byte, error) {
	config, err := rig.ReadFile(rig.EnvoyBootstrap)
	if err != nil {
		return nil, err
	}
	if config, err = inCluster().Apply(config); err != nil {
		return nil, fmt.Errorf("editing %s: %w", rig.EnvoyBootstrap, err)
	}
	if config, err = yaml.JSONToYAML(config); err != nil {
		return nil, err
	}
	indented := regexp.MustCompile(`(?m)^.`).ReplaceAll(config, []byte("    $0"))
	return bytes.Replace(manifestTemplate, []byte("    BOOTSTRAP\n"), indented, 1), nil
}
