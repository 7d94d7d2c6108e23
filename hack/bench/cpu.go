package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// cores are the numbers of some CPUs.
type cores []uint64

func (c cores) String() string {
	names := make([]string, len(c))
	for i, number := range c {
		names[i] = strconv.FormatUint(number, 10)
	}
	return strings.Join(names, ",")
}

// command returns a command that is pinned to the cores. Its process id is the program's own.
func (c cores) command(args ...string) *exec.Cmd {
	return exec.Command("taskset", append([]string{"--cpu-list", c.String()}, args...)...)
}

// A machine is the cores that the benchmark may use. The load has the first, and the servers the last.
type machine cores

func (m machine) forLoad() cores { return cores(m[:1]) }

func (m machine) forServers(count int) cores { return cores(m[max(len(m)-count, 0):]) }

// takeMachine pins this process, and so each child that is not pinned elsewhere, to the load's core.
func takeMachine() (machine, error) {
	allowed, err := allowedCores(os.Getpid())
	if err != nil {
		return nil, fmt.Errorf("the benchmark needs Linux: %w", err)
	}
	m := machine(allowed)
	pin := exec.Command("taskset", "--all-tasks", "--cpu-list", "--pid", m.forLoad().String(), strconv.Itoa(os.Getpid()))
	if output, err := pin.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("taskset, from util-linux: %w %s", err, output)
	}
	runtime.GOMAXPROCS(1)
	return m, nil
}

// checkPinned guards the comparison: a server that may use several cores spends CPU differently.
func (c cores) checkPinned(pid int) error {
	allowed, err := allowedCores(pid)
	if err == nil && !slices.Equal(allowed, c) {
		return fmt.Errorf("process %d may run on cores %s: start it with taskset -c %s", pid, allowed, c)
	}
	return err
}

func allowedCores(pid int) (cores, error) {
	status, err := processStatus(pid)
	return status.CpusAllowedList, err
}

func processStatus(pid int) (procfs.ProcStatus, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStatus{}, err
	}
	return process.NewStatus()
}

// cpuTime sums the processes' CPU clocks. They count nanoseconds, where /proc has steps of 10 ms.
func cpuTime(pids []int) (sum time.Duration, err error) {
	for _, pid := range pids {
		clock := int32(^pid<<3 | 2) // what clock_getcpuclockid(3) returns
		var used unix.Timespec
		if err := unix.ClockGettime(clock, &used); err != nil {
			return 0, fmt.Errorf("the CPU clock of process %d: %w", pid, err)
		}
		sum += time.Duration(used.Nano())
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
