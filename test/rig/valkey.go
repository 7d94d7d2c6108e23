package rig

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	valkeygo "github.com/valkey-io/valkey-go"
)

// ValkeyBinaryVariable names the environment variable that replaces valkey-server, with redis-server for one.
const ValkeyBinaryVariable = "HEADGATE_TEST_VALKEY"

// ValkeyOptions says how to run a server. The zero value will do.
type ValkeyOptions struct {
	// Binary is by default what [ValkeyBinaryVariable] says, or else the valkey-server on PATH.
	Binary string
	// Args are more settings, such as "--maxmemory", "1mb".
	Args []string
	// Wrapper is a command that executes the server in its own place, such as "taskset", "-c", "1".
	Wrapper []string
}

// Valkey is one running server. It keeps no data on disk unless its Args say so.
type Valkey struct {
	*Process
	Addr netip.AddrPort
	// URL is the value for --store.
	URL string
	// Client talks to this server alone, as the default user. The rig closes it.
	Client valkeygo.Client

	rig     *Rig
	command []string
	dir     string
}

// StartValkey runs a standalone server.
func (r *Rig) StartValkey(ctx context.Context, options ValkeyOptions) (*Valkey, error) {
	return r.startValkey(ctx, options, "")
}

// startValkey gives the server a configuration file, without which a Sentinel does not start.
func (r *Rig) startValkey(ctx context.Context, options ValkeyOptions, config string, args ...string) (*Valkey, error) {
	binary, err := exec.LookPath(cmp.Or(options.Binary, os.Getenv(ValkeyBinaryVariable), "valkey-server"))
	if err != nil {
		return nil, fmt.Errorf("%w; make's targets install it into .tools/bin and put that on PATH", err)
	}
	v := &Valkey{rig: r}
	if v.Addr, err = FreeAddr(); err != nil {
		return nil, err
	}
	if v.dir, err = os.MkdirTemp(r.Dir, "valkey-"); err != nil {
		return nil, err
	}
	configFile := filepath.Join(v.dir, "valkey.conf")
	config = fmt.Sprintf("bind %s\nport %d\nsave \"\"\nrepl-diskless-sync-delay 0\n%s", v.Addr.Addr(), v.Addr.Port(), config)
	if err := os.WriteFile(configFile, []byte(config), 0o600); err != nil {
		return nil, err
	}
	v.URL = "valkey://" + v.Addr.String()
	v.command = slices.Concat(options.Wrapper, []string{binary, configFile}, args, options.Args)
	return v, v.start(ctx)
}

func (v *Valkey) start(ctx context.Context) error {
	cmd := exec.Command(v.command[0], v.command[1:]...)
	cmd.Dir = v.dir
	process, err := v.rig.Start(ctx, "valkey", cmd, Accepts(v.Addr))
	if err != nil {
		return err
	}
	v.Process = process
	v.Client, err = v.rig.connect(valkeygo.ClientOption{InitAddress: []string{v.Addr.String()}, ForceSingleClient: true})
	return err
}

func (r *Rig) connect(option valkeygo.ClientOption) (valkeygo.Client, error) {
	option.DisableCache, option.PipelineMultiplex = true, -1
	client, err := valkeygo.NewClient(option)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", option.InitAddress, err)
	}
	r.clients = append(r.clients, client)
	return client, nil
}

// Restart kills the server if it is running, and starts it again on the same port, with a new Process and Client.
func (v *Valkey) Restart(ctx context.Context) error {
	v.Kill()
	return v.start(ctx)
}

// Do runs one command on this server.
func (v *Valkey) Do(ctx context.Context, command ...string) valkeygo.ValkeyResult {
	return v.Client.Do(ctx, v.Client.B().Arbitrary(command[0]).Args(command[1:]...).Build())
}

// Keys returns the server's keys that match a pattern.
func (v *Valkey) Keys(ctx context.Context, pattern string) ([]string, error) {
	return v.Do(ctx, "KEYS", pattern).AsStrSlice()
}

// says reports whether the reply to a command has this text.
func (v *Valkey) says(ctx context.Context, text string, command ...string) bool {
	reply, err := v.Do(ctx, command...).ToString()
	return err == nil && strings.Contains(reply, text)
}

func (v *Valkey) awaitSync(ctx context.Context) error {
	return v.await(ctx, func() bool { return v.says(ctx, "master_link_status:up", "INFO", "replication") })
}

func (v *Valkey) host() string { return v.Addr.Addr().String() }
func (v *Valkey) port() string { return strconv.Itoa(int(v.Addr.Port())) }
