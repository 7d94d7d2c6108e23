package main

import (
	"crypto/tls"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"headgate.dev/headgate/internal/selftest"
	"headgate.dev/headgate/internal/storepassword"
)

// newChartCommand holds what the chart would otherwise need a shell and a second image for.
func newChartCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "chart", Short: "Steps that the Helm chart runs in its Pods", Hidden: true}
	cmd.AddCommand(newStorePasswordCommand(), newSelfTestCommand())
	return cmd
}

func newStorePasswordCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "store-password NAMESPACE SECRET FILE",
		Short: "Copy the bundled Valkey's password to a file, making it first if need be",
		Args:  cobra.ExactArgs(3),
		RunE: func(cmd *cobra.Command, args []string) error {
			namespace, secret, file := args[0], args[1], args[2]
			client, err := inCluster(corev1client.NewForConfig)
			if err != nil {
				return err
			}
			password, err := storepassword.Ensure(cmd.Context(), client.Secrets(namespace), secret)
			if err != nil {
				return err
			}
			return os.WriteFile(file, password, 0o600)
		},
	}
}

func newSelfTestCommand() *cobra.Command {
	var o selftest.Options
	var tlsDir, serverName string
	cmd := &cobra.Command{
		Use:   "test NAMESPACE POLICY",
		Short: "Apply a policy of this name, check that it is enforced, and delete it",
		Args:  cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			o.Namespace, o.Policy = args[0], args[1]
			client, err := inCluster(dynamic.NewForConfig)
			if err == nil && tlsDir != "" {
				o.TLS, err = clientTLS(tlsDir, serverName)
			}
			if err != nil {
				return err
			}
			return selftest.Run(cmd.Context(), client, o, cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.Webhook, "webhook", false, "expect an invalid policy to be refused")
	flags.StringVar(&o.Service, "service", "", "send checks to each address of this `HOST:PORT`")
	flags.StringVar(&tlsDir, "tls-dir", "", "a `FOLDER` with ca.crt, tls.crt and tls.key, to send them over TLS")
	flags.StringVar(&serverName, "tls-server-name", "", "the `NAME` in the replicas' certificate")
	return cmd
}

func inCluster[Client any](newClient func(*rest.Config) (*Client, error)) (*Client, error) {
	config, err := rest.InClusterConfig()
	if err != nil {
		return nil, err
	}
	return newClient(config)
}

func clientTLS(dir, serverName string) (*tls.Config, error) {
	authorities, err := cert.NewPool(filepath.Join(dir, "ca.crt"))
	if err != nil {
		return nil, err
	}
	certificate, err := tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
	if err != nil {
		return nil, err
	}
	return &tls.Config{RootCAs: authorities, Certificates: []tls.Certificate{certificate}, ServerName: serverName}, nil
}
