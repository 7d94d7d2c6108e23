package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"headgate.dev/headgate/internal/policyfile"
)

// manual returns the text of the README and of each page under docs, by path.
func manual(t *testing.T) map[string]string {
	t.Helper()
	paths, err := filepath.Glob("../../docs/*.md")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no pages: %v", err)
	}
	pages := map[string]string{}
	for _, path := range append(paths, "../../README.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(text)
	}
	return pages
}

func TestThePoliciesInTheManualAndTheHelpAreValid(t *testing.T) {
	examples := []string{regexp.MustCompile(`(?m)(^  .*\n)+`).FindString(newRootCommand().Long)}
	for _, page := range manual(t) {
		for _, block := range regexp.MustCompile("(?s)```yaml\n(apiVersion: headgate.*?)```").FindAllStringSubmatch(page, -1) {
			examples = append(examples, block[1])
		}
	}
	if len(examples) < 3 {
		t.Errorf("found only %d examples", len(examples))
	}
	for _, example := range examples {
		path := filepath.Join(t.TempDir(), "example.yaml")
		if err := os.WriteFile(path, []byte(example), 0o600); err != nil {
			t.Fatal(err)
		}
		if policies, err := policyfile.Load([]string{path}, "default"); err != nil || len(policies) == 0 {
			t.Errorf("%v in:\n%s", err, example)
		}
	}
}

func TestTheManualsCommandsExist(t *testing.T) {
	for path, page := range manual(t) {
		for _, line := range regexp.MustCompile(`(?m)^(?:bin/)?headgate ([^#|\\\n]*)`).FindAllStringSubmatch(page, -1) {
			cmd, args, err := newRootCommand().Find(strings.Fields(line[1]))
			if err == nil {
				err = parseOnly(cmd, args)
			}
			if err != nil {
				t.Errorf("%s: %s: %v", path, line[0], err)
			}
		}
	}
}

func parseOnly(cmd *cobra.Command, args []string) error {
	cmd.InitDefaultHelpFlag()
	if err := cmd.ParseFlags(args); err != nil {
		return err
	}
	return cmd.ValidateArgs(cmd.Flags().Args())
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages := manual(t)
	for path, page := range pages {
		for _, link := range regexp.MustCompile(`\]\(([^:)#\s]*)(#[\w-]+)?\)`).FindAllStringSubmatch(page, -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			if _, err := os.Stat(target); err != nil || link[2] != "" && !hasAnchor(pages[target], link[2]) {
				t.Errorf("%s: %s leads nowhere", path, link[0])
			}
		}
	}
}

func hasAnchor(page, anchor string) bool {
	marks := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		if "#"+strings.ReplaceAll(marks.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}
