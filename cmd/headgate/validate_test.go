package main

import (
	"os"
	"strings"
	"testing"
)

func TestValidateCommand(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"other.yaml": "apiVersion: v1\nkind: Service\n",
		"global.yaml": `apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: all, namespace: edge}
spec:
  global: true
  limits: [{name: all, fixedWindow: {limit: 1, window: 1s}}]
`,
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, test := range []struct{ args, output, failure string }{
		{args: "--root-namespace edge .", output: "Skipped objects of other kinds: Service (v1)\nedge/all is valid\n"},
		{args: "global.yaml", failure: "global.yaml:5: edge/all: spec.global: "},
		{args: "other.yaml", output: "Skipped objects of other kinds: Service (v1)\n", failure: "found no RateLimitPolicy"},
		{args: "absent.yaml", failure: "absent.yaml: no such file"},
		{args: "--root-namespace edge", failure: "name a file or folder"},
	} {
		t.Run(test.args, func(t *testing.T) {
			var output strings.Builder
			cmd := newValidateCommand()
			cmd.SilenceErrors, cmd.SilenceUsage = true, true
			cmd.SetOut(&output)
			cmd.SetErr(&output)
			cmd.SetArgs(strings.Fields(test.args))
			err := cmd.Execute()
			if (err != nil) != (test.failure != "") || err != nil && !strings.Contains(err.Error(), test.failure) {
				t.Errorf("got error %v, want %q", err, test.failure)
			}
			if output.String() != test.output {
				t.Errorf("printed %q, want %q", &output, test.output)
			}
		})
	}
}
