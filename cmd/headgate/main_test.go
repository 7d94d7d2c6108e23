package main

import "strings"

// execute runs a command line in this process.
func execute(stdin string, args ...string) (stdout, stderr string, err error) {
	var out, errOut strings.Builder
	root := newRootCommand()
	root.SetArgs(args)
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&errOut)
	err = root.Execute()
	return out.String(), errOut.String(), err
}
