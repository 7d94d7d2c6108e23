package rig

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"os/exec"
	"time"
)

// Headgate is a running `headgate serve`.
type Headgate struct {
	*Process
	GRPC, Metrics, Admin netip.AddrPort
}

// StartHeadgate runs serve, a `headgate serve` command to which it adds free addresses, and waits until it is ready.
func (r *Rig) StartHeadgate(ctx context.Context, serve *exec.Cmd) (*Headgate, error) {
	h := new(Headgate)
	var errs [3]error
	h.GRPC, errs[0] = FreeAddr()
	h.Metrics, errs[1] = FreeAddr()
	h.Admin, errs[2] = FreeAddr()
	err := errors.Join(errs[:]...)
	if err != nil {
		return nil, err
	}
	serve.Args = append(serve.Args,
		"--listen", h.GRPC.String(), "--metrics-listen", h.Metrics.String(), "--admin-listen", h.Admin.String())
	h.Process, err = r.Start(ctx, "headgate", serve, h.Ready)
	return h, err
}

// Ready reports whether /readyz answers 200.
func (h *Headgate) Ready() bool {
	status, _, err := Get(h.Metrics, "/readyz")
	return err == nil && status == http.StatusOK
}

// An idle connection would outlive the process that it was for.
var probeClient = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// Get fetches a page from one of a program's own HTTP ports.
func Get(addr netip.AddrPort, path string) (status int, body string, err error) {
	response, err := probeClient.Get("http://" + addr.String() + path)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return response.StatusCode, string(content), err
}
