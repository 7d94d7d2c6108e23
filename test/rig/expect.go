package rig

import (
	"strings"
	"testing"
	"time"
)

// ForTest returns a rig that closes with the test, and shows its logs if the test fails.
func ForTest(t testing.TB) *Rig {
	t.Helper()
	r, err := New()
	Must(t, err)
	t.Cleanup(func() {
		logs := r.Logs()
		if strings.Contains(logs, "WARNING: DATA RACE") {
			t.Error("the server has a data race")
		}
		if t.Failed() {
			t.Log("\n" + logs)
		}
		Must(t, r.Close())
	})
	return r
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits for something that must happen. Only a failing test uses up its patience.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	Within(t, time.Minute, what, holds)
}

// Within ends the test unless something holds before the limit has passed.
func Within(t testing.TB, limit time.Duration, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(limit); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
