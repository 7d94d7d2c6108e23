package main

import (
	"fmt"
	"os"
	"runtime/debug"
	"strconv"
)

const memoryLimitVariable = "POD_MEMORY_LIMIT"

// limitMemory gives Go nine tenths of the container's limit. Go's own limit is soft, and leaves
// out the program's code and the kernel's buffers, which the container's counts.
func limitMemory() error {
	text := os.Getenv(memoryLimitVariable)
	if text == "" || os.Getenv("GOMEMLIMIT") != "" {
		return nil
	}
	limit, err := strconv.ParseInt(text, 10, 64)
	if err != nil || limit <= 0 {
		return fmt.Errorf("%s is %q, and must be a number of bytes", memoryLimitVariable, text)
	}
	debug.SetMemoryLimit(limit - limit/10)
	return nil
}
