package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"

	"github.com/prometheus/procfs"
)

// A core is a CPU's number.
type core uint64

func (c core) String() string { return strconv.FormatUint(uint64(c), 10) }

// command returns a command that is pinned to the core. Its process id is the program's own.
func (c core) command(args ...string) *exec.Cmd {
	return exec.Command("taskset", append([]string{"--cpu-list", c.String()}, args...)...)
}

// splitCores pins this process to the first core that it may use, and leaves the last to the servers.
func splitCores() (forLoad, forServers core, err error) {
	allowed, err := allowedCores(os.Getpid())
	if err != nil {
		return 0, 0, fmt.Errorf("the benchmark needs Linux: %w", err)
	}
	forLoad, forServers = core(allowed[0]), core(allowed[len(allowed)-1])
	pin := exec.Command("taskset", "--all-tasks", "--cpu-list", "--pid", forLoad.String(), strconv.Itoa(os.Getpid()))
	if output, err := pin.CombinedOutput(); err != nil {
		return 0, 0, fmt.Errorf("taskset, from util-linux: %w %s", err, output)
	}
	runtime.GOMAXPROCS(1)
	return forLoad, forServers, nil
}

// checkPinned guards the comparison: a server that may use several cores spends CPU differently.
func (c core) checkPinned(pid int) error {
	allowed, err := allowedCores(pid)
	if err == nil && !slices.Equal(allowed, []uint64{uint64(c)}) {
		return fmt.Errorf("process %d may run on cores %v: start it with taskset -c %s", pid, allowed, c)
	}
	return err
}

func allowedCores(pid int) ([]uint64, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return nil, err
	}
	status, err := process.NewStatus()
	return status.CpusAllowedList, err
}

// cpuSeconds sums user and system time, which Linux reports in steps of 10 ms.
func cpuSeconds(pids []int) (sum float64, err error) {
	for _, pid := range pids {
		process, err := procfs.NewProc(pid)
		if err != nil {
			return 0, err
		}
		stat, err := process.Stat()
		if err != nil {
			return 0, err
		}
		sum += stat.CPUTime()
	}
	return sum, nil
}

func cpuModel() string {
	if fs, err := procfs.NewDefaultFS(); err == nil {
		if cpus, err := fs.CPUInfo(); err == nil && len(cpus) > 0 && cpus[0].ModelName != "" {
			return cpus[0].ModelName
		}
	}
	return "unknown CPU"
}
