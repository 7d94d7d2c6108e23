package pods

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/go-logr/logr"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

const loopback = "127.0.0.1"

// Dial connects to the Pod's admin port, as `kubectl port-forward` would. The forwarding ends with the connection.
func (p Pod) Dial(ctx context.Context, config *rest.Config) (net.Conn, error) {
	// Left to itself, the forwarder would log over the live view.
	lifetime, stop := context.WithCancel(logr.NewContext(context.Background(), logr.Discard()))
	address, err := p.forward(ctx, lifetime, config)
	if err != nil {
		stop()
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		stop()
		return nil, err
	}
	return forwarded{conn, stop}, nil
}

type forwarded struct {
	net.Conn
	stop func()
}

func (f forwarded) Close() error {
	defer f.stop()
	return f.Conn.Close()
}

// forward returns a local address that leads to the admin port until lifetime ends.
func (p Pod) forward(ctx, lifetime context.Context, config *rest.Config) (string, error) {
	dialer, err := p.dialer(config)
	if err != nil {
		return "", err
	}
	ready, failed := make(chan struct{}), make(chan error, 1)
	forwarder, err := portforward.NewOnAddressesForStreamingWithContext(lifetime, dialer, []string{loopback}, []string{":" + p.AdminPort}, ready, io.Discard, io.Discard)
	if err != nil {
		return "", err
	}
	go func() { failed <- forwarder.ForwardPorts() }()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case err := <-failed:
		return "", fmt.Errorf("cannot forward its admin port: %w", err)
	case <-ready:
	}
	ports, err := forwarder.GetPorts()
	if err != nil {
		return "", err
	}
	return net.JoinHostPort(loopback, fmt.Sprint(ports[0].Local)), nil
}

// dialer tries WebSocket, which passes more proxies, and then SPDY, which older clusters need.
func (p Pod) dialer(config *rest.Config) (httpstream.Dialer, error) {
	client, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	url := client.RESTClient().Post().Namespace(p.Namespace).Resource("pods").Name(p.Name).SubResource("portforward").URL()
	overWebSocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(url, config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(config)
	if err != nil {
		return nil, err
	}
	direct := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	return portforward.NewFallbackDialerForStreaming(overWebSocket, direct, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}), nil
}
