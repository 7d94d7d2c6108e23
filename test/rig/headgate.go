package rig

import (
	"context"
	"net/http"
	"net/netip"
	"os/exec"
)

// Headgate is a running `headgate serve`.
type Headgate struct {
	*Process
	GRPC, Metrics, Admin netip.AddrPort

	rig *Rig
}

// StartHeadgate runs serve, a `headgate serve` command to which it adds free addresses, and waits until it is ready.
func (r *Rig) StartHeadgate(ctx context.Context, serve *exec.Cmd) (*Headgate, error) {
	addrs, err := FreeAddrs(3)
	if err != nil {
		return nil, err
	}
	h := &Headgate{GRPC: addrs[0], Metrics: addrs[1], Admin: addrs[2], rig: r}
	serve.Args = append(serve.Args,
		"--listen", h.GRPC.String(), "--metrics-listen", h.Metrics.String(), "--admin-listen", h.Admin.String())
	h.Process, err = r.Start(ctx, "headgate", serve, h.Ready)
	return h, err
}

// Restart kills the server if it is running, and starts it again on the same addresses, with a new Process.
func (h *Headgate) Restart(ctx context.Context) error {
	h.Kill()
	process, err := h.rig.Start(ctx, h.name, &exec.Cmd{Path: h.cmd.Path, Args: h.cmd.Args, Env: h.cmd.Env, Dir: h.cmd.Dir}, h.Ready)
	if err == nil {
		h.Process = process
	}
	return err
}

// Ready reports whether /readyz answers 200.
func (h *Headgate) Ready() bool {
	status, _, err := Get(h.Metrics, "/readyz")
	return err == nil && status == http.StatusOK
}
